"""Gives the queue each patient whose files have stopped changing, and retries what fails."""

import math
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from cilia_client.queue import Outcome, Queue
from cilia_core.errors import InputError, ServiceError
from cilia_core.files import make_folder, write_atomically
from cilia_core.rpc import telemetry

REASON = "error.txt"
_POLL_S = 0.25
_FIRST_PAUSE_S, _MAX_PAUSE_S = 1, 60
_MAX_PAUSE_AFTER_REFUSAL_S = 3600
"""A refusal can pass with no change to the input: a lock is released, or a folder is moved away."""
_LOOKING_SHARE = 0.1
"""Looking for changes takes at most this share of the time, however many files there are."""


class Inbox(Protocol):
    """Where patients arrive. Each has a key."""

    has_anonymous_keys: bool
    """Whether the keys name nobody, and so may be logged."""

    def keys(self) -> Iterable[str]: ...

    def state(self, key: str) -> object:
        """Changes whenever the patient's files do. None while there are none."""

    def process(self, key: str) -> Outcome:
        """Does only what is not yet done."""

    def folder(self, key: str) -> Path:
        """Where to leave the reason for a failure."""

    def forget(self, key: str) -> None:
        """Called when a patient has no files, or no longer has."""

    def tidy(self, outcomes: Mapping[str, Outcome]) -> None:
        """Called after each look, with the outcomes of patients whose files have not changed."""


@dataclass
class _Job:
    state: object = None
    due: float = math.inf
    pause_s: float = _FIRST_PAUSE_S
    running: Future[Outcome] | None = None
    outcome: Outcome | None = None


def follow(inbox: Inbox, queue: Queue, quiet_s: float, stop: threading.Event) -> None:
    jobs: dict[str, _Job] = {}
    pause_s, stalled = 0.0, False
    while not stop.wait(pause_s):
        started = time.monotonic()
        try:
            for key in {*inbox.keys(), *jobs}:
                job = jobs.setdefault(key, _Job())
                _advance(job, key, inbox, queue, quiet_s)
                if job.state is None and not job.running:
                    del jobs[key]
                    inbox.forget(key)
            inbox.tidy({key: job.outcome for key, job in sorted(jobs.items()) if job.outcome})
        except (OSError, ServiceError) as error:  # a share, a full disk or a database may come back
            if not stalled:
                telemetry.log("stalled", cause=getattr(error, "strerror", "The store is down."))
            stalled = True
        else:
            stalled = False
        pause_s = max(_POLL_S, (time.monotonic() - started) / _LOOKING_SHARE)


def _advance(job: _Job, key: str, inbox: Inbox, queue: Queue, quiet_s: float) -> None:
    if job.running and not job.running.done():
        return
    finished, job.running = job.running, None
    now = time.monotonic()
    if (state := inbox.state(key)) != job.state:
        job.state, job.due, job.pause_s, job.outcome = state, now + quiet_s, _FIRST_PAUSE_S, None
    elif finished:
        job.outcome = outcome = finished.result()
        longest_s = _MAX_PAUSE_AFTER_REFUSAL_S if outcome.refused else _MAX_PAUSE_S
        job.due = now + job.pause_s if outcome.error else math.inf
        job.pause_s = min(2 * job.pause_s, longest_s)
        if not outcome.reused:
            event = "refused" if outcome.refused else "failed" if outcome.error else "done"
            telemetry.log(event, **({"study": key} if inbox.has_anonymous_keys else {}))
        explain(inbox.folder(key), outcome.error)
    elif now >= job.due and state is not None:
        job.running = queue.submit(key, partial(_process, inbox, key, state))


def _process(inbox: Inbox, key: str, state: object) -> Outcome:
    if inbox.state(key) != state:
        raise InputError("Its files changed while it waited for its turn.")
    return inbox.process(key)


def explain(folder: Path, error: str) -> None:
    """Leave a reason in a folder, or with none remove the last one."""
    if error:
        make_folder(folder)
        write_atomically(folder / REASON, f"{error}\n".encode(errors="replace"))
    else:
        (folder / REASON).unlink(missing_ok=True)
