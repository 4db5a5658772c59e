"""Threads for the parts of an analysis that can go side by side."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Protocol, TypeVar

from cilia_core.errors import CiliaError
from cilia_core.workload import workload

Item = TypeVar("Item")
Result = TypeVar("Result")


class Spread(Protocol):
    """Like `map`, in any order or at once."""

    def __call__(
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterable[Result]: ...


class Pool:
    """Each task inherits the deadline and the cancellation of the call that started it."""

    def __init__(self, threads: int) -> None:
        self._threads, self._size = ThreadPoolExecutor(threads), threads

    def submit(self, function: Callable[[], Result]) -> Future[Result]:
        try:
            return self._threads.submit(copy_context().run, function)
        except RuntimeError:
            raise CiliaError("The analysis was cut short, since Cilia is closing.") from None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Like `map`. The caller takes items too, so a pool that is busy cannot hold it up.

        Helpers fetch their items from a shared queue. One that is still waiting for a thread then
        keeps no frames alive.
        """
        waiting = deque(enumerate(items))
        results: dict[int, Result] = {}

        def take() -> tuple[int, Item] | None:
            with suppress(IndexError):
                return waiting.popleft()
            return None

        def work() -> None:
            try:
                for index, item in iter(take, None):
                    results[index] = function(item)
            finally:
                waiting.clear()

        helpers = [self.submit(work) for _ in range(min(self._size, len(waiting) - 1))]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results.pop(index) for index in range(len(results))]

    def map_on_idle_cores(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """As `map`, but the caller works alone for as long as other tasks fill the cores."""
        waiting, results = deque(items), []
        while waiting and workload().fills_the_cores:
            results.append(function(waiting.popleft()))
        return results + self.map(function, (waiting.popleft() for _ in range(len(waiting))))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
