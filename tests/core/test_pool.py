import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cilia_core.pool import Pool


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
    pool.begin(release.wait)
    assert pool.begin(lambda: 7)() == 7
    frames = [np.ones(3) for _ in range(4)]
    references = list(map(weakref.ref, frames))
    assert pool.map(len, frames) == [3] * 4
    del frames
    alive = [reference() is not None for reference in references]
    release.set()
    assert not any(alive)
