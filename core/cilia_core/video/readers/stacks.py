"""What the readers of microscopy stacks share: which axis is time, and what their clocks mean."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import regular_run, truncated
from cilia_core.vocabulary import FpsSource

_AXIS_NAMES = {"Z": "depth", "C": "channel", "T": "time"}
_POSITIONS = "PR"


def check_axes(sizes: Mapping[str, int], time_axes: str = "T") -> tuple[str, int]:
    """The axis of time, and the number of stage positions. All else must be one colour image."""
    stacked = {axis: size for axis, size in sizes.items() if size > 1 and axis not in "YXS"}
    positions = max([stacked.pop(axis, 1) for axis in _POSITIONS])
    if not stacked:
        raise InputError("it is a single image. Give a stack, or the folder that holds the frames.")
    if len(stacked) > 1 or next(iter(stacked)) not in time_axes:
        axes = ", ".join(f"{a} ({_AXIS_NAMES.get(a, 'unnamed')}) {n}" for a, n in stacked.items())
        raise InputError(
            f"it is not a plain time series: its axes are {axes}. Save one plane and one channel "
            "over time; in Fiji, Image > Properties turns slices into frames."
        )
    return next(iter(stacked)), positions


def timing(
    frames: int, times_s: Array | None, interval_s: float
) -> tuple[float | None, FpsSource | None, range]:
    """From per-frame stamps, which outrank the interval that the software was asked for."""
    asked_fps = 1 / interval_s if 1e-8 < interval_s < np.inf else None
    if times_s is None or len(times_s) != frames or not times_s.any():
        return asked_fps, FpsSource.CAMERA_HEADER if asked_fps else None, range(frames)
    intervals = np.diff(times_s)
    if not (np.isfinite(times_s).all() and (intervals > 0).all()):
        raise InputError("its frame times are not finite and increasing. Export it again.")
    run, _ = regular_run(times_s)
    # Stamps taken on arrival jitter about a steady clock; a lost frame would shift all later ones.
    slope, offset = np.polyfit(np.arange(frames), times_s, 1)
    astray = np.abs((times_s - offset) / slope - np.arange(frames)).max()
    if intervals.min() < 0.5 * slope and astray < 2:
        run = range(frames)
    if asked_fps and abs(np.median(intervals) * asked_fps - 1) < 0.002:
        return asked_fps, FpsSource.FRAME_TIMES, run
    return float(1 / np.polyfit(run, times_s[run], 1)[0]), FpsSource.FRAME_TIMES, run


def read_at(file: BinaryIO, start: int, size: int) -> Array:
    """Bytes of a file. A memory map would kill the process if the file shrank meanwhile."""
    if start < 0 or start + size > os.fstat(file.fileno()).st_size:
        raise truncated()
    file.seek(start)
    content = np.fromfile(file, np.uint8, size)
    if len(content) < size:
        raise truncated()
    return content


class BoundedFile(io.BufferedReader):
    """Python allocates all that `read` asks for, and a damaged header can ask for gigabytes."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(os.fspath(path)))
        self._size = path.stat().st_size

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, self._size))


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """These libraries meet a damaged file with errors of any class."""
    try:
        yield
    except (InputError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        raise InputError(
            f"this {kind} file is damaged, truncated or of an unsupported kind "
            f"({type(error).__name__}). Copy or export it again."
        ) from None
