import cv2
from threadpoolctl import threadpool_info, threadpool_limits

from cilia_core.workload import Workload


def threads():
    blas = {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}
    return blas, cv2.getNumThreads()


def test_libraries_are_limited_until_the_last_task_ends_and_no_longer():
    with threadpool_limits(2, "blas"):
        before, workload = threads(), Workload(cores=2)
        first, second = workload.task(), workload.task()
        first.__enter__()
        second.__enter__()
        assert workload.fills_the_cores
        first.__exit__(None, None, None)
        assert not workload.fills_the_cores
        assert threads() == ({1}, 1)
        second.__exit__(None, None, None)
        assert threads() == before != ({1}, 1)
