"""Keeps what the machine finds, and shares the waiting work among the processes on one store."""

import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from google.protobuf import proto

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import CaseReport
from cilia_cases.case import AnalysisKey, Status, recipe
from cilia_cases.change import ANALYSED, Change
from cilia_cases.database import Database
from cilia_cases.schema import analyses, cases, videos
from cilia_core.video.sources import Source

CLAIM = timedelta(seconds=10)
"""A case is taken up again when its worker has given no sign of life for this long."""


def add_analysis(
    change: Change, number: int, source: Source, report: Report, evidence: Iterable[Evidence]
) -> None:
    """`report` has that one video. If it was analysed just so before, only the time is new."""
    key = AnalysisKey(number, recipe(source), report.provenance.bundle.id)
    if change.rows(analyses, *_matching(key)):
        change.update(analyses, *_matching(key), made_at=datetime.now(UTC))
        return
    pictures = io.BytesIO()
    for picture in evidence:
        proto.serialize_length_prefixed(picture, pictures)
    content = {"report": report.SerializeToString(), "evidence": pictures.getvalue()}
    change.insert(analyses, **key._asdict(), made_at=datetime.now(UTC), **content)
    change.note(ANALYSED, f"{source.name}, with bundle {key.bundle}")


def add_failure(change: Change, number: int, source: Source, reason: str) -> None:
    for row in change.rows(videos, videos.c.number == number):
        failures = row.failures | {recipe(source): reason}
        change.update(videos, videos.c.number == number, failures=failures)


def keep_draft(change: Change, basis: str, draft: CaseReport | None) -> None:
    """Remember the unsigned report, unless the case has changed since it was made."""
    case = change.case()
    if case.basis == basis and case.status is not Status.SIGNED:
        change.set(
            draft=draft and draft.SerializeToString(),
            draft_basis=basis,
            due=any(case.waiting()),
            verdict=draft.machine.verdict if draft and case.is_complete else "",
        )


def load_evidence(database: Database, case_id: str, keys: Sequence[AnalysisKey]) -> list[Evidence]:
    """The pictures of some analyses, whose videos are counted from 0 in that order."""
    found = []
    with database.reading() as connection:
        for index, key in enumerate(keys):
            query = sa.select(analyses.c.evidence).where(
                analyses.c.case_id == case_id, *_matching(key)
            )
            content = io.BytesIO(connection.scalar(query) or b"")
            while (picture := proto.parse_length_prefixed(Evidence, content)) is not None:
                picture.video = index
                found.append(picture)
    return found


def claim(database: Database) -> str | None:
    """The ID of a case that has work left, which no other worker will then be given."""
    now = datetime.now(UTC)
    free = cases.c.due, cases.c.claimed_until.is_(None) | (cases.c.claimed_until < now)
    with database.reading() as connection:
        case_id: str | None = connection.scalar(
            sa.select(cases.c.id).where(*free).order_by(cases.c.created_at).limit(1)
        )
    if case_id is None:
        return None
    with database.writing() as connection:
        taking = cases.update().where(cases.c.id == case_id, *free)
        taken = connection.execute(taking.values(claimed_until=now + CLAIM)).rowcount
    return case_id if taken else None


def renew(database: Database, case_id: str, stage: str) -> None:
    held = cases.update().where(cases.c.id == case_id, cases.c.claimed_until.is_not(None))
    with database.writing() as connection:
        connection.execute(held.values(claimed_until=datetime.now(UTC) + CLAIM, stage=stage))


def release(change: Change) -> None:
    case = change.case()
    is_current = case.draft_basis == case.basis and not any(case.waiting())
    change.set(claimed_until=None, stage="", due=not (is_current or case.status is Status.SIGNED))


def _matching(key: AnalysisKey) -> list[sa.ColumnElement[bool]]:
    return [analyses.c[name] == value for name, value in key._asdict().items()]
