"""Threads for the parts of an analysis that can go side by side."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import takewhile
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Spread(Protocol):
    """Like `map`, in any order or at once."""

    def __call__(
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterable[Result]: ...


class Pool:
    """Each task runs as a part of the call that is being served."""

    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads)

    def submit(self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        return self._threads.submit(copy_context().run, function, *arguments)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The caller works too, from the far end, so other analyses' tasks cannot hold it up."""
        tasks = [(item, self.submit(function, item)) for item in items]
        try:
            ours = [function(item) for item, _ in takewhile(lambda t: t[1].cancel(), tasks[::-1])]
            return [future.result() for _, future in tasks[: len(tasks) - len(ours)]] + ours[::-1]
        finally:
            for _, future in tasks:
                future.cancel()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
