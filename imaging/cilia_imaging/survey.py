"""A first look at whole frames: how the field moves, and what moves within it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels, blur
from cilia_core.pool import Spread
from cilia_imaging.camera import blockiness, clipped_pixels, held_share, noise_variance
from cilia_imaging.footage import Footage
from cilia_imaging.lamp import Lamp, measure_lamp
from cilia_imaging.stills import Still, motion_map
from cilia_imaging.tracking import Tracker, sample, zoom

_RESAMPLING_PX = 0.15
_VARIANCE_SPAN_S, _VARIANCE_FRAMES = 0.5, 34
"""The segmenter learnt from the variance over half a second; this many frames estimate it well."""
_KEEP_BYTES = 80 << 20
"""Of the frames for that variance, which are otherwise read three times."""
_MAX_DRIFT = 0.1
"""Once the field has moved by this share of the frame, more frames would only cost cilia."""
_CONSECUTIVE_FRAMES = 12
_NOISE_SAMPLES = 10_000


@dataclass(frozen=True)
class Survey:
    still: Still
    """Its image is the first sound frame, under a steady lamp."""
    clean: Array
    """That image, with the noise averaged away wherever nothing moves. Faint tips go with it, so
    the segmenter would read their length short."""
    poses: Array
    """(frames, 3, 3): from the first frame to each frame, until the field has drifted too far."""
    clipped: Array
    """Pixels that stay black or white."""
    lamp: Lamp
    noise_sd: float
    held: Array
    """`camera.held_share`, of each block."""
    blockiness: float


def survey(footage: Footage, spread: Spread = map) -> Survey:
    span = min(len(footage.frames), math.ceil(_VARIANCE_SPAN_S * footage.fps))
    early = range(0, span, math.ceil(span / _VARIANCE_FRAMES))
    some = footage.frames.take(early).kept(_KEEP_BYTES)
    lamp = measure_lamp(footage.thumbnails, footage.fps)
    clipped = clipped_pixels(iter(some), flickering=lamp.flickers)
    poses = _follow_field(footage, lamp, clipped)

    # A codec spends the most bits on its first frames, so the last ones are more typical.
    last = list(footage.frames.take(range(len(footage.frames))[-_CONSECUTIVE_FRAMES:]))
    noise = _noise(last, lamp)

    key = lamp.steadied(footage.key, 0)
    corners = np.array([[0, 0, 1], [*footage.shape[::-1], 1]]).T
    moves = np.abs(poses[early] @ corners - corners).max() > 0.5

    def moments(aligned: bool) -> tuple[Array, Array]:
        frames = map(lamp.steadied, some, early)
        return _moments(map(sample, frames, poses[early], repeat(key.shape)) if aligned else frames)

    (mean, change), *as_filmed = spread(moments, [True, False] if moves else [False])
    variance = change
    if moves:
        # Tissue is still once aligned, and dirt or lettering is still before; cilia never are.
        variance = np.minimum(as_filmed[0][1], change - _resampling_error(mean))
        variance *= _stays_in_view(footage.shape, poses[early][-1]) & (variance > 0)
    # Wiener's rule: of the frame's departure from the mean, keep the share that is not noise.
    clean = mean + (key - mean) * np.maximum(1 - noise / (blur(change, 1.5) + 1e-9), 0)
    still = Still(key, motion_map(_above_noise(variance, noise, len(early)) * ~clipped))
    return Survey(
        still, clean, poses, clipped, lamp, math.sqrt(noise), held_share(last), blockiness(last[-1])
    )


def _follow_field(footage: Footage, lamp: Lamp, clipped: Array) -> Array:
    factor = footage.thumbnail_factor
    usable = (bin_pixels(clipped.astype(np.uint8) * 255, factor) == 0).astype(np.uint8)
    tracker = Tracker(lamp.steadied(footage.thumbnails[0], 0), cv2.erode(usable, np.ones((3, 3))))
    poses, size = [np.eye(3)], np.array(usable.shape[::-1])
    middle = np.append(size / 2, 1)
    for index, thumbnail in enumerate(footage.thumbnails[1:], 1):
        poses.append(tracker.follow(lamp.steadied(thumbnail, index), poses[-1]))
        gone = np.abs(poses[-1] @ middle - middle)[:2] / size > _MAX_DRIFT
        if index >= _VARIANCE_SPAN_S * footage.fps and gone.any():
            break
    return np.asarray(zoom(factor) @ np.array(poses) @ np.linalg.inv(zoom(factor)))


def _noise(last: list[Array], lamp: Lamp) -> float:
    """The variance of the noise, from a sample of the pixels of the last frames."""
    step = max(1, round(math.sqrt(last[0].size / _NOISE_SAMPLES)))
    frames = (frame[::step, ::step] for frame in last)
    return noise_variance(np.stack([*map(lamp.steadied, frames, range(-len(last), 0))]))


def _moments(frames: Iterator[Array]) -> tuple[Array, Array]:
    """Each pixel's mean and variance in time."""
    first, count = next(frames), 1
    total, squares = np.zeros((2, *first.shape), np.float32)
    for frame in frames:
        frame -= first
        total += frame
        cv2.accumulateSquare(frame, squares)
        count += 1
    return first + total / count, squares / count - (total / count) ** 2


def _above_noise(variance: Array, noise: float, frames: int) -> Array:
    """The variance that noise does not explain, pooled over neighbours where noise is strong."""
    pooled = blur(variance, 1.5)
    error = noise * math.sqrt(2 / frames)
    beat = np.maximum(pooled - noise - error, 0)
    return np.asarray(beat + (variance - pooled) * beat / (beat + 3 * error + 1e-9)).clip(0)


def _resampling_error(key: Array) -> Array:
    """The variance that aligning itself leaves at sharp edges."""
    energy = sum(cv2.Sobel(key, cv2.CV_32F, *order, scale=1 / 8) ** 2 for order in ((1, 0), (0, 1)))
    return cv2.dilate(np.asarray(_RESAMPLING_PX**2 * energy), np.ones((3, 3)))


def _stays_in_view(shape: tuple[int, int], last: Array) -> Array:
    inside = np.pad(np.ones(np.subtract(shape, 2), np.uint8), 1)
    return sample(inside, last, shape, cv2.INTER_NEAREST) > 0
