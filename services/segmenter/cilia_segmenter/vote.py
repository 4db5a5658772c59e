"""Combines the network's looks into one map, without the pieces on which they disagree."""

from collections.abc import Sequence

import cv2
import numpy as np

from cilia_core.arrays import Array, blur
from cilia_segmenter.looks import Look

_SMOOTHING_PX = 2
_CONFIDENT = 0.55
"""The least mean probability of a piece. More would start to lose immotile cilia."""
_AGREEMENT = 0.45
"""The least support for a piece, as a share of that for the frame's best piece. On real clips a
bright rim reached a third, and a fringe, frozen or not, over a half."""


def vote(looks: Sequence[Look], threshold: float) -> Array:
    """The mean probability of cilia at the first look's size, with doubtful pieces set to zero.

    A piece is a connected area over the threshold, and its support is its probability in the look
    that believes in it least. The bright rim of a cell passes for cilia at some scales, and seldom
    at all. Support counts only against a better piece, so one look cannot erase a whole field.
    """
    maps = [each.cilia_at(looks[0].cilia.shape) for each in looks]
    probability = blur(np.mean(maps, axis=0), _SMOOTHING_PX)
    mask = probability > threshold
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    owner = pieces[mask]
    areas = np.bincount(owner, minlength=count).clip(1)
    mean, *by_look = (
        np.bincount(owner, each[mask], count) / areas for each in (probability, *maps)
    )
    support = np.min(by_look, axis=0)
    doubtful = (mean < _CONFIDENT) | (support < _AGREEMENT * support.max())
    return np.where(mask & doubtful[pieces], np.float32(0), probability)
