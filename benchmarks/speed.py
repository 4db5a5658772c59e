"""Times one video through each way of calling Cilia, on an otherwise idle machine.

python benchmarks/speed.py VIDEO [--fps N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from cilia_client import Client

PROGRAMS = Path(sys.executable).parent
REPEATS = 7
VIDEOS_PER_PATIENT = 6


def median_s(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    once()
    return statistics.median(once() for _ in range(REPEATS))


def peak_mb(command: list[str]) -> float:
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.002)
    return peak / 1e6


@contextmanager
def server(role: str, *arguments: str) -> Iterator[tuple[str, psutil.Process]]:
    command = [str(PROGRAMS / "cilia-serve"), role, "--listen", "127.0.0.1:0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr
            yield json.loads(process.stderr.readline())["address"], psutil.Process(process.pid)
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--fps", type=float)
    given = parser.parse_args()
    command = [str(PROGRAMS / "cilia-client"), "analyze", given.video]
    command += ["--fps", str(given.fps)] if given.fps else []

    client = Client()
    seconds = {
        "Python API, models loaded": median_s(lambda: client.analyze(given.video, given.fps))
    }
    report = client.analyze(given.video, given.fps)
    with tempfile.TemporaryDirectory() as out:
        seconds["with the HTML report"] = median_s(
            lambda: client.analyze(given.video, given.fps, out=out)
        )
    seconds["cold command"] = median_s(lambda: subprocess.check_output(command))

    with ExitStack() as stack:
        segmenter, motion = (stack.enter_context(server(role)) for role in ("segmenter", "motion"))
        gateway = stack.enter_context(
            server("gateway", "--segmenter", segmenter[0], "--motion", motion[0])
        )
        processes = {"gateway": gateway[1], "segmenter": segmenter[1], "motion": motion[1]}
        remote = Client(gateway[0])
        before = {role: sum(process.cpu_times()[:2]) for role, process in processes.items()}
        seconds["through three services"] = median_s(lambda: remote.analyze(given.video, given.fps))
        for role, process in processes.items():
            core_s = (sum(process.cpu_times()[:2]) - before[role]) / (REPEATS + 1)
            print(
                f"{role:10}{core_s:5.2f} core-s a video, "
                f"{3600 / core_s / VIDEOS_PER_PATIENT:5.0f} patients an hour a core, "
                f"{process.memory_info().rss / 1e6:.0f} MB"
            )

    duration_s = report.videos[0].frames / report.videos[0].fps
    for name, taken_s in seconds.items():
        print(f"{name:28}{taken_s:5.2f} s, {taken_s / duration_s:4.2f}× the recording")
    print("Stages:", ", ".join(f"{name} {s:.2f} s" for name, s in sorted(report.timings_s.items())))
    print(f"Peak memory of the command: {peak_mb(command):.0f} MB")


if __name__ == "__main__":
    main()
