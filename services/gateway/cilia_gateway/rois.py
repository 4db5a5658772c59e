"""Regions of the user's own choosing."""

from collections.abc import Iterator, Sequence

import numpy as np

from cilia_core.arrays import Array, blur
from cilia_core.errors import InputError
from cilia_core.sources import Roi, Source
from cilia_core.video import Video
from cilia_gateway.regions import MAX_REGIONS

_MIN_SIDE_PX = 8
_MIN_FOUND_SHARE = 0.05


def check_rois(source: Source, video: Video) -> None:
    if len(source.rois) > MAX_REGIONS:
        raise InputError(f"{source.name}: give at most {MAX_REGIONS} regions with --roi.")
    for x, y, width, height in source.rois:
        inside = 0 <= x <= video.width - width and 0 <= y <= video.height - height
        if not inside or min(width, height) < _MIN_SIDE_PX:
            raise InputError(
                f"{source.name}: --roi {x},{y},{width},{height} must lie within the frame of "
                f"{video.width}×{video.height}, and be {_MIN_SIDE_PX} pixels or more on a side."
            )


def window(roi: Roi) -> tuple[slice, slice]:
    x, y, width, height = roi
    return np.s_[y : y + height, x : x + width]


def with_chosen(cilia: Array, motion: Array, rois: Sequence[Roi]) -> Array:
    """The mask, plus what moves in each box where the segmenter saw nothing and the user did."""
    cilia = cilia.copy()
    for box in map(window, rois):
        if cilia[box].mean() < _MIN_FOUND_SHARE:
            cilia[box] |= blur(motion[box] == 2, 3) > 0.5
    return cilia


def share_out(cilia: Array, rois: Sequence[Roi]) -> Iterator[Array]:
    """The cilia of each box. Where boxes overlap the first has them, so that none count twice."""
    free = cilia.copy()
    for box in map(window, rois):
        chosen = np.zeros_like(cilia)
        chosen[box], free[box] = free[box], False
        yield chosen
