"""Whatever a file stores, as grey levels that OpenCV can work on."""

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError


def to_grey(pixels: Array) -> Array:
    """(height, width) of uint8, uint16 or float32, from grey or RGB of any numeric type."""
    kept = pixels.dtype.kind == "u" and pixels.itemsize <= 2
    pixels = np.asarray(pixels, f"u{pixels.itemsize}" if kept else np.float32)
    if not kept and not np.isfinite(pixels).all():
        raise InputError("some of its pixels are not finite numbers. Export it again.")
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (3, 4):
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.ascontiguousarray(pixels[..., 0])
