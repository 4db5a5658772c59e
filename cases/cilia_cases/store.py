"""A store of cases, which several processes and machines may share."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from cilia.v1.review_pb2 import CaseReport, Details
from cilia_cases.case import Actor, Case, Status
from cilia_cases.change import OPENED, Change
from cilia_cases.contents import details_columns
from cilia_cases.database import Database
from cilia_cases.errors import Conflict, Missing
from cilia_cases.loading import NO_SUCH_CASE, load_case, load_files
from cilia_cases.schema import cases, events, signed_reports, trash
from cilia_core.files import make_folder
from cilia_core.rpc.spool import Spool
from cilia_core.video.sources import Part, Source


@dataclass(frozen=True)
class Event:
    """A line of the audit trail."""

    time: datetime
    account: str
    name: str
    case_id: str
    action: str
    detail: str


@dataclass(frozen=True)
class SignedCase:
    report: CaseReport
    """The latest signed version."""
    sources: Sequence[Source]
    """Each video of that report, in its order, with its options and any chosen regions."""


class Store:
    def __init__(self, place: str | os.PathLike[str], *, create: bool = False) -> None:
        """`place` is a folder, for SQLite, or postgresql://USER@HOST/DATABASE?files=FOLDER."""
        self.database = Database(place, create=create)
        self.folder = self.database.folder
        self._videos = self.folder / "videos"
        self._spool: Spool | None = None
        self._spooling = threading.Lock()
        self._empty_trash()
        if (self.folder / "arriving").is_dir():
            self._own_spool()  # clears away what a killed process was receiving

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._spool:
            self._spool.close()
        self.database.close()

    def create(
        self, details: Details, actor: Actor, origin: str, *, origin_key: str = "", owner: str = ""
    ) -> str:
        """The ID of a new case, which names nobody."""
        case_id = secrets.token_hex(12)
        facts = {"origin": origin, "origin_key": origin_key, "owner": owner, "status": Status.NEW}
        with self.database.writing() as connection:
            row = (
                facts | details_columns(details) | {"id": case_id, "created_at": datetime.now(UTC)}
            )
            connection.execute(cases.insert().values(row))
            Change(connection, case_id, self._videos / case_id, actor).note("created the case")
        return case_id

    def case(self, case_id: str) -> Case:
        with self.database.reading() as connection:
            return load_case(connection, case_id, self._videos / case_id)

    def owner_of(self, case_id: str) -> str | None:
        """None if there is no such case."""
        with self.database.reading() as connection:
            owner: str | None = connection.scalar(
                sa.select(cases.c.owner).where(cases.c.id == case_id)
            )
        return owner

    def files(self, case_id: str, upload: str) -> list[Part]:
        with self.database.reading() as connection:
            return load_files(connection, case_id, self._videos / case_id, upload)

    def note_visit(self, case_id: str, actor: Actor) -> None:
        """Put into the audit trail that a person has looked at a case, at most once an hour."""
        theirs = events.c.case_id == case_id, events.c.account == actor.account
        recent = sa.exists().where(*theirs, events.c.time > datetime.now(UTC) - timedelta(hours=1))
        with self.database.reading() as connection:
            is_noted = connection.scalar(sa.select(recent))
        if not is_noted:
            with self.changing(case_id, actor) as change:
                change.note(OPENED)

    @contextmanager
    def changing(self, case_id: str, actor: Actor, revision: int | None = None) -> Iterator[Change]:
        """With the `revision` that an editor saw, it refuses a case that has changed since."""
        with self.database.writing() as connection:
            locking = sa.select(cases.c.revision).where(cases.c.id == case_id).with_for_update()
            if (current := connection.scalar(locking)) is None:
                raise Missing(NO_SUCH_CASE)
            if revision not in (None, current):
                raise Conflict(
                    "This case was changed elsewhere, so your change was not saved. "
                    "Look at it as it is now, and make yours again."
                )
            yield Change(connection, case_id, self._videos / case_id, actor)
        self._empty_trash()

    @contextmanager
    def incoming(self) -> Iterator[Path]:
        """A private folder on the store's disk, for files that are still arriving."""
        with self._own_spool().place() as folder:
            yield Path(folder)

    def delete(self, case_id: str, actor: Actor, revision: int | None = None) -> None:
        """All of it. The audit trail keeps who did what and when, and nothing of the patient."""
        with self.changing(case_id, actor, revision) as change:
            change.update(events, detail="")
            change.note("deleted the case")
            change.connection.execute(cases.delete().where(cases.c.id == case_id))
            change.connection.execute(trash.insert().values(path=case_id))

    def signed_pdf(self, case_id: str, version: int) -> bytes:
        which = signed_reports.c.case_id == case_id, signed_reports.c.version == version
        with self.database.reading() as connection:
            pdf: bytes | None = connection.scalar(sa.select(signed_reports.c.pdf).where(*which))
        if pdf is None:
            raise Missing("There is no such signed report.")
        return pdf

    def signed_cases(self) -> Iterator[SignedCase]:
        """Each case that has a signed report, from the oldest on."""
        signed = cases.c.id.in_(sa.select(signed_reports.c.case_id))
        with self.database.reading() as connection:
            ids = list(
                connection.scalars(sa.select(cases.c.id).where(signed).order_by(cases.c.created_at))
            )
        for case in map(self.case, ids):
            yield SignedCase(case.signed[-1].report, case.signed_sources(case.signed[-1]))

    def signed_versions(self, origin: str) -> dict[str, int]:
        """For each signed case that a command has filed, by its key there: the latest version."""
        latest = sa.select(cases.c.origin_key, sa.func.max(signed_reports.c.version))
        query = (
            latest.join(signed_reports).where(cases.c.origin == origin).group_by(cases.c.origin_key)
        )
        with self.database.reading() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def trail(self, case_id: str | None = None) -> list[Event]:
        """The audit trail of one case, or of the whole store, from the oldest event on."""
        query = sa.select(events).order_by(events.c.id)
        with self.database.reading() as connection:
            rows = connection.execute(
                query.where(events.c.case_id == case_id) if case_id else query
            )
            return [Event(r.time, r.account, r.name, r.case_id, r.action, r.detail) for r in rows]

    def _empty_trash(self) -> None:
        with self.database.reading() as connection:
            names = list(connection.scalars(sa.select(trash.c.path)))
        if not names:
            return
        with self.database.writing() as connection:
            for name in names:
                if (path := self._videos / name).is_dir():
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    path.unlink(missing_ok=True)
                if not path.exists():
                    connection.execute(trash.delete().where(trash.c.path == name))

    def _own_spool(self) -> Spool:
        with self._spooling:
            if self._spool is None:
                make_folder(self.folder / "arriving")
                self._spool = Spool(self.folder / "arriving")
            return self._spool
