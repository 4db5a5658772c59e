"""A case as it stood at one moment: one sample of one patient, with all that is known of it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import (
    CaseReport,
    ChosenRegion,
    Details,
    RemovedVideo,
    Review,
    SecondRead,
    Signature,
    VideoReview,
)
from cilia_cases.errors import Missing
from cilia_core.clock import timestamp
from cilia_core.video.collecting import Ignored
from cilia_core.video.sources import HEADER_FIELDS, Roi, Source
from cilia_core.vocabulary import FpsSource


class Status(StrEnum):
    NEW = "new"
    IN_REVIEW = "in review"
    SECOND_READ = "second read"
    SIGNED = "signed"


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    TECHNICIAN = "technician"
    READER = "reader"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


@dataclass(frozen=True)
class Actor:
    """Who does something: a person, or a command. A store without accounts knows no names."""

    name: str = ""
    account: str = ""

    def signature(self) -> Signature:
        return Signature(name=self.name, account=self.account, time=timestamp())


@dataclass(frozen=True)
class Header:
    """What a video's file says of itself."""

    problem: str = ""
    """Why it cannot be read."""
    width: int = 0
    height: int = 0
    frames: int = 0
    fps: float | None = None
    fps_source: str | None = None
    is_dicom: bool = False


class AnalysisKey(NamedTuple):
    video: int
    recipe: str
    bundle: str


@dataclass(frozen=True)
class Analysis:
    """What the machine found in one video. It is never changed."""

    key: AnalysisKey
    made_at: datetime
    report: Report
    """Of that video alone."""


@dataclass(frozen=True)
class Video:
    number: int
    upload: str
    given: Source
    """With the options that were given for this video itself."""
    header: Header
    wanted: bool
    """Whether its analysis was asked for."""
    failures: Mapping[str, str]
    """Why an analysis failed, by its recipe."""
    removal: RemovedVideo | None


@dataclass(frozen=True)
class Signed:
    report: CaseReport
    analyses: Sequence[AnalysisKey]
    """One for each video of the report."""
    last_step: int
    """Of the review. No step up to this one can be undone."""


@dataclass(frozen=True)
class Case:
    id: str
    owner: str
    created_at: datetime
    revision: int
    """Counts the changes to its details, review and status."""
    details: Details
    status: Status
    videos: Sequence[Video]
    removed: Sequence[Video]
    ignored: Sequence[Ignored]
    unfinished: Mapping[str, tuple[str, int]]
    """For each upload that was begun and not finished: a name in it, and its number of files."""
    ungrouped: bool
    """Whether files have come that were not yet sorted into videos."""
    analyses: Sequence[Analysis]
    """From the oldest on."""
    stage: str
    """Of the analysis at work."""
    review: Review
    """The keys of its `videos` are their numbers."""
    step: int
    step_summary: str
    second_read: SecondRead | None
    amendment_reason: str
    signed: Sequence[Signed]
    """From the first version on."""
    draft: CaseReport | None
    draft_basis: str

    def video(self, number: int) -> Video:
        for video in self.videos:
            if video.number == number:
                return video
        raise Missing("There is no such video. It may have been removed.")

    def review_of(self, video: Video) -> VideoReview:
        return self.review.videos.get(video.number, VideoReview())

    def source(self, video: Video, *, chosen: bool = False) -> Source:
        """What to analyse: with the machine's own regions, or with any that a reader has chosen."""
        shared_fps = None if video.header.fps else self.details.fps or None
        return replace(
            video.given,
            fps=video.given.fps or shared_fps,
            pixel_size_um=video.given.pixel_size_um or self.details.pixel_size_um or None,
            rois=_rois(self.review_of(video).regions) if chosen else (),
        )

    def signed_sources(self, signed: Signed) -> list[Source]:
        """The videos of a signed report, at the rate and with the regions that it shows."""
        every = {video.number: video for video in (*self.videos, *self.removed)}
        sources: list[Source] = []
        for key, result in zip(signed.analyses, signed.report.reviewed.videos, strict=True):
            chosen = signed.report.review.videos.get(len(sources), VideoReview()).regions
            sources.append(
                replace(
                    every[key.video].given,
                    fps=result.fps if result.fps_source == FpsSource.USER else None,
                    pixel_size_um=result.pixel_size_um or None,
                    rois=_rois(chosen),
                )
            )
        return sources

    def analysis(self, video: Video, *, chosen: bool = False) -> Analysis | None:
        wanted = video.number, recipe(self.source(video, chosen=chosen))
        return next((a for a in reversed(self.analyses) if a.key[:2] == wanted), None)

    def problem(self, video: Video) -> str:
        """Why it has no analysis, unless that is only a matter of time."""
        recipes = (recipe(self.source(video, chosen=chosen)) for chosen in (False, True))
        return video.header.problem or next(filter(None, map(video.failures.get, recipes)), "")

    def waiting(self) -> Iterator[tuple[Video, Source]]:
        """The analyses that were asked for and are still to be made."""
        for video in self.videos:
            if video.wanted and not self.problem(video):
                missing = [c for c in (False, True) if not self.analysis(video, chosen=c)]
                yield from ((video, self.source(video, chosen=c)) for c in missing[:1])

    @property
    def is_complete(self) -> bool:
        """Whether it has videos, and each has been analysed as it now stands."""
        found = [self.analysis(v, chosen=chosen) for v in self.videos for chosen in (False, True)]
        return bool(found) and all(found) and not self.ungrouped

    @property
    def has_current_draft(self) -> bool:
        return self.draft is not None and self.draft_basis == self.basis

    @property
    def can_undo(self) -> bool:
        return self.step > (self.signed[-1].last_step if self.signed else 0)

    @property
    def basis(self) -> str:
        """Differs whenever the case's report would."""
        found = [self.analysis(v, chosen=chosen) for v in self.videos for chosen in (False, True)]
        return _digest(
            self.revision,
            [analysis and analysis.key for analysis in found],
            [video.number for video in self.removed],
            [stray.name for stray in self.ignored],
        )


def recipe(source: Source) -> str:
    """Equal for two analyses of a stored video that must give the same result."""
    options = {name: getattr(source, name) for name in HEADER_FIELDS}
    stated = {
        name: value if isinstance(value, str) else float(value)
        for name, value in options.items()
        if value is not None
    }
    # A video's files never change, but more frames may join them.
    return _digest(len(source.parts), stated, source.rois)


def _rois(regions: Sequence[ChosenRegion]) -> list[Roi]:
    return [(r.box.x, r.box.y, r.box.width, r.box.height) for r in regions]


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]
