"""A first look at whole frames: how the field moves, and what moves within it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels
from cilia_imaging.footage import Footage
from cilia_imaging.stills import Still, motion_map
from cilia_imaging.tracking import Tracker, sample, zoom

_CLIPPED = 0.05
"""How near to the darkest or the brightest level, as a share of their distance."""
_RESAMPLING_PX = 0.15
_VARIANCE_SPAN_S, _VARIANCE_FRAMES = 0.5, 34
"""The segmenter learnt from the variance over half a second; this many frames estimate it well."""


@dataclass(frozen=True)
class Survey:
    still: Still
    poses: Array
    """(frames, 3, 3): from the first frame to each frame."""
    clipped: Array
    """Pixels that stay black or white: saturated, or drawn by the capture software."""
    brightness: Array
    """The mean grey level of each frame."""


def survey(footage: Footage) -> Survey:
    span = min(len(footage.frames), math.ceil(_VARIANCE_SPAN_S * footage.fps))
    early = range(0, span, math.ceil(span / _VARIANCE_FRAMES))
    key, factor, some = footage.key, footage.thumbnail_factor, footage.frames.take(early)
    clipped = _clipped(iter(some))

    first = bin_pixels(key, factor)
    usable = bin_pixels(clipped.astype(np.uint8) * 255, factor) == 0
    tracker = Tracker(first, cv2.erode(usable.astype(np.uint8), np.ones((3, 3))))
    poses, brightness = [np.eye(3)], []
    for thumbnail in footage.thumbnails:
        poses.append(tracker.follow(thumbnail, poses[-1]))
        brightness.append(cv2.mean(thumbnail)[0])
    in_frames = zoom(factor) @ np.array(poses[1:]) @ np.linalg.inv(zoom(factor))

    gains = (brightness[0] / np.maximum(brightness, 1e-9))[early]
    variance = _variance(iter(some), gains)
    corners = np.array([[0, 0, 1], [*footage.shape[::-1], 1]]).T
    if np.abs(in_frames[early] @ corners - corners).max() > 0.5:
        aligned = map(sample, iter(some), in_frames[early], repeat(footage.shape))
        # Tissue is still once aligned, and dirt or lettering is still before; cilia never are.
        variance = np.minimum(variance, _variance(aligned, gains) - _resampling_error(key))
        variance *= _stays_in_view(footage.shape, in_frames[early][-1]) & (variance > 0)
    variance[clipped] = 0
    still = Still(key, motion_map(variance))
    return Survey(still, in_frames, clipped, np.array(brightness))


def _clipped(frames: Iterator[Array]) -> Array:
    lowest = next(frames).copy()
    highest = lowest.copy()
    for frame in frames:
        np.minimum(lowest, frame, out=lowest)
        np.maximum(highest, frame, out=highest)
    black, white = float(lowest.min()), float(highest.max())
    margin = _CLIPPED * (white - black)
    stuck = (highest < black + margin) | (lowest > white - margin)
    return cv2.dilate(stuck.astype(np.uint8), np.ones((5, 5))) > 0


def _variance(frames: Iterator[Array], gains: Array) -> Array:
    """Each pixel's variance in time, once the lamp is steady."""
    key = next(frames)
    total, squares = np.zeros((2, *key.shape), np.float32)
    for frame, gain in zip(frames, gains[1:], strict=True):
        difference = cv2.addWeighted(frame, gain, key, -1, 0, dtype=cv2.CV_32F)
        total += difference
        cv2.accumulateSquare(difference, squares)
    variance: Array = squares / len(gains) - (total / len(gains)) ** 2
    return variance


def _resampling_error(key: Array) -> Array:
    """The variance that aligning itself leaves at sharp edges."""
    energy = sum(cv2.Sobel(key, cv2.CV_32F, *order, scale=1 / 8) ** 2 for order in ((1, 0), (0, 1)))
    return cv2.dilate(np.asarray(_RESAMPLING_PX**2 * energy), np.ones((3, 3)))


def _stays_in_view(shape: tuple[int, int], last: Array) -> Array:
    inside = np.pad(np.ones(np.subtract(shape, 2), np.uint8), 1)
    return sample(inside, last, shape, cv2.INTER_NEAREST) > 0
