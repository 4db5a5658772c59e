"""What the gateway hands to the motion service for a field: a window, in tiles of bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from cilia_core.arrays import Array
from cilia_core.video.sources import Roi

MIN_FRAMES, MAX_FRAMES = 16, 512
MIN_FPS = 10
"""A slower camera shows no beat above 5 Hz."""
BLOCK = 8
"""Tissue is taken to move as one piece in squares of this many bins. Tiles begin on their grid."""
_MAX_CORE = 192
MAX_SIDE = _MAX_CORE + 2 * BLOCK
MAX_OFFSET = 64
"""Beats are compared between bins up to this far apart."""

Area = tuple[slice, slice]
"""Rows and columns."""


@dataclass(frozen=True)
class Tile:
    frames: Array
    """(frames, height, width), float32."""
    fps: float
    core: Area
    """The part that counts. The margin around it belongs to other tiles."""
    boxes: tuple[Area, ...]
    """The user's boxes, each cut down to the core, which may leave nothing."""
    path: Array
    """(frames, 2): how far each was shifted to hold it still, in bins. Empty if none was."""
    flicker: float
    """The SD of the flicker that was removed, as a share of the light."""


def box_area(roi: Roi, bin_px: int) -> Area:
    """The bins whose centres lie in a box of the video."""
    x, y, width, height = roi
    top, bottom, left, right = (-(-edge // bin_px) for edge in (y, y + height, x, x + width))
    return slice(top, bottom), slice(left, right)


def cut_tiles(
    frames: Array, fps: float, boxes: Sequence[Area], path: Array, flicker: float
) -> list[tuple[Area, Tile]]:
    """Each tile with the place of its core in the field. No pixels are copied."""
    tiles = []
    for rows, columns in product(*map(_split, frames.shape[1:])):
        top, left = (max(0, span.start - BLOCK) for span in (rows, columns))
        core, *parts = (
            (_within(down, rows, top), _within(across, columns, left))
            for down, across in ((rows, columns), *boxes)
        )
        part = frames[:, top : rows.stop + BLOCK, left : columns.stop + BLOCK]
        tiles.append(((rows, columns), Tile(part, fps, core, tuple(parts), path, flicker)))
    return tiles


def _split(side: int) -> list[slice]:
    length = BLOCK * math.ceil(side / math.ceil(side / _MAX_CORE) / BLOCK)
    return [slice(*ends) for ends in pairwise([*range(0, side, length), side])]


def _within(span: slice, core: slice, origin: int) -> slice:
    start, stop = (min(max(end, core.start), core.stop) for end in (span.start, span.stop))
    return slice(start - origin, stop - origin)
