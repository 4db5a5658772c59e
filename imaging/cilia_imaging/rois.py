"""Regions of the user's own choosing."""

from collections.abc import Sequence

import numpy as np

from cilia_core.arrays import Array, blur
from cilia_core.errors import InputError
from cilia_core.limits import MAX_REGIONS
from cilia_core.video import Video
from cilia_core.video.sources import Roi, Source
from cilia_imaging.regions import Patch, split_mask, spread_evenly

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


def with_chosen(cilia: Array, motion: Array, rois: Sequence[Roi]) -> Array:
    """The mask, plus what moves in each box where the user saw cilia and the segmenter none."""
    cilia = cilia.copy()
    for box in map(_window, rois):
        if cilia[box].mean() < _MIN_FOUND_SHARE:
            cilia[box] |= blur(motion[box] == 2, 3) > 0.5
    return cilia


def chosen_patches(
    found: Sequence[Patch], cilia: Array, rois: Sequence[Roi], length_px: float
) -> list[list[Patch]]:
    """The patches of each box. No cilia count twice.

    A box that equals that of a patch in `found` gives that very patch. Where other boxes overlap,
    the cilia go to the first.
    """
    by_box = {(p.box.x, p.box.y, p.box.width, p.box.height): p for p in found}
    kept = {number: by_box.pop(roi) for number, roi in enumerate(rois) if roi in by_box}
    free = cilia.copy()
    for number, patch in kept.items():
        free[_window(rois[number])] &= ~patch.mask
    most = max(2, MAX_REGIONS // len(rois))
    patches = []
    for number, box in enumerate(map(_window, rois)):
        if number in kept:
            patches.append([kept[number]])
        else:
            inside = np.zeros_like(cilia)
            inside[box], free[box] = free[box], False
            patches.append(spread_evenly(split_mask(inside, length_px), most))
    return patches


def _window(roi: Roi) -> tuple[slice, slice]:
    x, y, width, height = roi
    return np.s_[y : y + height, x : x + width]
