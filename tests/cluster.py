"""Load and failure scenarios, which `make test` runs small and `make validate` at full size."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

from programs import serving

from cilia_client import Client


def untimed(report):
    report.ClearField("timings_s")
    return report


def analyses_while_replicas_die(video, analyses, clients):
    """The Reports, and how many replicas were killed and restarted meanwhile."""
    with ExitStack() as stack:
        workers = [stack.enter_context(serving(role)) for role in ["segmenter", "motion"] * 2]
        segmenters, motions = (",".join(w.address for w in workers[n::2]) for n in (0, 1))
        gateway = stack.enter_context(
            serving("gateway", "--segmenter", segmenters, "--motion", motions)
        )
        finished, kills = threading.Event(), []

        def havoc():
            for worker in cycle(workers):
                if finished.wait(0.5):
                    return
                worker.kill()
                worker.start()
                kills.append(worker)

        def analyze(_):
            with Client(gateway.address) as client:
                return untimed(client.analyze(video))

        pool = stack.enter_context(ThreadPoolExecutor(clients + 1))
        killer = pool.submit(havoc)
        try:
            reports = list(pool.map(analyze, range(analyses)))
        finally:
            finished.set()
            killer.result()
        return reports, len(kills)
