import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cilia_core.background import Background
from cilia_core.errors import CiliaError
from cilia_core.pool import Pool
from cilia_core.rpc.calls import checkpoint


@given(st.lists(st.integers()), st.integers(1, 4))
def test_results_come_in_order(items, threads):
    pool = Pool(threads)
    assert pool.map(str, items) == list(map(str, items))
    pool.close()


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Pool(2).map(lambda number: 1 / number, [3, 2, 0, 1])


def test_a_busy_pool_neither_delays_the_caller_nor_keeps_its_frames():
    pool, release = Pool(1), threading.Event()
    pool.submit(release.wait)
    with Background() as background:
        assert background.begin(pool, lambda: 7)() == 7
        assert list(background.stream(pool, "ab")) == ["a", "b"]
    frames = [np.ones(3) for _ in range(4)]
    references = list(map(weakref.ref, frames))
    assert pool.map(len, frames) == [3] * 4
    del frames
    alive = [reference() is not None for reference in references]
    release.set()
    assert not any(alive)


def test_background_work_streams_and_has_ended_when_its_block_has():
    started, ended = threading.Event(), threading.Event()

    def endless():
        started.set()
        try:
            yield "first"
            while True:
                checkpoint()
        finally:
            ended.set()

    with Background() as background:
        items = background.stream(Pool(1), endless())
        started.wait()
        assert next(items) == "first"
        assert not ended.is_set()
    assert ended.is_set()


def test_a_closed_pool_says_so():
    (pool := Pool(1)).close()
    with pytest.raises(CiliaError, match="closing"):
        pool.map(str, [1, 2])
