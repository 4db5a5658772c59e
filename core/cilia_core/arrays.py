"""The array type, and the image arithmetic that several packages need."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def resize(image: Array, height: int, width: int) -> Array:
    """Resample an image, averaging where it shrinks so that fine stripes do not alias."""
    shrinks = height * width < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def rescale(image: Array, factor: float) -> Array:
    height, width = (max(1, round(side * factor)) for side in image.shape[:2])
    return resize(image, height, width)


def blur(image: Array, sigma_px: float) -> Array:
    """A Gaussian blur, in float32."""
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma_px)


def stretch(image: Array) -> Array:
    """Map an image's 0.5th and 99.5th percentiles to 0 and 1, whatever its gain or bit depth."""
    step = max(1, round(np.sqrt(image.size) / 256))
    low, high = (float(level) for level in np.percentile(image[::step, ::step], (0.5, 99.5)))
    return np.clip((image.astype(np.float32) - low) / (high - low or 1), 0, 1)


def bin_pixels(image: Array, factor: int) -> Array:
    """The mean of each square of `factor` pixels a side, in float32. Ragged edges are dropped."""
    height, width = (max(1, side // factor) for side in image.shape)
    whole = image[: height * factor, : width * factor]
    if factor < 3 or min(image.shape) < factor:  # OpenCV is fast only at halving
        return resize(whole.astype(np.float32), height, width)
    exact = np.uint16 if image.itemsize == 1 else np.float32
    rows = whole.reshape(height, factor, -1).sum(axis=1, dtype=exact).astype(np.float32, copy=False)
    return np.asarray(rows.reshape(height, width, -1) @ np.full(factor, factor**-2, np.float32))


def weighted_quantile(values: Array, share: float, weights: Array) -> float:
    return float(np.quantile(values, share, weights=weights + 1e-12, method="inverted_cdf"))
