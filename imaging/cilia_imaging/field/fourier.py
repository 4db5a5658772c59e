"""Fourier analysis of a window: its limits, its basis, and the spectrum of many bins together."""

import math

import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.spectra import FREQUENCIES_HZ, MAX_HZ, MIN_HZ

MIN_BEATS = 3
"""With fewer in a window, no slower frequency is left to tell a beat from drift by."""
_MAX_TRACES = 4096
"""A sample of this many bins gives the pooled spectrum to within 2%."""


def frequency_limits(count: int, fps: float) -> tuple[float, float]:
    """The slowest and the fastest beat that so many frames can show."""
    return max(MIN_HZ, MIN_BEATS * fps / count), min(MAX_HZ, fps / 2)


def fourier_basis(count: int, cycles_per_frame: Array) -> Array:
    """(frequencies, count): Hann-tapered waves that ignore a constant, all of one norm."""
    time = np.arange(count) - (count - 1) / 2
    taper = np.cos(np.pi * time / count) ** 2
    waves = taper * np.exp(-2j * np.pi * cycles_per_frame[:, None] * time)
    waves -= np.outer(waves.sum(axis=1), taper / taper.sum())
    size = np.linalg.norm(waves, axis=1, keepdims=True) * math.sqrt(count)
    return np.asarray(waves / np.maximum(size, 1e-3 * count), np.complex64)


def pooled_spectrum(frames: Array, chosen: Array, fps: float) -> Array:
    """The power of the chosen bins, summed, at FREQUENCIES_HZ up to half of the rate."""
    rows, columns = np.nonzero(chosen)
    step = math.ceil(len(rows) / _MAX_TRACES)
    traces = frames[:, rows[::step], columns[::step]]
    traces = traces - traces.mean(axis=0)
    products = traces @ traces.T * (len(rows) / traces.shape[1])
    waves = fourier_basis(len(frames), FREQUENCIES_HZ[fps / 2 >= FREQUENCIES_HZ] / fps)
    parts = (np.ascontiguousarray(part) for part in (waves.real, waves.imag))
    return np.asarray(sum(np.vecdot(part @ products, part) for part in parts)).clip(0)


def typical_hz(map_hz: Array) -> float | None:
    """The median of the bins that beat. It is one bin's own, and so never between two groups."""
    active = map_hz[~np.isnan(map_hz)]
    return float(np.percentile(active, 50, method="lower")) if active.size else None
