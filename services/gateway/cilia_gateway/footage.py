"""The part of a recording that is analysed."""

import math
from collections.abc import Iterator
from itertools import chain, compress, islice

import numpy as np

from cilia_core.arrays import Array
from cilia_core.calls import checkpoint
from cilia_core.clips import MAX_CLIP_FRAMES
from cilia_core.video import Video

MAX_DURATION_S = 2.0
"""Four beats at 2 Hz, the slowest that is measured."""
MAX_FPS = 340
"""Faster recordings are thinned, which leaves at least four frames for a beat at 40 Hz."""
_KEEP_BYTES = 300 << 20


class Footage:
    """The start of a video's longest regular run. It is read only once if it fits in memory."""

    def __init__(self, video: Video, fps: float) -> None:
        step = math.ceil(fps / MAX_FPS)
        self.fps = fps / step
        self.shape = video.height, video.width
        count = min(MAX_CLIP_FRAMES, math.ceil(MAX_DURATION_S * self.fps))
        self.indices = video.regular[::step][:count]
        self._video = video
        self._used = np.ones(len(self.indices), bool)
        self._kept: list[Array] | None = None

    def __len__(self) -> int:
        return int(self._used.sum())

    def frames(self, part: slice = slice(None)) -> Iterator[Array]:
        if self._kept is None:
            self._kept = self._read_if_small()
        frames = compress(self._kept or self._read(), self._used)
        for frame in islice(frames, part.start, part.stop, part.step):
            checkpoint()
            yield frame

    def first_frame(self) -> Array:
        return self._kept[0] if self._kept else next(self._read())

    def drop(self, unwanted: Array) -> None:
        self._used[self._used] = ~unwanted

    def release(self) -> None:
        self._kept = None

    def _read_if_small(self) -> list[Array]:
        frames = self._read()
        first = next(frames)
        return [first, *frames] if first.nbytes * len(self.indices) <= _KEEP_BYTES else []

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
