"""Lets all regions, of all requests, share a GPU by batches."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import accumulate

import numpy as np

from cilia_core.arrays import Array
from cilia_core.model.runtime import Graph

_STEP_FRAMES, _MAX_FRAMES = 128, 2048
"""A batch is padded to a multiple of the first, which leaves the device 16 shapes."""


class SharedFlow:
    """The flow graph, for many threads. Those that come while it runs make up the next batch.

    Clips are simply joined in time, and the pair of frames across each joint is thrown away.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self.provider = graph, graph.provider
        self._waiting: list[tuple[Array, Future[dict[str, Array]]]] = []
        self._device = threading.Lock()

    def __call__(self, *, frames: Array) -> dict[str, Array]:
        answer: Future[dict[str, Array]] = Future()
        self._waiting.append((frames, answer))
        with self._device:
            while not answer.done():
                self._run(self._next_batch())
        return answer.result()

    def _next_batch(self) -> list[tuple[Array, Future[dict[str, Array]]]]:
        batch = [self._waiting.pop(0)]
        while self._waiting and sum(len(f) for f, _ in [*batch, self._waiting[0]]) <= _MAX_FRAMES:
            batch.append(self._waiting.pop(0))
        return batch

    def _run(self, batch: list[tuple[Array, Future[dict[str, Array]]]]) -> None:
        clips = [frames for frames, _ in batch]
        try:
            fields = self._graph(frames=joined(clips))
        except Exception as error:
            for _, answer in batch:
                answer.set_exception(error)
            return
        for (frames, answer), end in zip(batch, accumulate(map(len, clips)), strict=True):
            answer.set_result(
                {k: field[end - len(frames) : end - 1] for k, field in fields.items()}
            )


def joined(clips: Sequence[Array]) -> Array:
    padding = np.zeros((-sum(map(len, clips)) % _STEP_FRAMES, *clips[0].shape[1:]), np.float32)
    return np.concatenate([*clips, padding])
