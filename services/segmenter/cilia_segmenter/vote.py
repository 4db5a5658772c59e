"""Combines the network's looks into one map, without the pieces on which they disagree."""

from collections.abc import Sequence

import cv2
import numpy as np

from cilia_core.arrays import Array, blur, resize
from cilia_segmenter.looks import Look

_SMOOTHING_PX = 2
_CONFIDENT = 0.55
"""The least mean probability of a piece. More would start to lose immotile cilia."""
_MOVING = 0.3
"""The mean of the motion map, from 0 to 1, over which a piece moves. Noise alone gives this."""
_AGREEMENT = 0.45
"""The least support for a still piece, as a share of that for the best moving one. On real clips
a bright rim reached a third, and a frozen fringe about a half or more."""


def vote(looks: Sequence[Look], motion: Array, threshold: float) -> Array:
    """The mean probability of cilia at the first look's size, with doubtful pieces set to zero.

    A piece is a connected area over the threshold, and its support is its probability in the look
    that believes in it least. The bright rim of a cell passes for cilia at some scales, and beside
    a beating fringe it would be counted as immotile. So a still piece needs support from every
    look. Support is judged against a better piece, so one look cannot erase a whole field.
    """
    shape = looks[0].cilia.shape
    maps = [each.cilia_at(shape) for each in looks]
    # A coarse look blurs over small gaps, such as a burned-in clock, so it counts for less.
    weights = np.array([each.scale for each in looks], np.float32)
    probability = blur(np.average(maps, axis=0, weights=weights), _SMOOTHING_PX)
    mask = probability > threshold
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    owner = pieces[mask]
    areas = np.bincount(owner, minlength=count).clip(1)

    def by_piece(values: Array) -> Array:
        return np.asarray(np.bincount(owner, values[mask], count) / areas)

    support = np.min([by_piece(each) for each in maps], axis=0)
    moves = by_piece(resize(motion, *shape)) > _MOVING
    outvoted = ~moves & (support < _AGREEMENT * support[moves].max(initial=0))
    doubtful = outvoted | (by_piece(probability) < _CONFIDENT)
    return np.where(mask & doubtful[pieces], np.float32(0), probability)
