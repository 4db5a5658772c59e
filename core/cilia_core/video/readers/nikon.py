"""Nikon ND2, through the nd2 package."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import nd2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.binary import parsing
from cilia_core.video.readers.stacks import select
from cilia_core.video.sources import Source
from cilia_core.video.timing import timing


def read_nd2(source: Source) -> Video:
    path = source.parts[0].path
    with _opened(path) as file:
        sizes, channels = dict(file.sizes), file.metadata.channels or []
        chosen = select(sizes, source, [channel.channel.name for channel in channels])
        check_size(sizes["X"], sizes["Y"], sizes["T"])
        position = chosen.fixed.get("P", 0)
        stored = [index for index, at in enumerate(file.loop_indices) if at.get("P", 0) == position]
        events: Any = file.events()
        stamps_s = {event.get("Index"): event.get("Time [s]", 0) for event in events}
        times_s = np.array([stamps_s.get(index, 0) for index in stored], float)
        loops = (loop for loop in file.experiment if loop.type == "TimeLoop")
        interval_s = next((loop.parameters.periodMs / 1000 for loop in loops), 0)
        calibrated = channels and channels[0].volume.axesCalibrated[0]
        pixel_size_um = file.voxel_size().x if calibrated else None

    def read(indices: range) -> Iterator[Array]:
        with _opened(path) as file:
            for index in indices:
                frame = file.read_frame(stored[index])  # a frame holds all of its channels
                yield np.array(frame[chosen.fixed["C"]] if "C" in chosen.fixed else frame)

    timed = timing(len(stored), times_s, interval_s)
    return Video(sizes["X"], sizes["Y"], len(stored), *timed, read, pixel_size_um, chosen.positions)


class _Unmappable(io.RawIOBase):
    """The library maps a plain file into memory, which kills the process if the file shrinks."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        count = int(self._file.readinto(buffer))  # type: ignore[attr-defined]
        if count < len(buffer) and os.fstat(self._file.fileno()).st_size < self._size:
            raise truncated()  # the library would give a black frame
        return count


@contextmanager
def _opened(path: Path) -> Iterator[nd2.ND2File]:
    with path.open("rb") as handle, parsing("ND2"):
        stream: Any = _Unmappable(handle)
        with nd2.ND2File(stream) as file:
            yield file
