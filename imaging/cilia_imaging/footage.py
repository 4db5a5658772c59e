"""The part of a recording that is analysed."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, islice, pairwise
from typing import Any, TypeVar

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels
from cilia_core.cores import available_cores
from cilia_core.pool import Item, Spread
from cilia_core.rpc.calls import checkpoint
from cilia_core.video import Video
from cilia_core.vocabulary import FpsSource
from cilia_imaging.clips import MAX_CLIP_FRAMES

MAX_DURATION_S = 2.0
"""Four beats at 2 Hz, the slowest that is measured."""
MAX_FPS = 340
"""Faster recordings are thinned, which leaves at least four frames for a beat at 40 Hz."""
_MAX_BLANK_FRAMES = 10
_THUMBNAIL_PX = 140
_KEEP_BYTES, _BATCH_BYTES = 300 << 20, 48 << 20
_RUNS = 12
"""Enough to keep the cores busy, and each run in their cache."""

Sliceable = TypeVar("Sliceable", range, list[Any])


class Footage:
    """The start of a video's longest regular run. It is read only once if it fits in memory."""

    def __init__(self, video: Video, fps: float, spread: Spread = map) -> None:
        step = math.ceil(fps / MAX_FPS)
        self.fps, self.shape, self.spread = fps / step, (video.height, video.width), spread
        self.thumbnail_factor = max(1, round(math.sqrt(math.prod(self.shape)) / _THUMBNAIL_PX))
        blanks, first = _first_picture(video)
        self._video, self._condition = video, _conditioning(first)
        self.first_frame = self._condition(first)

        count = min(MAX_CLIP_FRAMES, math.ceil(MAX_DURATION_S * self.fps))
        run = video.regular[blanks:][: count * step]
        # A rate from the user may hide a conversion, whose repeats show only before thinning.
        self.may_be_converted = video.fps_source is FpsSource.USER
        self.indices, self._step = (run, step) if self.may_be_converted else (run[::step], 1)
        self._fits = self.first_frame.nbytes * len(self.indices) <= _KEEP_BYTES
        self.drop(np.zeros(len(self.indices), bool))
        self.release()

    def __len__(self) -> int:
        return int(self._used.sum())

    def frames(self, part: slice = slice(None)) -> Iterator[Array]:
        return self._at(np.flatnonzero(self._used)[part].tolist())

    def each_run(self, function: Callable[[int, Sequence[Array]], object]) -> None:
        """Give a function every frame, in runs, each with the number of its first. In any order."""
        self._in_runs(function, self.frames())

    def changes(self) -> Array:
        """How much each frame of `indices` but the first differs from the one before."""
        return self._scan()[0][1:]

    def thumbnails(self) -> Iterator[Array]:
        return compress(self._scan()[1], self._used)

    def drop(self, repeats: Array) -> None:
        self._used = np.zeros(len(self.indices), bool)
        self._used[np.flatnonzero(~repeats)[:: self._step]] = True

    def release(self) -> None:
        self._kept: list[Array] = []
        self._scanned: tuple[Array, Array] | None = None

    def _scan(self) -> tuple[Array, Array]:
        """Changes and thumbnails in one pass, since a large recording is read anew for each."""
        if self._scanned:
            return self._scanned
        count, factor = len(self.indices), self.thumbnail_factor
        changes = np.empty(count)
        thumbnails = np.empty((count, *bin_pixels(self.first_frame, factor).shape), np.float32)

        def look(start: int, pairs: Sequence[tuple[Array, Array]]) -> None:
            for index, (before, frame) in enumerate(pairs, start):
                changes[index] = cv2.norm(before, frame, cv2.NORM_L1)
                thumbnails[index] = bin_pixels(frame, factor)

        self._in_runs(look, pairwise(chain([self.first_frame], self._at(range(count)))))
        self._scanned = changes, thumbnails
        return self._scanned

    def _in_runs(
        self, function: Callable[[int, Sequence[Item]], object], items: Iterator[Item]
    ) -> None:
        def run(numbered: Sequence[tuple[int, Item]]) -> None:
            checkpoint()
            function(numbered[0][0], [item for _, item in numbered])

        size = None if self._fits else max(2, _BATCH_BYTES // self.first_frame.nbytes)
        numbered = enumerate(items)
        while batch := list(islice(numbered, size)):
            list(self.spread(run, _split(batch, _RUNS if self._fits else available_cores())))

    def _at(self, positions: Sequence[int]) -> Iterator[Array]:
        """The frames at some rising positions in `indices`."""
        if self._fits:
            if not self._kept:
                parts = _split(self.indices, available_cores() if self._video.seeks else 1)
                self._kept = list(chain(*self.spread(lambda part: [*self._read(part)], parts)))
            return map(self._kept.__getitem__, positions)
        stride = math.gcd(*(position - positions[0] for position in positions)) or 1
        span, wanted = range(positions[0], positions[-1] + 1, stride), set(positions)
        frames = self._read(self.indices[span.start : span.stop : stride])
        return compress(frames, (position in wanted for position in span))

    def _read(self, indices: range) -> Iterator[Array]:
        for frame in self._video.read(indices):
            checkpoint()
            yield self._condition(frame)


def _split(whole: Sliceable, count: int) -> list[Sliceable]:
    length = math.ceil(len(whole) / count)
    return [whole[start : start + length] for start in range(0, len(whole), length)]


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
