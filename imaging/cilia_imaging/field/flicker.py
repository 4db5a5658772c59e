"""Removes the lamp's flicker from a field, and leaves a wave that crosses the whole frame.

Such a wave has crests as straight as the bands of a rolling shutter. Only their number tells them
apart: a camera that reads its rows within one frame's time fits few cycles of the mains in a frame.
"""

import math

import cv2
import numpy as np

from cilia_core.arrays import Array

_ROWS, _STRIPS = 32, 8
_MAINS_RIPPLE_HZ = 120
_MAX_BANDS = 1.5
"""Even a slow camera reads its rows in about 12 ms."""
_SMOOTH = 0.95
"""Bands are the lamp's if so few cycles explain this share of how the rows vary."""
_FLAT = 0.9995
"""There are none if one gain for the whole frame explains this share of that."""
_MAX_DISAGREEMENT, _MIN_LIT = 0.5, 0.7
"""A frequency is the lamp's if this share of the field follows it, to within this share of it."""
_RESPONSE_DEGREE = 5
"""A bin's response to the lamp is fitted by a polynomial of this degree."""


def remove_flicker(frames: Array, lamp: Array) -> None:
    """In place. Each bin loses as much of the lamp's trace as it shows."""
    level = frames.mean(axis=0)
    light = level - min(0, level.min())
    scale = np.abs(lamp).max()
    for row, gains in enumerate(lamp.T):
        # A pixel that saturates answers the lamp with harmonics, which the higher powers catch.
        powers = np.polynomial.chebyshev.chebvander(gains / scale, _RESPONSE_DEGREE)
        traces = np.linalg.qr(powers)[0][:, 1:].astype(np.float32)
        # Twice its light at most, or a faint lamp would take a beat of its frequency with it.
        most = 2 * np.linalg.norm(gains) * light[row]
        frames[:, row] -= traces @ (traces.T @ (frames[:, row] - level[row])).clip(-most, most)


def find_flicker(frames: Array, fps: float) -> Array | None:
    """(frames, height): the light's departure from its mean, as a share of it; None if steady."""
    count, height, _ = frames.shape
    cells = np.stack(
        [cv2.resize(f, (_STRIPS, _ROWS), interpolation=cv2.INTER_AREA) for f in frames]
    )
    cells -= min(0, cells.min())
    level = cells.mean(axis=0)
    cells = (cells - level) / (level + 1e-3 * level.mean() + 1e-20)
    if (degree := _band_degree(cells, fps)) is None:
        return None

    # Each cell weighs by how little else it shows, which keeps the beat out of the lamp's trace.
    coarse, traces = np.repeat(_bands(_ROWS, degree), _STRIPS, axis=0), cells.reshape(count, -1)
    weights = np.ones(traces.shape[1])
    for _ in range(3):
        fit = traces @ (np.linalg.pinv(coarse * weights[:, None]) * weights).T
        left = (traces - fit @ coarse.T).std(axis=0)
        # Lettering and saturated cells show no lamp, and so are left with all of the fit.
        weights = 1 / (left + np.percentile(left, 10) + 1e-12)
    return np.asarray(fit @ _bands(height, degree).T, np.float32)


def _band_degree(cells: Array, fps: float) -> int | None:
    """The degree of the polynomial that the lamp's bands need: 0 for none, None if it is steady.

    Each frequency is judged alone, so that a strong beat cannot hide a faint flicker.
    """
    spectra = np.fft.rfft(cells * np.hanning(len(cells)).astype(np.float32)[:, None, None], axis=0)
    spectra = spectra[1:]
    rows = np.median(spectra.real, axis=2) + 1j * np.median(spectra.imag, axis=2)
    banded = 1 + math.ceil(math.pi * min(_MAINS_RIPPLE_HZ / fps, _MAX_BANDS))
    fits = {d: rows @ _bands(_ROWS, d) @ np.linalg.pinv(_bands(_ROWS, d)) for d in (0, banded)}
    whole, flat, smooth = (np.square(np.abs(r)).sum(axis=1) for r in (rows, *fits.values()))

    lamp = fits[banded][:, :, None]
    lit = (np.abs(spectra - lamp) < _MAX_DISAGREEMENT * np.abs(lamp)).mean(axis=(1, 2)) >= _MIN_LIT
    if not (lit := lit & (smooth > _SMOOTH * whole)).any():
        return None
    # Three more degrees than it took to recognise the bands follow them closely enough.
    return 0 if flat[lit].sum() > _FLAT * smooth[lit].sum() else banded + 3


def _bands(height: int, degree: int) -> Array:
    """(height, degree + 1): the Legendre polynomials down a frame."""
    return np.polynomial.legendre.legvander((2 * np.arange(height) + 1) / height - 1, degree)
