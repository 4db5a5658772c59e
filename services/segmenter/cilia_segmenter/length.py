"""Pools the network's readings of the cilium length into one, with its uncertainty."""

import math
from collections.abc import Sequence

import numpy as np

from cilia_core.arrays import Array, resize
from cilia_imaging.stills import CiliumLength
from cilia_segmenter.looks import Look

_SD_PER_ERROR = math.sqrt(math.pi / 2)
"""The SD of a normal distribution over its mean absolute deviation."""


def pooled_length(looks: Sequence[Look], cilia: Array) -> CiliumLength | None:
    """The mean over the pixels of all looks, by their weight in `cilia` and their precision.

    Neighbouring pixels err together, so the uncertainty is that of one pixel, however many there
    are. To it is added the disagreement between the looks.
    """
    readings = []
    for look in looks:
        if look.log_length is None or look.error is None:
            return None
        weights = resize(cilia, *look.cilia.shape) * look.cilia / look.error**2
        if (total := float(weights.sum())) > 0:
            maps = look.log_length, look.error
            readings.append([float((weights * values).sum()) / total for values in maps])
    if not readings:
        return None
    log_lengths, errors = np.transpose(readings)
    log_px = np.average(log_lengths, weights=errors**-2)
    log_sd = math.hypot(_SD_PER_ERROR * errors.mean(), log_lengths.std())
    return CiliumLength(math.exp(log_px), log_sd)
