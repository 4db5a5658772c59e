"""Some frames of a video: kept in memory where they fit, and otherwise read anew for each pass."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import Self

import numpy as np

from cilia_core.arrays import Array
from cilia_core.cores import available_cores
from cilia_core.pool import Spread
from cilia_core.rpc.calls import checkpoint
from cilia_core.video import Video

_KEEP_BYTES = 300 << 20
_RUN_FRAMES, _RUN_BYTES = 24, 32 << 20
"""The most in a run. One of ordinary frames stays in the processor's cache."""


@dataclass(frozen=True)
class Frames:
    """A sequence of (height, width) frames that can be iterated any number of times."""

    numbers: Sequence[int]
    """Each frame's number in its video. They never fall, but one may come twice."""
    _reader: "_Reader"
    _kept: tuple[dict[int, int], Array] | None = None
    """The frames that are in memory: the place of each number, and their stack."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Array]:
        if self._kept is None:
            return self._reader.each(self.numbers)
        places, stack = self._kept
        return (stack[places[number]] for number in self.numbers)

    def __getitem__(self, position: int) -> Array:
        return next(iter(self.take([position])))

    def take(self, positions: Sequence[int] | Array) -> Self:
        """The frames at some positions, in order. Nothing is read or copied."""
        return replace(self, numbers=[self.numbers[position] for position in positions])

    def kept(self, spread: Spread = map) -> Self:
        """The same frames, in memory if they fit."""
        numbers, reader = list(dict.fromkeys(self.numbers)), self._reader
        if self._kept or reader.sample.nbytes * len(numbers) > _KEEP_BYTES:
            return self
        stack = np.empty((len(numbers), *reader.sample.shape), reader.sample.dtype)
        length = math.ceil(len(numbers) / (available_cores() if reader.video.seeks else 1))
        parts = (np.s_[start : start + length] for start in range(0, len(numbers), length))
        list(spread(lambda part: reader.stack(numbers[part], stack[part]), parts))
        return replace(self, _kept=({number: at for at, number in enumerate(numbers)}, stack))

    def in_runs(
        self, function: Callable[[int, Array], object], spread: Spread, *, overlap: int = 0
    ) -> None:
        """Pass all frames to `function` as short stacks, each with the position of its first.

        The runs come in any order. Each begins with the last `overlap` frames of the one before.
        """
        length = min(_RUN_FRAMES, math.ceil(_RUN_BYTES / self._reader.sample.nbytes))
        starts = range(0, max(1, len(self) - overlap), length)

        def run(start: int) -> None:
            checkpoint()
            function(start, self._stack(self.numbers[start : start + length + overlap]))

        if self._kept or self._reader.video.seeks:
            list(spread(run, starts))
            return
        decoded = zip(starts, _runs_of(iter(self), length, overlap), strict=False)
        while batch := list(islice(decoded, available_cores())):
            list(spread(lambda each: function(*each), batch))

    def _stack(self, wanted: Sequence[int]) -> Array:
        if self._kept is None:
            return self._reader.stack(wanted)
        places, stack = self._kept
        return take_frames(stack, [places[number] for number in wanted])


def load_frames(
    video: Video, numbers: range, condition: Callable[[Array], Array], first: Array, spread: Spread
) -> Frames:
    """The frames `numbers` of a video, each passed through `condition`, as `first` has been."""
    return Frames(numbers, _Reader(video, condition, first)).kept(spread)


def take_frames(stack: Array, positions: Sequence[int] | Array) -> Array:
    """`stack[positions]`, without a copy where they are evenly spaced."""
    steps = np.unique(np.diff(positions))
    if len(steps) == 1 and steps[0] > 0:
        return stack[positions[0] : positions[-1] + 1 : steps[0]]
    return stack[list(positions)]


@dataclass(frozen=True)
class _Reader:
    video: Video
    condition: Callable[[Array], Array]
    sample: Array
    """A conditioned frame, for its shape and type."""

    def each(self, wanted: Sequence[int]) -> Iterator[Array]:
        times = Counter(wanted)
        stride = math.gcd(*(number - wanted[0] for number in wanted)) or 1
        spans = [range(wanted[0], wanted[-1] + 1, stride)]
        if self.video.seeks and len(spans[0]) > 2 * len(times):
            spans = [range(number, number + 1) for number in times]
        for span in spans:
            for number, frame in zip(span, self.video.read(span), strict=True):
                checkpoint()
                if times[number]:
                    yield from repeat(self.condition(frame), times[number])

    def stack(self, wanted: Sequence[int], out: Array | None = None) -> Array:
        if out is None:
            out = np.empty((len(wanted), *self.sample.shape), self.sample.dtype)
        for position, frame in enumerate(self.each(wanted)):
            out[position] = frame
        return out


def _runs_of(frames: Iterator[Array], length: int, overlap: int) -> Iterator[Array]:
    shared: list[Array] = []
    while fresh := list(islice(frames, length + overlap - len(shared))):
        run = shared + fresh
        yield np.stack(run)
        shared = run[length:]
