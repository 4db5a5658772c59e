"""The part of a recording that is analysed."""

import math
from collections.abc import Iterator
from itertools import chain, compress, islice, pairwise

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.calls import checkpoint
from cilia_core.clips import MAX_CLIP_FRAMES
from cilia_core.video import Video
from cilia_core.vocabulary import FpsSource

MAX_DURATION_S = 2.0
"""Four beats at 2 Hz, the slowest that is measured."""
MAX_FPS = 340
"""Faster recordings are thinned, which leaves at least four frames for a beat at 40 Hz."""
_MAX_BLANK_FRAMES = 10
_KEEP_BYTES = 300 << 20


class Footage:
    """The start of a video's longest regular run. It is read only once if it fits in memory."""

    def __init__(self, video: Video, fps: float) -> None:
        step = math.ceil(fps / MAX_FPS)
        self.fps = fps / step
        self.shape = video.height, video.width
        count = min(MAX_CLIP_FRAMES, math.ceil(MAX_DURATION_S * self.fps))
        run = video.regular[_blank_frames(video) :][: count * step]
        # A rate from the user may hide a conversion, whose repeats show only before thinning.
        self.may_be_converted = video.fps_source is FpsSource.USER
        self.indices, self._step = (run, step) if self.may_be_converted else (run[::step], 1)
        self._video = video
        self._kept: list[Array] | None = None
        self.drop(np.zeros(len(self.indices), bool))

    def __len__(self) -> int:
        return int(self._used.sum())

    def frames(self, part: slice = slice(None)) -> Iterator[Array]:
        return islice(compress(self._all(), self._used), part.start, part.stop, part.step)

    def first_frame(self) -> Array:
        return self._kept[0] if self._kept else next(self._read())

    def changes(self) -> Array:
        """How much each frame of `indices` but the first differs from the one before."""
        return np.array([cv2.norm(a, b, cv2.NORM_L1) for a, b in pairwise(self._all())])

    def drop(self, repeats: Array) -> None:
        self._used = np.zeros(len(self.indices), bool)
        self._used[np.flatnonzero(~repeats)[:: self._step]] = True

    def release(self) -> None:
        self._kept = None

    def _all(self) -> Iterator[Array]:
        if self._kept is None:
            frames = self._read()
            first = next(frames)
            self._kept = [first, *frames] if first.nbytes * len(self.indices) <= _KEEP_BYTES else []
        for frame in self._kept or self._read():
            checkpoint()
            yield frame

    def _read(self) -> Iterator[Array]:
        """Deep frames lose their outliers, such as a camera's clock in the first four pixels."""
        frames = self._video.read(self.indices)
        first = next(frames)
        frames = chain([first], frames)
        if first.dtype == np.uint8:
            return frames
        low, high = (float(level) for level in np.percentile(first, (0.2, 99.8)))
        floor, ceiling = 2 * low - high, 2 * high - low
        if first.dtype == np.uint16:
            return (frame.clip(max(0, int(floor)), min(int(ceiling), 0xFFFF)) for frame in frames)
        gain = 200 / (high - low or 1)  # floats may have any range and sign
        return ((frame.clip(floor, ceiling) - floor) * gain for frame in frames)


def _blank_frames(video: Video) -> int:
    """Some cameras and converters start with frames of one grey level."""
    start = video.read(video.regular[:_MAX_BLANK_FRAMES])
    return next((index for index, frame in enumerate(start) if frame.min() < frame.max()), 0)
