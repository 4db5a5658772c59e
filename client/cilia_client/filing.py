"""Files what a batch, a watched folder or the DICOM node has analysed as a case in a store."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import Details
from cilia_cases import analysing, contents, reviewing
from cilia_cases.case import Actor, Case, Header, Status, Video
from cilia_cases.change import PASSIVE, Change
from cilia_cases.store import Store
from cilia_cases.worklist import Query, list_cases
from cilia_client.casework import current_report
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
        details = completed(given, sources)
        indices: dict[_Content, int] = {}
        for index, (video, source) in enumerate(zip(report.videos, sources, strict=True)):
            indices.setdefault((video.sha256, source.position or 0), index)
        case = self._case_for(key, details, set(indices))
        own = self._own_videos(case)
        # A video that a person has removed stays out.
        refused = {
            _content(case, v)
            for v in case.removed
            if v.removal and v.removal.by.name != self.actor.name
        }
        new = [content for content in indices if content not in own and content not in refused]
        gone = [video for content, video in own.items() if content not in indices]
        if case.status is Status.SIGNED and not (new or gone):
            return
        untouched = self.is_untouched(case)

        with self.store.incoming() as folder:
            originals = {digest: sources[indices[digest, position]] for digest, position in new}
            copies = {
                digest: _copied(source, digest, folder) for digest, source in originals.items()
            }
            headers = {content: contents.header_of(sources[indices[content]]) for content in new}
            with self.store.changing(case.id, self.actor) as change:
                self._reopen_and_remove(change, gone, "It is no longer among the patient's videos.")
                if untouched:
                    contents.set_details(change, details)
                numbers = {content: video.number for content, video in own.items()}
                for digest, parts in copies.items():
                    held = [content for content in new if content[0] == digest]
                    videos = {sources[indices[content]]: headers[content] for content in held}
                    numbers |= zip(held, self._add(change, parts, videos), strict=True)
                for content in indices.keys() & numbers.keys():
                    _keep(
                        change,
                        numbers[content],
                        sources[indices[content]],
                        analysis,
                        indices[content],
                    )
                contents.set_ignored(
                    change, self.origin, [Ignored(i.name, i.reason) for i in report.ignored]
                )
        with suppress(InputError):  # the case's page shows what a person must put right
            current_report(self.client, self.store, self.store.case(case.id))

    def withdraw(self, key: str, reason: str) -> None:
        """Take a patient's videos out of their case, whose verdict then no longer stands."""
        if (case := self.latest(key)) and (own := self._own_videos(case)):
            with self.store.changing(case.id, self.actor) as change:
                self._reopen_and_remove(change, [*own.values()], reason)
            with suppress(InputError):
                current_report(self.client, self.store, self.store.case(case.id))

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

    def _own_videos(self, case: Case) -> dict[_Content, Video]:
        """Not those that a person has added on the page."""
        return {_content(case, v): v for v in case.videos if v.upload.startswith(_FILED)}

    def _reopen_and_remove(self, change: Change, videos: Sequence[Video], reason: str) -> None:
        if change.get("status") == Status.SIGNED:
            reviewing.amend(change, "The patient's videos changed after the report was signed.")
        for video in videos:
            contents.remove_video(change, video.number, reason)

    def _add(
        self, change: Change, parts: Sequence[Part], videos: Mapping[Source, Header]
    ) -> list[int]:
        """`videos` are those that the files hold."""
        upload = f"{_FILED}{change.get('last_number')}"
        kept = tuple(Part(p.name, contents.add_file(change, upload, p.name, p.path)) for p in parts)
        headers = {replace(source, parts=kept): header for source, header in videos.items()}
        return contents.set_videos(change, upload, [*headers], [], headers)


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


def _keep(change: Change, number: int, source: Source, analysis: Analysis, index: int) -> None:
    """One video's share of a patient's analysis."""
    video = change.case().video(number)
    stored = video.given
    source = replace(source, name=stored.name, parts=stored.parts, rois=())
    contents.set_options(change, number, source, video.header)
    whole = analysis.report
    report = Report(
        format_version=whole.format_version,
        provenance=whole.provenance,
        videos=[whole.videos[index]],
    )
    report.videos[0].name = stored.name
    evidence = [picture for picture in analysis.evidence if picture.video == index]
    analysing.add_analysis(change, number, source, report, evidence)
