"""Some frames of a video: kept in memory where they fit, and otherwise read anew for each pass."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from typing import Any, Self, TypeVar

from cilia_core.arrays import Array
from cilia_core.cores import available_cores
from cilia_core.pool import Item, Spread
from cilia_core.rpc.calls import checkpoint
from cilia_core.video import Video

_KEEP_BYTES, _BATCH_BYTES = 300 << 20, 48 << 20
_RUNS = 12
"""Frames in memory are worked on in this many runs, which keeps each run in a core's cache."""

Sliceable = TypeVar("Sliceable", range, list[Any])


@dataclass(frozen=True)
class Frames:
    """A sequence of (height, width) frames that can be iterated any number of times."""

    numbers: Sequence[int]
    """Each frame's number in its video. They never fall, but one may come twice."""
    _fetch: Callable[[Sequence[int]], Iterator[Array]]
    _batch: int | None
    """How many frames may be read at a time, or None if all are in memory."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Array]:
        return self._fetch(self.numbers)

    def __getitem__(self, position: int) -> Array:
        return next(self._fetch([self.numbers[position]]))

    def take(self, positions: Sequence[int] | Array) -> Self:
        """The frames at some positions, in order. Nothing is read or copied."""
        return replace(self, numbers=[self.numbers[position] for position in positions])

    def in_runs(
        self,
        function: Callable[[int, Sequence[Item]], object],
        items: Iterator[Item],
        spread: Spread,
    ) -> None:
        """Pass `items`, one for each frame, to `function` in runs and in any order.

        The function also gets the position of each run's first item.
        """

        def run(numbered: Sequence[tuple[int, Item]]) -> None:
            checkpoint()
            function(numbered[0][0], [item for _, item in numbered])

        numbered = enumerate(items)
        while batch := list(islice(numbered, self._batch)):
            list(spread(run, _split(batch, available_cores() if self._batch else _RUNS)))


def load_frames(
    video: Video,
    numbers: range,
    condition: Callable[[Array], Array],
    frame_bytes: int,
    spread: Spread,
) -> Frames:
    """The frames `numbers` of a video, each passed through `condition`."""

    def read(part: range) -> Iterator[Array]:
        for frame in video.read(part):
            checkpoint()
            yield condition(frame)

    def read_again(wanted: Sequence[int]) -> Iterator[Array]:
        stride = math.gcd(*(number - wanted[0] for number in wanted)) or 1
        span, times = range(wanted[0], wanted[-1] + 1, stride), Counter(wanted)
        for number, frame in zip(span, read(span), strict=True):
            yield from repeat(frame, times[number])

    if frame_bytes * len(numbers) > _KEEP_BYTES:
        return Frames(numbers, read_again, max(2, _BATCH_BYTES // frame_bytes))
    parts = _split(numbers, available_cores() if video.seeks else 1)
    loaded = dict(zip(numbers, chain(*spread(lambda part: [*read(part)], parts)), strict=True))
    return Frames(numbers, lambda wanted: map(loaded.__getitem__, wanted), None)


def _split(whole: Sliceable, count: int) -> list[Sliceable]:
    length = math.ceil(len(whole) / count)
    return [whole[start : start + length] for start in range(0, len(whole), length)]
