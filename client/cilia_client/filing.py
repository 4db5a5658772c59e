"""Files what a batch, a watched folder or the DICOM node has analysed as a case in a store."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import Details, Signature
from cilia_cases import analysing, contents, reviewing
from cilia_cases.case import Actor, Case, Header, Status, Video
from cilia_cases.change import PASSIVE, Change
from cilia_cases.store import Store
from cilia_cases.worklist import Query, list_cases
from cilia_client.casework import Outdated, current_report
from cilia_client.client import Client
from cilia_client.results import Analysis
from cilia_core.errors import InputError
from cilia_core.files import replacing
from cilia_core.video.collecting import Ignored
from cilia_core.video.sources import Part, Source
from cilia_reports.identity import completed

_FILED = "filed:"
"""Starts the name of each upload that a command makes."""
_Content = tuple[str, int]
"""A video's digest and stage position, which identify it whatever its name."""


@dataclass(frozen=True)
class _Arrived:
    """One video's share of a patient's analysis."""

    source: Source
    header: Header
    report: Report
    evidence: Sequence[Evidence]


@dataclass(frozen=True)
class Filing:
    """A `key` is the command's own name for one patient's videos. It finds their case again."""

    client: Client
    store: Store
    origin: str
    """The command."""
    keys_recur: bool = True
    """Whether a key may come again for another patient, as a folder named 1 does."""

    @property
    def actor(self) -> Actor:
        return Actor(f"Cilia {self.origin}")

    def latest(self, key: str) -> Case | None:
        found = list_cases(self.store.database, Query(origin_key=key, limit=1))
        return self.store.case(found[0].id) if found else None

    def file(
        self, key: str, sources: Sequence[Source], options: AnalyzeOptions, analysis: Analysis
    ) -> None:
        """The store gets its own copy of each video. Filing the same again changes nothing."""
        report = analysis.report
        given = Details(patient=report.patient, pseudonymised=options.pseudonymised)
        given.conditions.CopyFrom(report.conditions)
        details, arrived = completed(given, sources), _by_content(sources, analysis)
        case = self._case_for(key, details, set(arrived))
        known = {_content(case, v): v for v in (*case.removed, *case.videos) if _is_filed(v)}
        new = {content: arrived[content] for content in arrived if content not in known}
        gone = [v for content, v in known.items() if content not in arrived and not v.removal]
        # A video that a person has removed stays out.
        back = [v for content, v in known.items() if content in arrived and self._withdrew(v)]
        if case.status is Status.SIGNED and not (new or gone or back):
            return
        untouched = self.is_untouched(case)

        with self.store.incoming() as folder:
            originals = {digest: video.source for (digest, _), video in new.items()}
            copies = {digest: _copied(originals[digest], digest, folder) for digest in originals}
            with self.store.changing(case.id, self.actor) as change:
                _withdraw(change, gone, "It is no longer among the patient's videos.")
                for video in back:
                    contents.restore_video(change, video)
                for digest, parts in copies.items():
                    _add(change, parts, [new[content] for content in new if content[0] == digest])
                if untouched:  # what a person has corrected is never set back
                    contents.set_details(change, details)
                    for content, video in known.items():
                        if content in arrived:
                            _update(change, video, arrived[content])
                strays = [Ignored(stray.name, stray.reason) for stray in report.ignored]
                contents.set_ignored(change, _FILED, strays)
        self._conclude(case)

    def withdraw(self, key: str, reason: str) -> None:
        """Take a patient's videos out of their case, whose verdict then no longer stands."""
        if (case := self.latest(key)) and (own := list(filter(_is_filed, case.videos))):
            with self.store.changing(case.id, self.actor) as change:
                _withdraw(change, own, reason)
            self._conclude(case)

    def note_refusal(self, key: str, error: str) -> None:
        """Tell the case's readers, and its next report, that later files could not be analysed."""
        if case := self.latest(key):
            with self.store.changing(case.id, self.actor) as change:
                refused = Ignored("The latest set of files", error.rstrip("."))
                contents.set_ignored(change, _FILED, [refused])

    def is_untouched(self, case: Case) -> bool:
        """Whether no person has changed the case."""
        changes = (event for event in self.store.trail(case.id) if event.action not in PASSIVE)
        return all(event.name == self.actor.name and not event.account for event in changes)

    def _case_for(self, key: str, details: Details, arrived: set[_Content]) -> Case:
        for entry in list_cases(self.store.database, Query(origin_key=key)):
            case = self.store.case(entry.id)
            known = {_content(case, video) for video in (*case.videos, *case.removed)}
            if known & arrived or not (known and self.keys_recur):
                return case
        return self.store.case(self.store.create(details, self.actor, self.origin, origin_key=key))

    def _withdrew(self, video: Video) -> bool:
        by = video.removal.by if video.removal else Signature()
        return Actor(by.name, by.account) == self.actor

    def _conclude(self, case: Case) -> None:
        with suppress(InputError, Outdated):  # the case's page says what is wrong
            current_report(self.client, self.store, self.store.case(case.id))


