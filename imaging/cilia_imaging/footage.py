"""The part of a recording that is analysed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels
from cilia_core.pool import Spread
from cilia_core.video import Video
from cilia_core.vocabulary import FpsSource
from cilia_imaging.clips import MAX_CLIP_FRAMES
from cilia_imaging.frames import Frames, load_frames

MAX_DURATION_S = 2.0
"""Four beats at 2 Hz, the slowest that is measured."""
MAX_FPS = 340
"""Faster recordings are thinned, which leaves at least four frames for a beat at 40 Hz."""
_MAX_BLANK_FRAMES = 10
_THUMBNAIL_PX = 140
_REPEAT = 0.1
"""A frame is a repeat if it changes by less than this share of what frames near it do."""


@dataclass(frozen=True)
class Footage:
    frames: Frames
    fps: float
    span: range
    """The frames of the video that were read."""
    key: Array
    """The frame that is segmented, and that all others are aligned with."""
    thumbnails: Array
    """(frames, height, width): each frame binned by `thumbnail_factor`."""
    thumbnail_factor: int
    repeats: Array
    """For each frame of `span`, whether it only repeats the one before."""
    repeats_dropped: bool
    """Whether `frames` leaves the repeats out. Where a camera timed them, they must stay."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.key.shape[0], self.key.shape[1]


def read_footage(video: Video, fps: float, spread: Spread = map) -> Footage:
    """The start of a video's longest regular run of frames."""
    step = math.ceil(fps / MAX_FPS)
    blanks, first = _first_picture(video)
    condition = _conditioning(first)
    key = condition(first)

    count = min(MAX_CLIP_FRAMES, math.ceil(MAX_DURATION_S * fps / step))
    run = video.regular[blanks:][: count * step]
    # A rate from the user may hide a rate conversion, whose repeats show only before thinning.
    may_be_converted = video.fps_source is FpsSource.USER
    span = run if may_be_converted else run[::step]
    frames = load_frames(video, span, condition, key.nbytes, spread)

    factor = max(1, round(math.sqrt(key.size) / _THUMBNAIL_PX))
    changes, thumbnails = _scan(frames, key, factor, spread)
    repeats = _find_repeats(changes)
    used = np.flatnonzero(~repeats)[::step] if may_be_converted else np.arange(len(span))
    return Footage(
        frames.take(used),
        fps / step,
        span,
        key,
        thumbnails[used],
        factor,
        repeats,
        repeats_dropped=may_be_converted,
    )


def _scan(frames: Frames, first: Array, factor: int, spread: Spread) -> tuple[Array, Array]:
    """How much each frame differs from the one before, and its thumbnail, in one pass."""
    changes = np.empty(len(frames))
    thumbnails = np.empty((len(frames), *bin_pixels(first, factor).shape), np.float32)

    def look(start: int, pairs: Sequence[tuple[Array, Array]]) -> None:
        for index, (before, frame) in enumerate(pairs, start):
            changes[index] = cv2.norm(before, frame, cv2.NORM_L1)
            thumbnails[index] = bin_pixels(frame, factor)

    frames.in_runs(look, pairwise(chain([first], frames)), spread)
    return changes[1:], thumbnails


def _find_repeats(changes: Array) -> Array:
    """For each frame, whether it only repeats the one before while others near it differ."""
    if not len(changes):
        return np.zeros(1, bool)
    near = np.lib.stride_tricks.sliding_window_view(np.pad(changes, 15, mode="reflect"), 31)
    # The fifth largest of 31 changes is a real one even after a sixfold rate conversion, and is
    # not the jump at a codec's key frame.
    return np.append(False, changes <= _REPEAT * np.sort(near, axis=1)[:, -5])


def _first_picture(video: Video) -> tuple[int, Array]:
    """Its position and pixels. Some cameras and converters start with frames of one grey level."""
    start = enumerate(video.read(video.regular[:_MAX_BLANK_FRAMES]))
    first = next(start)
    return next((found for found in chain([first], start) if np.ptp(found[1])), first)


def _conditioning(first: Array) -> Callable[[Array], Array]:
    """Deep frames lose their outliers, such as a camera's clock in the first four pixels."""
    if first.dtype == np.uint8:
        return lambda frame: frame
    low, high = (float(level) for level in np.percentile(first, (0.2, 99.8)))
    floor, ceiling = 2 * low - high, 2 * high - low
    if first.dtype == np.uint16:
        return lambda frame: frame.clip(max(0, int(floor)), min(int(ceiling), 0xFFFF))
    gain = 200 / (high - low or 1)  # floats may have any range and sign
    return lambda frame: (frame.clip(floor, ceiling) - floor) * gain
