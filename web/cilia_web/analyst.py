"""Analyses each video once, as it arrives. What is left to do lies in the store, not here."""

import threading
from contextlib import suppress
from typing import Self

from cilia.v1.gateway_pb2 import AnalyzeOptions, Progress
from cilia_cases import analysing
from cilia_cases.case import Case, Status, Video
from cilia_cases.errors import Missing
from cilia_cases.store import Store
from cilia_client.casework import MACHINE, Outdated, current_report, outdated
from cilia_client.client import Client
from cilia_core.errors import CiliaError, InputError
from cilia_core.rpc import telemetry
from cilia_core.video.sources import Source

_LOOK_S = 1
"""How often to look for work that another process has left."""


class _Stopped(Exception):
    """The server is stopping. The next one to start takes the video up again."""


class Analysts:
    def __init__(self, client: Client, store: Store, count: int) -> None:
        self._client, self._store = client, store
        self._stop, self._news = threading.Event(), threading.Event()
        self._stages: dict[str, str] = {}
        """For each case in hand."""
        targets = *[self._work] * count, self._renew
        self._threads = [threading.Thread(target=target, daemon=True) for target in targets]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._news.set()
        for thread in self._threads:
            thread.join()

    def wake(self) -> None:
        self._news.set()

    def is_at(self, case_id: str) -> bool:
        return case_id in self._stages

    def _work(self) -> None:
        while not self._stop.is_set():
            self._news.clear()
            case_id = None
            try:
                if case_id := analysing.claim(self._store.database):
                    self._finish(case_id)
            except Missing:  # it was deleted meanwhile
                pass
            except Exception as error:  # the claim lapses, and the case is tried again
                telemetry.log("failed", error=type(error).__name__)
            if not (case_id or self._stop.is_set()):
                self._news.wait(_LOOK_S)

    def _finish(self, case_id: str) -> None:
        self._stages[case_id] = ""
        try:
            with suppress(_Stopped):
                while job := self._next_job(case := self._store.case(case_id)):
                    self._analyse(case_id, *job)
                with suppress(InputError):  # the case's page shows what a person must put right
                    self._conclude(case)
        finally:
            del self._stages[case_id]
        with self._store.changing(case_id, MACHINE) as change:
            analysing.release(change)

    def _next_job(self, case: Case) -> tuple[Video, Source] | None:
        if case.status is Status.SIGNED:
            return None
        if (job := next(case.waiting(), None)) or case.has_current_draft or not case.analyses:
            return job
        return next(outdated(case, self._client.describe().bundle.id), None)

    def _conclude(self, case: Case) -> None:
        try:
            current_report(self._client, self._store, case)
        except Outdated:  # a video could not be analysed again, and says why
            with self._store.changing(case.id, MACHINE) as change:
                analysing.keep_draft(change, case.basis, None)

    def _analyse(self, case_id: str, video: Video, source: Source) -> None:
        def note(at: Progress) -> None:
            if self._stop.is_set():
                raise _Stopped
            self._stages[case_id] = at.stage
            analysing.renew(self._store.database, case_id, at.stage)

        try:
            analysis = self._client.run([source], AnalyzeOptions(evidence=True), on_progress=note)
        except _Stopped:
            raise
        except Exception as error:
            reason = str(error)
            if not isinstance(error, CiliaError):
                telemetry.log("failed", error=type(error).__name__)
                reason = f"The analysis failed with {type(error).__name__}. Try again."
            with self._store.changing(case_id, MACHINE) as change:
                analysing.add_failure(change, video.number, source, reason)
        else:
            with self._store.changing(case_id, MACHINE) as change:
                analysing.add_analysis(change, video.number, source, *analysis)

    def _renew(self) -> None:
        while not self._stop.wait(analysing.CLAIM.total_seconds() / 4):
            for case_id, stage in list(self._stages.items()):
                with suppress(CiliaError):
                    analysing.renew(self._store.database, case_id, stage)
