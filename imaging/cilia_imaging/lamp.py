"""How the light varies in time: all over the frame, or in the bands of a rolling shutter."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array

_CELLS = 16
"""Along each side of the frame. A band of mains ripple is about a frame high."""
_SLOW_S = 0.25
"""Slower changes across the frame are those of tissue that drifts."""
_MIN_BANDING = 0.004
"""Weaker bands are left alone, since the beat of the cilia alone gives a few thousandths."""


@dataclass(frozen=True)
class Lamp:
    gains: Array
    """(frames, rows, columns): the light on a coarse grid, as a share of its usual level."""
    flicker: float
    """The SD in time of the light on the whole frame, as a share of it."""
    banding: float
    """The same for what differs from row to row, or from column to column."""

    @property
    def flickers(self) -> bool:
        return max(self.flicker, self.banding) > _MIN_BANDING

    def steadied(self, image: Array, index: int) -> Array:
        """A frame or its thumbnail in float32, as under a steady lamp."""
        gain = self.gains[index]
        if gain.size > 1:
            gain = cv2.resize(gain, image.shape[::-1], interpolation=cv2.INTER_CUBIC)
        steadied = image.astype(np.float32)
        steadied *= 1 / gain
        return steadied

    def at(self, x: float, y: float) -> Array:
        """The gain in each frame at one place, given in shares of the width and the height."""
        _, rows, columns = self.gains.shape
        row, column = (int(np.clip(at * n, 0, n - 1)) for at, n in ((y, rows), (x, columns)))
        return self.gains[:, row, column]


def measure_lamp(thumbnails: Array, fps: float) -> Lamp:
    down, across = (_to_cells(side) for side in thumbnails.shape[1:])
    light = np.maximum(down @ thumbnails @ across.T, 1e-6)
    whole = light.mean(axis=(1, 2), keepdims=True)
    whole /= whole.mean()
    light /= whole
    window = (1, 1 + 2 * round(_SLOW_S * fps / 2))
    light /= cv2.blur(light.reshape(len(light), -1), window).reshape(light.shape)
    banding, bands = max((_bands(light, axis) for axis in (1, 2)), key=lambda found: found[0])
    gains = whole * bands if banding > _MIN_BANDING else whole
    return Lamp(gains.astype(np.float32), float(whole.std()), banding)


def _to_cells(side: int) -> Array:
    """The matrix that averages a line of pixels into _CELLS values."""
    return cv2.resize(np.eye(side, dtype=np.float32), (side, _CELLS), interpolation=cv2.INTER_AREA)


def _bands(light: Array, axis: int) -> tuple[float, Array]:
    """The depth of the bands that run along an axis, and their gain.

    A band crosses the whole frame, so its two ends vary together, as beating cilia do not. It
    passes over every row, as a straight edge that shakes does not.
    """
    one_end, *_, other_end = (_median(p, axis) - 1 for p in np.array_split(light, 3, axis))
    depth = math.sqrt(max(0, float(np.median(np.mean(one_end * other_end, axis=0)))))
    return depth, np.expand_dims(_median(light, axis), axis)


def _median(values: Array, axis: int) -> Array:
    """Sorting short rows is several times faster than np.median."""
    ordered, count = np.sort(np.moveaxis(values, axis, -1)), values.shape[axis]
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)
