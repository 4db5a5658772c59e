"""From rows to a Case."""

from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from google.protobuf.message import Message

from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import CaseReport, Details, RemovedVideo, Review, SecondRead
from cilia_cases.case import Analysis, AnalysisKey, Case, Header, Signed, Status, Video
from cilia_cases.errors import Missing
from cilia_cases.schema import analyses, cases, files, reviews, signed_reports, videos
from cilia_core.video.collecting import Ignored
from cilia_core.video.sources import Part, Source

NO_SUCH_CASE = "This case has expired, or was deleted."
Kind = TypeVar("Kind", bound=Message)


def load_case(connection: sa.Connection, case_id: str, folder: Path) -> Case:
    """`folder` holds the case's files."""

    def rows(table: sa.Table, order: Any, without: str = "") -> list[Any]:
        columns = (column for column in table.c if column.name != without)
        query = sa.select(*columns).where(table.c.case_id == case_id).order_by(order)
        return list(connection.execute(query))

    if not (row := connection.execute(sa.select(cases).where(cases.c.id == case_id)).first()):
        raise Missing(NO_SUCH_CASE)
    every = [_video(found, folder) for found in rows(videos, videos.c.number)]
    step = connection.execute(
        sa.select(reviews)
        .where(reviews.c.case_id == case_id)
        .order_by(reviews.c.step.desc())
        .limit(1)
    ).first()
    staged = connection.execute(
        sa.select(files.c.upload, sa.func.min(files.c.name), sa.func.count())
        .where(files.c.case_id == case_id, files.c.staged)
        .group_by(files.c.upload)
    )
    return Case(
        id=row.id,
        owner=row.owner,
        created_at=row.created_at,
        revision=row.revision,
        details=Details.FromString(row.details),
        status=Status(row.status),
        videos=[video for video in every if not video.removal],
        removed=[video for video in every if video.removal],
        ignored=[Ignored(*stray) for strays in row.ignored.values() for stray in strays],
        unfinished={upload: (name, count) for upload, name, count in staged},
        ungrouped=row.ungrouped,
        analyses=[
            Analysis(
                AnalysisKey(a.video, a.recipe, a.bundle), a.made_at, Report.FromString(a.report)
            )
            for a in rows(analyses, analyses.c.made_at, without="evidence")
        ],
        stage=row.stage,
        review=Review.FromString(step.review) if step else Review(),
        step=step.step if step else 0,
        step_summary=step.summary if step else "",
        second_read=_parsed(SecondRead, row.second_read),
        amendment_reason=row.amendment_reason,
        signed=[
            Signed(
                CaseReport.FromString(s.report), [AnalysisKey(*k) for k in s.analyses], s.last_step
            )
            for s in rows(signed_reports, signed_reports.c.version, without="pdf")
        ],
        draft=_parsed(CaseReport, row.draft),
        draft_basis=row.draft_basis,
    )


def load_files(connection: sa.Connection, case_id: str, folder: Path, upload: str) -> list[Part]:
    query = files.select().where(files.c.case_id == case_id, files.c.upload == upload)
    return [
        Part(row.name, folder / str(row.number))
        for row in connection.execute(query.order_by(files.c.number))
    ]


def _video(row: Any, folder: Path) -> Video:
    parts = tuple(Part(name, folder / str(number)) for name, number in row.parts)
    return Video(
        row.number,
        row.upload,
        Source(row.name, parts, position=row.position, **row.options),
        Header(**row.header),
        row.wanted,
        row.failures,
        _parsed(RemovedVideo, row.removal),
    )


def _parsed(kind: type[Kind], content: bytes | None) -> Kind | None:
    return None if content is None else kind.FromString(content)