def _by_content(sources: Sequence[Source], analysis: Analysis) -> dict[_Content, _Arrived]:
    """A copy of an earlier video is left out."""
    whole, arrived = analysis.report, {}
    for index, (video, source) in enumerate(zip(whole.videos, sources, strict=True)):
        if (content := (video.sha256, source.position or 0)) not in arrived:
            report = Report(format_version=whole.format_version, provenance=whole.provenance)
            report.videos.append(video)
            evidence = [picture for picture in analysis.evidence if picture.video == index]
            header = contents.header_of(source)
            arrived[content] = _Arrived(replace(source, rois=()), header, report, evidence)
    return arrived


def _is_filed(video: Video) -> bool:
    """Not one that a person has added on the page."""
    return video.upload.startswith(_FILED)


def _withdraw(change: Change, videos: Sequence[Video], reason: str) -> None:
    """It opens a signed case, even if there are no `videos`."""
    if change.get("status") == Status.SIGNED:
        reviewing.amend(change, "The patient's videos changed after the report was signed.")
    for video in videos:
        contents.withdraw_video(change, video.number, reason)


def _add(change: Change, parts: Sequence[Part], videos: Sequence[_Arrived]) -> None:
    """`videos` are those that the files hold."""
    upload = f"{_FILED}{change.get('last_number')}"
    kept = tuple(Part(p.name, contents.add_file(change, upload, p.name, p.path)) for p in parts)
    headers = {replace(video.source, parts=kept): video.header for video in videos}
    numbers = contents.set_videos(change, upload, [*headers], [], headers)
    for number, video in zip(numbers, videos, strict=True):
        _update(change, change.case().video(number), video)


def _update(change: Change, stored: Video, arrived: _Arrived) -> None:
    source = replace(arrived.source, name=stored.given.name, parts=stored.given.parts)
    arrived.report.videos[0].name = source.name
    contents.set_options(change, stored.number, source, arrived.header)
    analysing.add_analysis(change, stored.number, source, arrived.report, arrived.evidence)


def _content(case: Case, video: Video) -> _Content:
    digests = (a.report.videos[0].sha256 for a in case.analyses if a.key.video == video.number)
    return next(digests, ""), video.given.position or 0


def _copied(source: Source, digest: str, folder: Path) -> tuple[Part, ...]:
    parts = tuple(Part(p.name, folder / f"{digest}-{n}") for n, p in enumerate(source.parts))
    for original, copy in zip(source.parts, parts, strict=True):
        with original.path.open("rb") as content, replacing(copy.path) as file:
            shutil.copyfileobj(content, file)
    if replace(source, parts=parts).sha256() != digest:
        raise InputError(f"{source.name}: it changed after its analysis. Analyse it again.")
    return parts
