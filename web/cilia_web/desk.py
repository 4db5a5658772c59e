"""What every request works with: the store, the client, and the server's own settings."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from cilia.v1.review_pb2 import Details
from cilia_cases.accounts import Accounts
from cilia_cases.case import Actor
from cilia_cases.store import Store
from cilia_client.casework import MACHINE
from cilia_client.client import Client
from cilia_core.errors import CiliaError, ServiceError
from cilia_core.rpc.spool import Spool
from cilia_reports.folder import check_installed
from cilia_reports.rendering import Format
from cilia_web.analyst import Analysts
from cilia_web.layers import outline

_MAX_TEMPORARY_CASES = 200


@dataclass(frozen=True)
class Settings:
    formats: set[Format]
    max_bytes: int
    """Of one case."""
    expire_s: float | None
    """None for a store that lasts. In a temporary one, each case belongs to one session."""
    jobs: int
    lab: str = ""


class Desk:
    def __init__(
        self, client: Client, store: Store, analysts: Analysts, settings: Settings
    ) -> None:
        self.client, self.store, self.analysts, self.settings = client, store, analysts, settings
        self.accounts = Accounts(store.database)
        self.outline = lru_cache(4096)(partial(outline, store))
        self.is_temporary = settings.expire_s is not None
        self._used_at: dict[str, float] = {}

    def create(self, actor: Actor, session: str) -> str:
        if len(self._used_at) >= _MAX_TEMPORARY_CASES:
            raise ServiceError(
                f"This server holds {_MAX_TEMPORARY_CASES} cases already. Try again later."
            )
        case_id = self.store.create(
            Details(), actor, "web", owner=session if self.is_temporary else ""
        )
        self.touch(case_id)
        return case_id

    def touch(self, case_id: str) -> None:
        """Put off a temporary case's expiry."""
        if self.is_temporary:
            self._used_at[case_id] = time.monotonic()

    def delete(self, case_id: str, actor: Actor) -> None:
        self._used_at.pop(case_id, None)
        self.store.delete(case_id, actor)

    def expire(self, after_s: float, stop: threading.Event) -> None:
        while not stop.wait(min(10, after_s / 4)):
            for case_id, used_at in list(self._used_at.items()):
                if self.analysts.is_at(case_id):
                    self.touch(case_id)
                elif time.monotonic() - used_at > after_s:
                    with suppress(CiliaError):
                        self.delete(case_id, MACHINE)


@contextmanager
def opened_store(place: str | None, spool: Path | None) -> Iterator[Store]:
    """Without a `place`, a temporary one under `spool`."""
    with ExitStack() as stack:
        if place is None:
            temporary = Spool(spool)
            stack.callback(temporary.close)
            place = stack.enter_context(temporary.place())
        yield stack.enter_context(Store(place, create=True))


@contextmanager
def opened_desk(client: Client, store: Store, settings: Settings) -> Iterator[Desk]:
    check_installed(settings.formats)
    stop = threading.Event()
    with Analysts(client, store, settings.jobs) as analysts:
        desk = Desk(client, store, analysts, settings)
        if settings.expire_s is not None:
            threading.Thread(
                target=desk.expire, args=(settings.expire_s, stop), daemon=True
            ).start()
        try:
            yield desk
        finally:
            stop.set()
