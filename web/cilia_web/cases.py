"""All users' cases: whose they are, when they expire, and their turn to be analysed."""

import hmac
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cilia_client.client import Client
from cilia_core.errors import ServiceError
from cilia_core.rpc.spool import Spool
from cilia_reports.folder import Format, check_installed
from cilia_web import schemas
from cilia_web.case import Case, Missing

_MAX_CASES = 200


@dataclass(frozen=True)
class Limits:
    max_bytes: int
    """Of one case."""
    expire_s: float
    jobs: int


class Cases:
    def __init__(
        self, client: Client, formats: set[Format], spool: Path | None, limits: Limits
    ) -> None:
        check_installed(formats)
        self._client, self._formats, self.limits = client, formats, limits
        self._spool, self._pool = Spool(spool), ThreadPoolExecutor(limits.jobs)
        self._cases: dict[str, Case] = {}
        self._stopped = threading.Event()
        threading.Thread(target=self._expire, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for case in list(self._cases.values()):
            self.delete(case)
        self._pool.shutdown(cancel_futures=True)
        self._spool.close()

    def create(self, owner: str) -> Case:
        if len(self._cases) >= _MAX_CASES:
            raise ServiceError(f"This server holds {_MAX_CASES} patients already. Try again later.")
        case = Case(owner, self._spool.place(), self._formats)
        self._cases[case.id] = case
        return case

    def get(self, owner: str, case_id: str) -> Case:
        case = self._cases.get(case_id)
        if not (case and hmac.compare_digest(case.owner, owner)):
            raise Missing("These uploads have expired, or were deleted. Add the videos again.")
        case.used_at = time.monotonic()
        return case

    def analyze(self, case: Case, settings: schemas.Settings) -> None:
        self._pool.submit(case.analyze, self._client, case.prepare(settings))

    def delete(self, case: Case) -> None:
        self._cases.pop(case.id, None)
        case.close()

    def _expire(self) -> None:
        while not self._stopped.wait(min(10, self.limits.expire_s / 4)):
            for case in list(self._cases.values()):
                if not case.running and time.monotonic() - case.used_at > self.limits.expire_s:
                    self.delete(case)
