from threadpoolctl import threadpool_info, threadpool_limits

from cilia_core.blas import OneBlasThread


def threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


def test_the_limit_lasts_until_the_last_holder_is_done_and_no_longer():
    with threadpool_limits(2, "blas"):
        before, blas = threads(), OneBlasThread()
        first, second = blas.held(), blas.held()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == before != {1}
