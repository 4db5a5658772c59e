"""Counts the tasks that are computing in this process, so that they share its cores well."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import cv2
from threadpoolctl import ThreadpoolController

from cilia_core.cores import available_cores


class Workload:
    """While any task is at work, BLAS and OpenCV stay on the thread that calls them.

    Their own threads would contend with the tasks. BLAS also rounds differently with each number
    of threads, so a result would depend on the machine. These limits are the whole process's, and
    are put back when the last task ends.
    """

    def __init__(self, cores: int) -> None:
        self._cores, self._libraries = cores, ThreadpoolController()
        self._lock, self._tasks, self._limit = threading.Lock(), 0, ExitStack()

    @property
    def fills_the_cores(self) -> bool:
        """A task that spread its work over more threads would then only slow the others down."""
        return self._tasks >= self._cores

    @contextmanager
    def task(self) -> Iterator[None]:
        with self._lock:
            if not self._tasks:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
                self._limit.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
            self._tasks += 1
        try:
            yield
        finally:
            with self._lock:
                self._tasks -= 1
                if not self._tasks:
                    self._limit.close()


_creating = threading.Lock()


def workload() -> Workload:
    """The one of this process."""
    with _creating:
        return _workload()


@cache
def _workload() -> Workload:
    return Workload(available_cores())
