"""Who is asking, and whether they may. Every route but those that sign in depends on this."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import APIKeyCookie

from cilia_cases.accounts import session_digest
from cilia_cases.case import Actor, Case, Role, Status
from cilia_cases.change import Change
from cilia_cases.errors import Forbidden, Missing
from cilia_cases.loading import NO_SUCH_CASE
from cilia_cases.reviewing import is_blind
from cilia_web import schemas
from cilia_web.desk import Desk
from cilia_web.uploads import sort_loose_files
from cilia_web.views import case_view

COOKIE = "cilia-session"
BYTES: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
Cookie = Annotated[str | None, Depends(APIKeyCookie(name=COOKIE, auto_error=False))]


@dataclass(frozen=True)
class Caller:
    desk: Desk
    session: str
    actor: Actor
    role: Role

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise Forbidden(f"This needs the role {role}, and yours is {self.role}.")


@dataclass(frozen=True)
class Visit:
    """A caller at a case that they may see."""

    caller: Caller
    case_id: str

    @property
    def desk(self) -> Desk:
        return self.caller.desk

    def case(self) -> Case:
        case = self.desk.store.case(self.case_id)
        return sort_loose_files(self.desk.store, case) if case.ungrouped else case

    def is_blind(self, case: Case) -> bool:
        if case.status is not Status.SECOND_READ:
            return False
        with self.desk.store.database.reading() as connection:
            return is_blind(connection, case.id, self.caller.actor)

    def sighted(self) -> Case:
        """The case, for what would show or change the first reader's work."""
        if self.is_blind(case := self.case()):
            raise Forbidden("This case awaits a blind second read, and shows no result until then.")
        return case

    @contextmanager
    def changing(self, revision: int | None = None) -> Iterator[Change]:
        with self.desk.store.changing(self.case_id, self.caller.actor, revision) as change:
            yield change
        self.desk.analysts.wake()

    def view(self) -> schemas.Case:
        case = self.case()
        return case_view(self.desk, case, self.is_blind(case))


def find_caller(request: Request, cookie: str | None) -> Caller | None:
    desk: Desk = request.app.state.desk
    session = session_digest(cookie or "", request.app.state.token)
    user = desk.accounts.user_of(session) if cookie else None
    return Caller(desk, session, user.actor, user.role) if user else None


def _caller(request: Request, cookie: Cookie) -> Caller:
    if not (caller := find_caller(request, cookie)):
        raise HTTPException(401, "This session has ended. Sign in, or load the page again.")
    return caller


Calling = Annotated[Caller, Depends(_caller)]


def _as(role: Role) -> Any:
    def visit(case_id: str, caller: Calling) -> Visit:
        caller.require(role)
        owner = caller.desk.store.owner_of(case_id)
        if owner is None or (
            caller.desk.is_temporary and not hmac.compare_digest(owner, caller.session)
        ):
            raise Missing(NO_SUCH_CASE)
        caller.desk.touch(case_id)
        return Visit(caller, case_id)

    return Depends(visit)


AsViewer = Annotated[Visit, _as(Role.VIEWER)]
AsTechnician = Annotated[Visit, _as(Role.TECHNICIAN)]
AsReader = Annotated[Visit, _as(Role.READER)]
AsAdmin = Annotated[Visit, _as(Role.ADMIN)]
