"""Pooled power spectra, and the beat frequency in one."""

import numpy as np

from cilia_core.arrays import Array
from cilia_core.rpc.wire import SPECTRUM_STEP_HZ as STEP_HZ

FREQUENCIES_HZ = np.arange(0, 45, STEP_HZ)
MIN_HZ, MAX_HZ = 1.6, 42.0
"""The search range, a little wider than the 2 to 40 Hz that is promised."""

_MIN_PROMINENCE = 1.5
"""A beat's peak stands this many times above the valley on its slower side; drift has no valley."""
_FUNDAMENTAL_SHARE = 0.35
"""A peak at a half or third of the highest one is the beat, if it reaches this share of it."""


def beat_frequency(spectrum: Array) -> float | None:
    """The fundamental of the strongest rhythm in a spectrum at FREQUENCIES_HZ, if there is one."""
    inner = np.arange(round(MIN_HZ / STEP_HZ), round(MAX_HZ / STEP_HZ))
    summits = inner[
        (spectrum[inner] > spectrum[inner - 1]) & (spectrum[inner] >= spectrum[inner + 1])
    ]
    floor = np.median(spectrum[inner])
    prominence = {
        peak: spectrum[peak] / max(floor, spectrum[peak // 2 : peak].min(), 1e-30)
        for peak in summits
    }
    peaks = [peak for peak in summits if prominence[peak] > _MIN_PROMINENCE]
    if not peaks:
        return None
    beat = max(peaks, key=lambda peak: spectrum[peak])
    for peak in reversed(peaks):
        divides = any(abs(peak * harmonic / beat - 1) < 0.04 for harmonic in (2, 3))
        strong = spectrum[peak] > _FUNDAMENTAL_SHARE * spectrum[beat]
        if divides and strong and prominence[peak] > 2 * _MIN_PROMINENCE:
            beat = peak
    before, at, after = spectrum[beat - 1 : beat + 2].astype(float)
    return float(STEP_HZ * (beat + (before - after) / (2 * (before - 2 * at + after))))


def spread_hz(frequency_map: Array) -> float | None:
    """The interquartile range of the pixels that are not NaN, scaled to a Gaussian's SD."""
    measured = frequency_map[~np.isnan(frequency_map)]
    return float(np.ptp(np.percentile(measured, (25, 75))) / 1.349) if measured.size else None
