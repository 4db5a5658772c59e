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
_RESPONSE_DEGREE = 5
_MIN_EXPLAINED, _MIN_LIT = 0.6, 0.7
"""The lamp must explain this share of the variation, in this share of the field."""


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
    rows = np.median(cells, axis=2)

    degree = 1 + math.ceil(math.pi * min(_MAINS_RIPPLE_HZ / fps, _MAX_BANDS))
    if np.square(_smoothed(rows, degree, _ROWS)).sum() < _SMOOTH * np.square(rows).sum():
        rows = np.repeat(np.median(rows, axis=1, keepdims=True), _ROWS, axis=1)

    def variation(fine: Array) -> Array:
        coarse = fine.reshape(count, _STRIPS, -1, _STRIPS).mean(axis=2)
        return np.asarray(np.square(coarse).sum(axis=0))

    lit = variation(cells - rows[:, :, None]) < (1 - _MIN_EXPLAINED) * variation(cells)
    if lit.mean() < _MIN_LIT:
        return None
    lamp = _smoothed(rows, degree + 3, height)
    return np.asarray(lamp - lamp.mean(axis=0), np.float32)


def _smoothed(rows: Array, degree: int, height: int) -> Array:
    """The polynomial that fits each frame's rows best, at `height` rows."""
    coarse, fine = (
        np.polynomial.legendre.legvander((2 * np.arange(n) + 1) / n - 1, degree)
        for n in (_ROWS, height)
    )
    return np.asarray(rows @ (fine @ np.linalg.pinv(coarse)).T)
