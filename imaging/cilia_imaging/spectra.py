"""Pooled power spectra, and the beat frequency in one."""

from collections.abc import Sequence

import numpy as np

from cilia_core.arrays import Array
from cilia_core.rpc.wire import SPECTRUM_STEP_HZ as STEP_HZ

FREQUENCIES_HZ = np.arange(0, 45, STEP_HZ)
MIN_HZ, MAX_HZ = 1.6, 42.0
"""The search range, a little wider than the 2 to 40 Hz that is promised."""
_SLOWEST_HZ = 0.8
"""A peak between this and MIN_HZ is drift, unless the strongest one is its harmonic."""

_MIN_PROMINENCE = 1.5
"""A beat's peak stands this many times above the valley on its slower side; drift has no valley."""
_FUNDAMENTAL_SHARE = 0.35
"""A peak at a half or third of the highest one is the beat, if it reaches this share of it."""
_HARMONIC, _SLACK_HZ = 0.04, 0.35
"""How near to a whole multiple a harmonic lies: as a share of it, or for a slow beat in Hz."""
_GROUP_WIDTH = 0.12
"""Regions beat at one rate if they are within this share of the slowest among them."""
_LEAD = 12
"""In the one frequency of a video, each group weighs by its peak's height to this power."""


def beat_frequency(spectrum: Array) -> float | None:
    """The fundamental of the strongest rhythm in a spectrum at FREQUENCIES_HZ, if there is one."""
    inner = np.arange(round(_SLOWEST_HZ / STEP_HZ), round(MAX_HZ / STEP_HZ))
    summits = inner[
        (spectrum[inner] > spectrum[inner - 1]) & (spectrum[inner] >= spectrum[inner + 1])
    ]
    floor = np.median(spectrum[inner])
    prominence = {
        peak: spectrum[peak] / max(floor, spectrum[peak // 2 : peak].min(), 1e-30)
        for peak in summits
    }
    peaks = [peak for peak in summits if prominence[peak] > _MIN_PROMINENCE]
    if not (in_range := [peak for peak in peaks if peak * STEP_HZ >= MIN_HZ]):
        return None
    beat = max(in_range, key=lambda peak: spectrum[peak])
    for peak in reversed(peaks):
        slack = max(_HARMONIC * beat, _SLACK_HZ / STEP_HZ)
        divides = any(abs(peak * harmonic - beat) < slack for harmonic in (2, 3))
        strong = spectrum[peak] > _FUNDAMENTAL_SHARE * spectrum[beat]
        if divides and strong and prominence[peak] > 2 * _MIN_PROMINENCE:
            beat = peak
    return _refined_hz(spectrum, beat)


def frequency_groups(
    rates_hz: Sequence[float],
    spectra: Sequence[Array],
    areas: Sequence[int],
    amplitudes: Sequence[float],
) -> tuple[float, list[tuple[float, float]]]:
    """One frequency for some beating regions, and the rate and share of each group among them.

    The one frequency is that of the group with the highest peak in the pooled spectrum. Where the
    peaks are about level, it lies between them, so that a little noise cannot make it jump.
    """
    # A region counts by its beating area and its stroke, and not by its contrast.
    weights = np.multiply(areas, np.add(amplitudes, 0.05))
    scaled = np.stack([s / s.sum() for s in spectra]) * weights[:, None]
    groups: list[list[int]] = []
    for region in np.argsort(rates_hz):
        if groups and rates_hz[region] < (1 + _GROUP_WIDTH) * rates_hz[groups[-1][0]]:
            groups[-1].append(region)
        else:
            groups.append([region])
    peaks = [_peak_near(scaled[group].sum(axis=0), rates_hz[group[0]]) for group in groups]
    # The jitter of a beat spreads a faster peak wider, and so lower.
    heights = np.interp(peaks, FREQUENCIES_HZ, scaled.sum(axis=0)) * np.sqrt(peaks)
    shares = [sum(areas[region] for region in group) / sum(areas) for group in groups]
    overall = np.average(peaks, weights=(heights / heights.max()) ** _LEAD)
    return float(overall), list(zip(peaks, shares, strict=True))


def _peak_near(spectrum: Array, lowest_hz: float) -> float:
    first, last = (round(lowest_hz * edge / STEP_HZ) for edge in (0.97, 1 + _GROUP_WIDTH))
    last = min(last, len(spectrum) - 2)
    return _refined_hz(spectrum, first + int(spectrum[first : last + 1].argmax()))


def _refined_hz(spectrum: Array, peak: int) -> float:
    return float(STEP_HZ * (peak + peak_offset(spectrum[peak - 1 : peak + 2].astype(float))))


def peak_offset(around: Array) -> Array:
    """Where a parabola through three values, (3, ...), peaks: in steps from the middle one."""
    before, at, after = around
    offset = (before - after) / (2 * np.minimum(before - 2 * at + after, -1e-30))
    return np.asarray(np.clip(offset, -0.5, 0.5))


def spread_hz(frequency_map: Array) -> float | None:
    """The interquartile range of the pixels that are not NaN, scaled to a Gaussian's SD."""
    measured = frequency_map[~np.isnan(frequency_map)]
    return float(np.ptp(np.percentile(measured, (25, 75))) / 1.349) if measured.size else None
