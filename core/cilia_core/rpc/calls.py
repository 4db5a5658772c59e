"""The call that a piece of work serves: its ID, its deadline, and whether anyone still waits."""

import threading
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from cilia_core.errors import ServiceError

REQUEST_ID = "x-request-id"


@dataclass(frozen=True)
class Call:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    deadline: float = float("inf")
    """By `time.monotonic`."""
    ended: threading.Event = field(default_factory=threading.Event)
    on_end: Callable[[Callable[[], Any]], object] = lambda callback: None

    @property
    def remaining_s(self) -> float:
        return self.deadline - time.monotonic()

    def check(self) -> None:
        if self.ended.is_set() or self.remaining_s <= 0:
            raise Abandoned("The call was cancelled, or ran past its deadline.")


class Abandoned(ServiceError):
    """Stops work whose caller has gone."""


CURRENT: ContextVar[Call | None] = ContextVar("call", default=None)


def checkpoint() -> None:
    """Long loops call this. Outside a server it does nothing."""
    if call := CURRENT.get():
        call.check()
