"""The histograms that describe a region to the χ² SVM (Quinn et al. 2015, algorithm 1)."""

import cv2
import numpy as np

from cilia_core.arrays import Array, traces_of
from cilia_motion.flow import Flow
from cilia_motion.rhythm import fourier_rows, power_of

MAGNITUDE_BINS, FREQUENCY_BINS = 100, 20
PAPER_FPS, PAPER_MAX_HZ = 200, 20
_SMOOTHING_FRAMES = 2.5
_ROTATION_RANGE, _DEFORMATION_RANGE = (-0.3, 0.3), (0.0, 1.0)
"""Per frame at PAPER_FPS. With the smoothing, these are the defaults of the paper's lab."""
_MEDIAN_FILTER_PX = 5


def paper_histograms(flow: Flow, kept: Array, fps: float, max_hz: float) -> dict[str, Array]:
    """The magnitude and the frequency of rotation and of deformation, as if filmed at `fps`."""
    speed = fps / PAPER_FPS
    rotation, deformation = traces_of(flow.rotation, kept), traces_of(flow.deformation, kept)
    turning, shearing = (
        cv2.GaussianBlur(traces, (1, 0), 0, sigmaY=_SMOOTHING_FRAMES * speed) * speed
        for traces in (rotation, deformation)
    )
    # A mirror changes the sign of rotation, so the faster stroke is made the positive one.
    turning *= np.copysign(1, (turning * turning * turning).sum())
    return {
        "rotation_magnitude": histogram(turning, MAGNITUDE_BINS, _ROTATION_RANGE),
        "deformation_magnitude": histogram(shearing, MAGNITUDE_BINS, _DEFORMATION_RANGE),
        "rotation_frequency": _frequencies(rotation, kept, fps, max_hz),
        "deformation_frequency": _frequencies(deformation, kept, fps, max_hz),
    }


def histogram(values: Array, bins: int, limits: tuple[float, float]) -> Array:
    """Shares that sum to 1. Values beyond the limits count in the end bins."""
    index = ((values.ravel() - limits[0]) * (bins / (limits[1] - limits[0]))).clip(0, bins - 1)
    return (np.bincount(index.astype(np.intp), minlength=bins) / index.size).astype(np.float32)


def _frequencies(traces: Array, kept: Array, fps: float, max_hz: float) -> Array:
    """Each pixel's dominant frequency by Welch's method, median-filtered over the region."""
    length = min(len(traces), round(fps / 2))
    bins_hz = np.fft.rfftfreq(2 * length, 1 / fps)
    bins_hz = bins_hz[1 : np.searchsorted(bins_hz, max_hz, "right")]
    waves = fourier_rows(bins_hz / fps, np.hanning(length))
    waves -= waves.mean(axis=1, keepdims=True)  # which takes each segment's mean away
    starts = range(0, len(traces) - length + 1, length // 2)
    power = sum(power_of(waves, traces[start : start + length]) for start in starts)
    dominant_hz = bins_hz[np.argmax(power, axis=0)]
    # Pruned pixels alternate between the extremes, so that they leave a median where it is.
    image = (np.indices(kept.shape).sum(axis=0) % 2 * max_hz).astype(np.float32)
    image[kept] = dominant_hz
    return histogram(cv2.medianBlur(image, _MEDIAN_FILTER_PX)[kept], FREQUENCY_BINS, (0, max_hz))
