"""Work that runs beside a call, and does not outlive it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cache
from queue import SimpleQueue
from typing import Any, Self

from cilia_core.pool import Item, Pool, Result
from cilia_core.rpc.calls import CURRENT, Call


class Background:
    """Leaving the block stops each task at its next checkpoint, and waits for that.

    If no thread has taken a task by the time it is wanted, whoever wants it runs it.
    """

    def __init__(self) -> None:
        self._parent, self._ended = CURRENT.get() or Call(), threading.Event()
        self._at_end: list[Callable[[], Any]] = [self._ended.set]
        self._call = replace(self._parent, ended=self._ended, on_end=self._on_end)
        self._futures: list[Future[Any]] = []
        self._parent.on_end(self._ended.set)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for callback in self._at_end:
            callback()
        wait([future for future in self._futures if not future.cancel()])

    def begin(self, pool: Pool, function: Callable[[], Result]) -> Callable[[], Result]:
        """Returns a function that gives the result."""
        future = self._submit(pool, function)
        return cache(lambda: function() if future.cancel() else future.result())

    def stream(self, pool: Pool, items: Iterable[Item]) -> Iterator[Item]:
        """Begins to draw the items at once, and hands them over as they come."""
        drawn: SimpleQueue[list[Item]] = SimpleQueue()

        def draw() -> None:
            try:
                for item in items:
                    drawn.put([item])
                    self._call.check()
            finally:
                drawn.put([])

        def hand_over(future: Future[None]) -> Iterator[Item]:
            if future.cancel():
                yield from items
                return
            while arrived := drawn.get():
                yield from arrived
            future.result()

        return hand_over(self._submit(pool, draw))

    def _submit(self, pool: Pool, function: Callable[[], Result]) -> Future[Result]:
        def run() -> Result:
            CURRENT.set(self._call)  # in the task's own copy of the context
            return function()

        self._futures.append(future := pool.submit(run))
        return future

    def _on_end(self, callback: Callable[[], Any]) -> None:
        self._parent.on_end(callback)
        self._at_end.append(callback)
