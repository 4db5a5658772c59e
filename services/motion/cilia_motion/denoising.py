"""Readies a clip's fine structure for the flow: without its noise, and at an even contrast."""

import numpy as np

from cilia_core.arrays import Array, blur, traces_of

_NOISE_AREA_PX = 2.5
"""Resampling a clip ties the noise of about this many pixels together."""
_GREY_SD = 40
"""The contrast that the flow is given, whatever the recording's."""


def denoised(frames: Array, within: Array, noise: float) -> Array:
    """Keeps only the courses in time that the pixels `within` share, since noise is shared by none.

    The flow takes noise for speed, which makes a stiff beat look healthy. Noise of a known variance
    gives principal components up to a known size (the Marchenko-Pastur law). Those are dropped, and
    the others are shrunk to the size of their signal (Gavish and Donoho 2017, operator norm).
    """
    mean = frames.mean(axis=0)
    changes = (frames - mean).reshape(len(frames), -1)
    traces = traces_of(changes, within)
    variances, courses = np.linalg.eigh(traces @ traces.T / traces.shape[1])
    ratio = len(frames) * _NOISE_AREA_PX / traces.shape[1]
    sizes = variances.astype(float) / (noise + 1e-12)
    real = sizes > (1 + np.sqrt(ratio)) ** 2
    excess = sizes[real] - ratio - 1
    gains = np.sqrt((excess + np.sqrt(excess**2 - 4 * ratio)) / (2 * sizes[real]))
    kept = courses[:, real]
    cleaned = np.linalg.multi_dot([kept * gains.astype(np.float32), kept.T, changes])
    return np.asarray(mean + cleaned.reshape(frames.shape))


def at_even_contrast(frames: Array, within: Array) -> Array:
    """The bright rim of a cell would otherwise hold the flow still for a window's width around."""
    energy = blur(np.square(frames).mean(axis=0), 1.6)
    return np.asarray(
        frames * (_GREY_SD / np.sqrt(energy + 0.5 * np.median(energy[within]) + 1e-12))
    )
