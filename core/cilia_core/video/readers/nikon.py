"""Nikon ND2, through the nd2 package."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.video import Video, check_size
from cilia_core.video.readers.stacks import check_axes, parsing, timing

_FRAMES_PER_MAP = 16


def read_nd2(path: Path) -> Video:
    with path.open("rb") as handle, parsing("ND2"), nd2.ND2File(handle) as file:
        sizes = dict(file.sizes)
        _, positions = check_axes(sizes)
        check_size(sizes["X"], sizes["Y"], sizes["T"])
        stored = [index for index, at in enumerate(file.loop_indices) if not at.get("P")]
        events: Any = file.events()
        stamps_s = {event.get("Index"): event.get("Time [s]", 0) for event in events}
        times_s = np.array([stamps_s.get(index, 0) for index in stored])
        loops = (loop for loop in file.experiment if loop.type == "TimeLoop")
        interval_s = next((loop.parameters.periodMs / 1000 for loop in loops), 0)
        channels = file.metadata.channels
        calibrated = channels and channels[0].volume.axesCalibrated[0]
        pixel_size_um = file.voxel_size().x if calibrated else None

    def read(indices: range) -> Iterator[Array]:
        # The library maps the file, and the pages of a lasting map would all stay resident.
        for start in range(0, len(indices), _FRAMES_PER_MAP):
            yield from _frames(path, [stored[i] for i in indices[start : start + _FRAMES_PER_MAP]])

    fps, source, regular = timing(len(stored), times_s, interval_s)
    return Video(
        sizes["X"], sizes["Y"], len(stored), fps, source, regular, read, pixel_size_um, positions
    )


def _frames(path: Path, stored: list[int]) -> Iterator[Array]:
    with path.open("rb") as handle, parsing("ND2"), nd2.ND2File(handle) as file:
        for index in stored:
            yield np.array(file.read_frame(index))
