"""The array type, and the image arithmetic that several packages need."""

import math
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


def blur_each(images: Array, sigma_px: float) -> Array:
    """`blur` of each image of a stack.

    They are mirrored at their edges and joined into one, since many short calls would contend for
    the GIL.
    """
    reach = math.ceil(4 * sigma_px)
    padded = images.take(np.pad(np.arange(images.shape[1]), reach, "reflect"), axis=1)
    tall = blur(padded.reshape(-1, padded.shape[2]), sigma_px)
    return tall.reshape(padded.shape)[:, reach:-reach]


def stretch(image: Array) -> Array:
    """Map an image's 0.5th and 99.5th percentiles to 0 and 1, whatever its gain or bit depth."""
    step = max(1, round(np.sqrt(image.size) / 256))
    low, high = (float(level) for level in np.percentile(image[::step, ::step], (0.5, 99.5)))
    return np.clip((image.astype(np.float32) - low) / (high - low or 1), 0, 1)


def bin_pixels(images: Array, factor: int) -> Array:
    """The mean of each square of `factor` pixels a side, in float32. Ragged edges are dropped.

    `images` is one image or a stack of them.
    """
    down, across = (min(factor, side) for side in images.shape[-2:])
    height, width = images.shape[-2] // down, images.shape[-1] // across
    whole = np.ascontiguousarray(images[..., : height * down, : width * across])
    lines = (whole.view(np.uint8) if whole.dtype == bool else whole).reshape(-1, width * across)
    if factor <= 2:  # OpenCV is fast only at halving
        means = resize(lines.astype(np.float32), len(lines) // down, width)
    else:
        rows = lines[::down].astype(np.float32)
        for offset in range(1, down):
            cv2.accumulate(lines[offset::down], rows)
        means = rows.reshape(-1, across) @ np.full(across, 1 / (down * across), np.float32)
    return np.asarray(means.reshape(*images.shape[:-2], height, width))


def traces_of(frames: Array, within: Array) -> Array:
    """`frames[:, within]`, (frames, pixels), several times faster and with rows contiguous."""
    return frames.reshape(len(frames), -1).take(np.flatnonzero(within), axis=1)


def weighted_quantile(values: Array, share: float, weights: Array) -> float:
    return float(np.quantile(values, share, weights=weights + 1e-12, method="inverted_cdf"))
