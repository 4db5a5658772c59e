"""How fast and how regularly the grey levels of moving cilia repeat."""

from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.spectra import FREQUENCIES_HZ, beat_frequency, peak_offset

_MIN_BEATS = 1.75
"""A rhythm must be seen to repeat. Drift, with its straight line removed, looks like 1.5 beats."""


@dataclass(frozen=True)
class Rhythm:
    spectrum: Array
    """Summed over the pixels, at FREQUENCIES_HZ, so that regions pool by addition."""
    cbf_hz: float | None = None
    regularity: float | None = None
    pixel_hz: Array | None = None


def find_rhythm(traces: Array, fps: float) -> Rhythm:
    """From the grey levels of some pixels, (frames, pixels)."""
    frames = len(traces)
    size = 1 << (2 * frames - 1).bit_length()
    taper = _taper(frames)
    traces = detrend(traces)

    # The autocorrelation holds the whole pooled spectrum, at any resolution. It is summed along
    # the diagonals of the products of all pairs of frames.
    products = traces @ traces.T * np.outer(taper, taper)
    lag = np.abs(np.subtract.outer(np.arange(frames), np.arange(frames)))
    correlation = np.bincount(lag.ravel(), products.ravel()) / frames**2
    correlation[1:] /= 2
    fine = np.fft.hfft(correlation, 16 * size)[: 8 * size]
    spectrum = np.interp(FREQUENCIES_HZ, np.arange(8 * size) * fps / (16 * size), fine)
    spectrum = spectrum.clip(0).astype(np.float32)
    cbf_hz = beat_frequency(spectrum)
    if cbf_hz is None or cbf_hz * frames / fps < _MIN_BEATS:
        return Rhythm(spectrum, None)

    # The correlation at a lag of about one beat, which is no whole number of frames.
    lags = np.linspace(0.85, 1.15, 13) * fps / cbf_hz
    waves = np.cos(2 * np.pi * lags[:, None] * np.fft.rfftfreq(size))
    power = np.fft.hfft(correlation, size)[: size // 2 + 1]
    likeness, overlap = (
        (waves * pooled).sum(axis=1) / pooled.sum()
        for pooled in (power, np.abs(np.fft.rfft(taper, size)) ** 2)
    )
    regularity = (likeness / np.maximum(overlap, 0.1)).max()

    # Each pixel's peak is sought in the octave about the region's, which holds no harmonic.
    bins_hz = np.fft.rfftfreq(size, 1 / fps)
    octave = np.flatnonzero((bins_hz > cbf_hz / 1.45) & (bins_hz < cbf_hz * 1.45))
    near = np.arange(octave[0] - 1, octave[-1] + 2)
    powers = power_of(fourier_rows(near / size, taper), traces)
    peak = 1 + powers[1:-1].argmax(axis=0)
    around = np.take_along_axis(powers, peak + np.array([[-1], [0], [1]]), axis=0).astype(float)
    pixel_hz = (near[peak] + peak_offset(around)) * fps / size
    return Rhythm(spectrum, cbf_hz, float(np.clip(regularity, 0, 1)), pixel_hz)


def at_beat(traces: Array, frames_per_beat: float) -> Array:
    """The Fourier coefficients near the beat of (..., frames, pixels), as (..., some, pixels).

    Their squared sizes sum to the variance that lies there.
    """
    frames = traces.shape[-2]
    beats = np.fft.rfftfreq(frames) * frames_per_beat
    near = np.flatnonzero(np.abs(beats - 1) < max(0.3, 1.2 * float(beats[1])))
    waves = fourier_rows(near / frames, 2 / frames * _taper(frames))
    real, imaginary = np.split(waves @ traces, 2, axis=-2)
    return np.asarray(real + 1j * imaginary)


def fourier_rows(cycles_per_frame: Array, taper: Array) -> Array:
    """A matrix that gives some Fourier coefficients of traces: all real parts, then all imaginary.

    For the few frequencies that a beat needs, this is several times faster than an FFT.
    """
    phases = 2 * np.pi * np.outer(cycles_per_frame, np.arange(len(taper)))
    return np.asarray(np.concatenate([np.cos(phases), -np.sin(phases)]) * taper, np.float32)


def power_of(waves: Array, traces: Array) -> Array:
    """(frequencies, pixels), from `fourier_rows` and (frames, pixels)."""
    real, imaginary = np.split(np.square(waves @ traces), 2)
    return np.asarray(real + imaginary)


def _taper(frames: int) -> Array:
    return np.sin(np.pi * (np.arange(frames, dtype=np.float32) + 0.5) / frames)


def detrend(traces: Array) -> Array:
    """(frames, pixels), less each pixel's straight line."""
    ramp = np.linspace(-1, 1, len(traces), dtype=np.float32)
    slope = np.einsum("t,tp->p", ramp, traces) / (ramp @ ramp)
    residual: Array = traces - traces.mean(axis=0) - ramp[:, None] * slope
    return residual
