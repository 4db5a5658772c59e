"""One transaction on one case, which nobody else can change meanwhile."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from cilia_cases.case import Actor, Case, Status
from cilia_cases.errors import Conflict
from cilia_cases.loading import load_case
from cilia_cases.schema import cases, events

ANALYSED, OPENED = "analysed a video", "opened the case"
DOWNLOADED, EXPORTED = "downloaded", "exported"
PASSIVE = ANALYSED, OPENED, DOWNLOADED, EXPORTED
"""The actions in the audit trail by which no person changes a case."""


@dataclass(frozen=True)
class Change:
    """`Store.changing` gives one. The modules contents, analysing and reviewing act on it."""

    connection: sa.Connection
    case_id: str
    folder: Path
    """Of the case's files."""
    actor: Actor

    def case(self) -> Case:
        """With what this transaction has done so far."""
        return load_case(self.connection, self.case_id, self.folder)

    def get(self, column: str) -> Any:
        return self.connection.scalar(sa.select(cases.c[column]).where(cases.c.id == self.case_id))

    def set(self, **values: object) -> None:
        self.connection.execute(cases.update().where(cases.c.id == self.case_id).values(values))

    def revise(self, **values: object) -> None:
        """As `set`, for a change that another editor must not overwrite unseen."""
        self.set(revision=cases.c.revision + 1, **values)

    def insert(self, table: sa.Table, **values: object) -> None:
        self.connection.execute(table.insert().values(case_id=self.case_id, **values))

    def rows(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> list[Any]:
        query = table.select().where(table.c.case_id == self.case_id, *conditions)
        return list(self.connection.execute(query.order_by(*table.primary_key)))

    def update(
        self, table: sa.Table, *conditions: sa.ColumnElement[bool], **values: object
    ) -> None:
        mine = table.c.case_id == self.case_id
        self.connection.execute(table.update().where(mine, *conditions).values(values))

    def delete(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> None:
        self.connection.execute(table.delete().where(table.c.case_id == self.case_id, *conditions))

    def note(self, action: str, detail: str = "") -> None:
        record(self.connection, self.actor, action, detail, self.case_id)

    def check_open(self) -> None:
        if self.get("status") == Status.SIGNED:
            raise Conflict("This report is signed, and cannot change. Begin an amendment.")


def record(
    connection: sa.Connection, actor: Actor, action: str, detail: str = "", case_id: str = ""
) -> None:
    """Add to the audit trail."""
    who = {"account": actor.account, "name": actor.name, "time": datetime.now(UTC)}
    connection.execute(events.insert().values(case_id=case_id, action=action, detail=detail, **who))
