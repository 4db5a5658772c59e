"""Adaptive pixel pruning (Quinn et al. 2015, "Video Preprocessing")."""

import math

import cv2
import numpy as np

from cilia_core.arrays import Array


def prune(variation: Array, within: Array) -> Array:
    """The largest connected set of pixels `within` whose SD in time reaches the threshold."""
    kept = within & (variation >= pruning_threshold(variation[within]))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(kept.astype(np.uint8))
    if len(stats) < 2:
        return within
    largest: Array = labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    return largest


def pruning_threshold(values: Array) -> float:
    """The mode of a gamma fit or the mean of a Gaussian, whichever is nearer by Kolmogorov-Smirnov.

    Both are fitted by their moments, and integrated numerically: scipy takes seconds to import.
    """
    mean, sd = float(values.mean()), float(values.std())
    if sd <= 1e-3 * mean:
        return float(values.min())
    shape, scale = (mean / sd) ** 2, sd**2 / mean
    edges = np.linspace(max(0, mean - 8 * sd), mean + 12 * sd, 1025)
    x, width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    gamma = np.exp((shape - 1) * np.log(x / scale) - x / scale - math.lgamma(shape)) / scale
    gaussian = np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * math.sqrt(2 * math.pi))
    above = 1 - np.searchsorted(np.sort(values), edges[:-1]) / len(values)

    def distance(density: Array) -> float:
        return float(np.abs(np.cumsum(density[::-1])[::-1] * width - above).max())

    return max(0, (shape - 1) * scale) if distance(gamma) < distance(gaussian) else mean
