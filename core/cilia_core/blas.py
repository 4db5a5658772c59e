"""Keeps NumPy's matrix products on the calling thread while a video is analysed.

BLAS rounds differently with each number of threads, so a result would depend on the machine and on
what else runs. An analysis also fills the cores itself, and more threads would only contend. The
limit is the whole process's, so it is put back as soon as no analysis is at work.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


class OneBlasThread:
    def __init__(self) -> None:
        self._libraries = ThreadpoolController()
        self._lock, self._holders, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


@cache
def one_blas_thread() -> OneBlasThread:
    """One for the process, so that all who hold it are counted together."""
    return OneBlasThread()
