"""Cuts a cilia mask into regions that each fit one clip."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cilia.v1.image_pb2 import Box
from cilia_core.arrays import Array
from cilia_core.limits import MAX_REGIONS
from cilia_imaging.clips import CILIUM_LENGTH_PX, CLIP_SIZE_PX

_MAX_SPAN = (CLIP_SIZE_PX - 10) / CILIUM_LENGTH_PX
"""In cilium lengths. The rest of a clip is a margin for the flow's window."""
_MIN_AREA = 0.6
"""In square cilium lengths; one cell's tuft covers about 1.5."""


@dataclass(frozen=True, eq=False)
class Patch:
    """The cilia of one region."""

    box: Box
    mask: Array
    """(box.height, box.width)."""


def fringe_proper(mask: Array, length_px: float) -> Array:
    """The middle of a mask, without the cell at its roots and the fluid past its tips."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    reach = 1 + 2 * round(0.6 * length_px)
    deepest = cv2.dilate(depth, np.ones((reach, reach), np.uint8))
    return np.asarray(depth > 0.5 * np.minimum(deepest, 0.8 * length_px))


def split_mask(mask: Array, length_px: float) -> list[Patch]:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    min_area_px = _MIN_AREA * length_px**2
    pieces: list[Array] = []
    for label in range(1, count):
        x, y, width, height, area = stats[label]
        if area >= min_area_px:
            rows, columns = np.nonzero(labels[y : y + height, x : x + width] == label)
            pieces += _split(np.stack([columns + x, rows + y]), _MAX_SPAN * length_px)
    return [_patch(piece) for piece in pieces if piece.shape[1] >= min_area_px]


def spread_evenly(patches: Sequence[Patch], most: int = MAX_REGIONS) -> list[Patch]:
    """Whether cilia move plays no part in the choice."""
    chosen = np.linspace(0, len(patches) - 1, min(len(patches), most)).round().astype(int)
    return [patches[index] for index in chosen]


def _split(points: Array, max_span_px: float) -> list[Array]:
    """Cut points across their long axis, into equal parts that fit a square. Rows are x and y."""
    parts, count = int(np.ceil(np.ptp(points, axis=1).max() / max_span_px)), points.shape[1]
    if parts <= 1:
        return [points]
    _, axes = np.linalg.eigh(np.cov(points[:, :: 1 + count // 2000]))
    cut = count * (parts // 2) // parts
    order = np.argpartition(points[0] * axes[0, -1] + points[1] * axes[1, -1], cut)
    halves = (points.take(half, axis=1) for half in (order[:cut], order[cut:]))
    return [piece for half in halves for piece in _split(half, max_span_px)]


def _patch(points: Array) -> Patch:
    (left, top), (width, height) = points.min(axis=1), np.ptp(points, axis=1) + 1
    mask = np.zeros((height, width), bool)
    mask[points[1] - top, points[0] - left] = True
    return Patch(Box(x=left, y=top, width=width, height=height), mask)
