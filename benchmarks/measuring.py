"""Clocks and memory gauges."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

_MAX_REPEATS, _ENOUGH_S = 7, 5


def median_s(work: Callable[[], object]) -> float:
    """Of up to seven runs, after one that warms up. What takes over five seconds is run once."""

    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    if (first := once()) > _ENOUGH_S:
        return first
    repeats = max(3, min(_MAX_REPEATS, int(_ENOUGH_S / first)))
    return statistics.median(once() for _ in range(repeats))


def client_command(*arguments: object) -> list[str]:
    return [str(Path(sys.executable).with_name("cilia-client")), *map(str, arguments)]


def run(command: list[str]) -> None:
    subprocess.run(command, check=True, capture_output=True)


def peak_mb(command: list[str]) -> float:
    """By looking every 2 ms, since a child's own count starts from its parent's."""
    import psutil

    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.002)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1e6
