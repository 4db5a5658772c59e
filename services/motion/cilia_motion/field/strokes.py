"""The axis of the stroke and whether it circles, from the flow that swings at the beat frequency.

The method is that of Lucas and Kanade (1981), solved for one Fourier coefficient of the velocity.
"""

import math

import cv2
import numpy as np

from cilia.v1.field_pb2 import StrokeSums
from cilia_core.arrays import Array
from cilia_imaging.field.fourier import fourier_basis

_MIN_FRAMES_PER_BEAT = 8
"""With fewer, a power stroke passes within two frames."""
_BEATS, _FRAMES_PER_BEAT = 3, 14
_WINDOW = 7, 7
_MIN_EXPLAINED = 0.15
"""The stroke can be followed where the swinging flow explains this share of the change."""
_MIN_SECOND_AXIS = 0.15
"""Parallel lines show only the motion across them. The picture must have at least this share of
its slope along its other axis."""
_CIRCLING = 0.6
"""Twice the product of an ellipse's axes over the sum of their squares: 0.6 is for 1 to 3."""
_MIN_NEIGHBOURS = 0.4
"""Where a smaller share of its neighbours is followed, the missing ones count as not turning."""


def stroke_sums(frames: Array, map_hz: Array, fps: float, cbf_hz: float) -> StrokeSums:
    if fps / cbf_hz < _MIN_FRAMES_PER_BEAT or min(map_hz.shape) < _WINDOW[0]:
        return StrokeSums()
    step = max(1, int(fps / cbf_hz / _FRAMES_PER_BEAT))
    frames = frames[: math.ceil(_BEATS * fps / cbf_hz) + step : step]
    wave = fourier_basis(len(frames) - 1, np.array([cbf_hz * step / fps]))[0]
    wave /= np.abs(wave).sum()

    # Sums over time: the three products of the slopes, the squared change, and each slope times
    # the change at the beat frequency.
    sums = np.zeros((8, *map_hz.shape), np.float32)
    for before, after, turn in zip(frames, frames[1:], wave.tolist(), strict=False):
        change, between = after - before, after + before
        x, y = (cv2.Sobel(between, -1, *order, scale=1 / 16) for order in ((1, 0), (0, 1)))
        weights = [abs(turn)] * 4 + [turn.real, turn.imag] * 2
        along_x, along_y = x * change, y * change
        terms = x * x, x * y, y * y, change * change, along_x, along_x, along_y, along_y
        for total, term, weight in zip(sums, terms, weights, strict=True):
            cv2.scaleAdd(term, weight, total, total)
    xx, xy, yy, changes, *parts = (cv2.blur(total, _WINDOW).astype(float) for total in sums)
    by_x, by_y = parts[0] + 1j * parts[1], parts[2] + 1j * parts[3]

    determinant = xx * yy - xy**2 + 1e-30
    u, v = (yy * by_x - xy * by_y) / determinant, (xx * by_y - xy * by_x) / determinant
    explained = 2 * (u * by_x.conj() + v * by_y.conj()).real / (changes + 1e-30)
    two_axes = determinant > _MIN_SECOND_AXIS * (1 - _MIN_SECOND_AXIS) * (xx + yy) ** 2
    followed = (np.abs(map_hz / cbf_hz - 1) < 0.3) & two_axes & (explained > _MIN_EXPLAINED)

    # Each bin's ellipse, at unit size, averaged with its neighbours': chance turns either way.
    size = np.abs(u) ** 2 + np.abs(v) ** 2 + 1e-30
    cross = 2 * u * v.conj()
    shapes = np.abs(u) ** 2 - np.abs(v) ** 2, cross.real, cross.imag, size
    cos, sin, turning, weight = (
        cv2.blur(shape / size * followed, (2 * _WINDOW[0] - 1,) * 2)[followed] for shape in shapes
    )
    circling = np.abs(turning) > _CIRCLING * np.maximum(weight, _MIN_NEIGHBOURS)
    axes = np.exp(1j * np.arctan2(sin, cos))[~circling].sum()
    return StrokeSums(
        followed=len(circling), circling=int(circling.sum()), axis_cos=axes.real, axis_sin=axes.imag
    )
