"""Cases in brief, the newest first."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cilia.v1.review_pb2 import Details
from cilia_cases.case import Actor, Status
from cilia_cases.contents import details_columns, folded
from cilia_cases.database import Database
from cilia_cases.reviewing import is_blind
from cilia_cases.schema import cases


@dataclass(frozen=True)
class Entry:
    id: str
    origin: str
    created_at: datetime
    details: Details
    status: Status
    verdict: str
    """The machine's. Empty until every video is analysed."""
    conclusion: str
    """The reader's."""


@dataclass(frozen=True)
class Query:
    search: str = ""
    """Words that must each occur in the ID, name, birth date, accession or specimen."""
    status: Status | None = None
    same_patient_as: Details | None = None
    owner: str | None = None
    origin_key: str | None = None
    limit: int | None = None
    offset: int = 0


def list_cases(database: Database, query: Query, reader: Actor | None = None) -> list[Entry]:
    """With a `reader`, a case that awaits their second read shows no verdict."""
    equal: dict[str, object] = {
        name: getattr(query, name) for name in ("status", "owner", "origin_key")
    }
    if query.same_patient_as is not None:
        columns = details_columns(query.same_patient_as)
        equal |= {name: columns[name] for name in ("patient", "issuer")}
    names = "id", "origin", "created_at", "details", "status", "verdict", "conclusion"
    select = (
        sa.select(*(cases.c[name] for name in names))
        .where(*(cases.c[name] == value for name, value in equal.items() if value is not None))
        .where(*(cases.c.search.contains(w, autoescape=True) for w in folded(query.search).split()))
        .order_by(cases.c.created_at.desc())
        .limit(query.limit)
        .offset(query.offset)
    )
    entries = []
    with database.reading() as connection:
        for row in connection.execute(select).all():
            parsed: dict[str, Any] = {
                "details": Details.FromString(row.details),
                "status": Status(row.status),
            }
            entry = Entry(**(row._asdict() | parsed))
            if reader and row.status == Status.SECOND_READ and is_blind(connection, row.id, reader):
                entry = replace(entry, verdict="", conclusion="")
            entries.append(entry)
    return entries
