"""The one type behind every reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.limits import MAX_FRAMES, MAX_SIDE_PX
from cilia_core.vocabulary import FpsSource

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True)
class Video:
    """A recording whose pixels are read only on demand."""

    width: int
    height: int
    frames: int
    fps: float | None
    fps_source: FpsSource | None
    regular: range
    """The longest run of frames that are evenly spaced in time."""
    read: Callable[[range], Iterator[Array]]
    """Yields the frames of a rising range, each (height, width) of uint8, uint16 or float32."""
    pixel_size_um: float | None = None
    positions: int = 1
    """Stage positions in the file. Only the first is read."""
    seeks: bool = True
    """Whether a late frame costs no more to read than an early one."""
    dicom: "Dataset | None" = field(default=None, repr=False)
    """The header of a DICOM file, which names its patient and study."""


def check_size(width: int, height: int, frames: int) -> None:
    """Refuse a size that a header claims, before anything is allocated for it."""
    if frames < 1:
        raise InputError("it holds no frames. Save the recording again.")
    if not (0 < width <= MAX_SIDE_PX and 0 < height <= MAX_SIDE_PX):
        raise InputError(
            f"its frames are {width}×{height} pixels, and each side must be 1 to {MAX_SIDE_PX}. "
            "Crop the recording, or save it again if it is damaged."
        )
    if frames > MAX_FRAMES:
        raise InputError(f"it has {frames} frames, over the limit of {MAX_FRAMES}. Trim it.")


def truncated() -> InputError:
    return InputError("the file is truncated: it ends before its header says. Copy it again.")


def regular_run(times: Array) -> tuple[range, float | None]:
    """The longest run of evenly spaced frames, and their rate if the times give one.

    Cameras round their stamps, so the rate is the mean over the run and not one interval's.
    """
    intervals = np.diff(times)
    forward = np.sort(intervals[intervals > 0])
    if 2 * len(forward) <= len(intervals):
        return range(len(times)), None
    if _rounded_to_milliseconds(times):
        return range(len(times)), float(1 / np.polyfit(np.arange(len(times)), times, 1)[0])
    usual = forward[(len(forward) - 1) // 2]
    breaks = np.flatnonzero(~((intervals > 0.45 * usual) & (intervals < 1.6 * usual)))
    starts, stops = np.append(0, breaks + 1), np.append(breaks + 1, len(times))
    longest = np.argmax(stops - starts)
    run = range(starts[longest], stops[longest])
    return run, float((len(run) - 1) / (times[run[-1]] - times[run[0]]))


def _rounded_to_milliseconds(times: Array) -> bool:
    """Near 1000 fps such stamps step by one or two, and a step of two is no gap."""
    ticks = 1000 * (times - times[0])
    steady = np.linspace(0, ticks[-1], len(ticks))
    whole = np.abs(ticks - ticks.round()).max() < 1e-3
    return bool(whole and 0 < steady[1] < 2 and np.abs(ticks - steady).max() <= 1)
