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
from cilia_core.pool import Item, Spread
from cilia_core.rpc.calls import checkpoint
from cilia_core.video import Video

_KEEP_BYTES = 300 << 20
_RUN_FRAMES, _RUN_BYTES = 24, 24 << 20
"""The most in a run. So many frames of 640×480 stay in the processor's cache."""
_RUNS_AT_ONCE = 4
"""Of frames that are not in memory. With this limit, more cores take no more."""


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

    def kept(self, max_bytes: int, spread: Spread = map) -> Self:
        """The same frames, in memory if they fit."""
        numbers, reader = list(dict.fromkeys(self.numbers)), self._reader
        if self._kept or reader.template.nbytes * len(numbers) > max_bytes:
            return self
        stack = np.empty((len(numbers), *reader.template.shape), reader.template.dtype)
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
        length = min(_RUN_FRAMES, math.ceil(_RUN_BYTES / self._reader.template.nbytes))
        starts = range(0, max(1, len(self) - overlap), length)

        def run(start: int) -> None:
            checkpoint()
            function(start, self._stack(self.numbers[start : start + length + overlap]))

        if self._kept:
            list(spread(run, starts))
        elif self._reader.video.seeks:
            _in_batches(run, iter(starts), spread)
        else:
            decoded = zip(starts, _runs_of(iter(self), length, overlap), strict=False)
            _in_batches(lambda each: function(*each), decoded, spread)

    def _stack(self, wanted: Sequence[int]) -> Array:
        if self._kept is None:
            return self._reader.stack(wanted)
        places, stack = self._kept
        return take_frames(stack, [places[number] for number in wanted])


def load_frames(
    video: Video, numbers: range, condition: Callable[[Array], Array], first: Array, spread: Spread
) -> Frames:
    """The frames `numbers` of a video, each passed through `condition`, as `first` has been."""
    return Frames(numbers, _Reader(video, condition, first)).kept(_KEEP_BYTES, spread)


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
    template: Array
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
            out = np.empty((len(wanted), *self.template.shape), self.template.dtype)
        for position, frame in enumerate(self.each(wanted)):
            out[position] = frame
        return out


def _in_batches(function: Callable[[Item], object], runs: Iterator[Item], spread: Spread) -> None:
    while list(spread(function, islice(runs, _RUNS_AT_ONCE))):
        pass


def _runs_of(frames: Iterator[Array], length: int, overlap: int) -> Iterator[Array]:
    shared: list[Array] = []
    while fresh := list(islice(frames, length + overlap - len(shared))):
        run = shared + fresh
        yield np.stack(run)
        shared = run[length:]
