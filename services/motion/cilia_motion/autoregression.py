"""Autoregressive models of small patches (Quinn et al. 2015, algorithm 1)."""

import cv2
import numpy as np

from cilia_core.arrays import Array

PATCH_PX = 15


def busiest_patch(field: Array, kept: Array) -> Array:
    """The patch of a (frames, height, width) field with most kept pixels, as (frames, pixels)."""
    half = PATCH_PX // 2
    cover = cv2.GaussianBlur(kept.astype(np.float32), (PATCH_PX, PATCH_PX), half)
    inner = cover[half:-half, half:-half]
    row, column = np.unravel_index(inner.argmax(), inner.shape)
    return field[:, row : row + PATCH_PX, column : column + PATCH_PX].reshape(len(field), -1)


def ar_coefficients(patch: Array, basis: Array, order: int) -> Array:
    """The least-squares transition matrices of a patch's path through (pixels, q) `basis`, flat."""
    states = (patch @ basis).astype(float)
    past = np.hstack([states[order - lag : -lag] for lag in range(1, order + 1)])
    return np.asarray(np.linalg.lstsq(past, states[order:])[0], np.float32).ravel()
