"""One patient on the web page: uploads, settings and the latest results."""

import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.gateway_pb2 import AnalyzeOptions, Progress
from cilia.v1.report_pb2 import Region, Report
from cilia_client.arguments import conditions
from cilia_client.client import Client
from cilia_core.cohort.identity import open_patient
from cilia_core.errors import CiliaError, InputError
from cilia_core.limits import MAX_FILES
from cilia_core.rpc import telemetry
from cilia_core.video.collecting import Ignored
from cilia_core.video.sources import Part, Source
from cilia_reports.folder import Format, ReportFolder
from cilia_reports.pictures import by_video
from cilia_web import results, schemas, uploads


class Missing(CiliaError):
    """A case, video or result that does not exist, or that belongs to another user."""


class Conflict(CiliaError):
    """A request that the case's present state does not allow."""


class Case:
    """Files are stored by number, so no user's text ever becomes a path."""

    def __init__(self, owner: str, place: "TemporaryDirectory[str]", formats: set[Format]) -> None:
        self.id, self.owner, self.used_at = secrets.token_urlsafe(16), owner, time.monotonic()
        self.bytes_held = 0
        self._place, self._numbers = place, count(1)
        self._results = ReportFolder(Path(place.name, "results"), formats)
        self._lock, self._closed = threading.RLock(), False
        self._files: dict[str, Part] = {}
        self._sources: dict[int, Source] | None = None
        self._ignored: list[Ignored] = []
        self._position_ids: dict[tuple[int, int], int] = {}
        self._removed: set[int] = set()
        self._described: dict[Source, schemas.Video] = {}
        self._found: dict[int, list[Region]] = {}
        """Each video's automatic regions, against which a user's are recorded."""
        self._settings = schemas.Settings()
        self._progress: schemas.Progress | None = None
        self._result: schemas.Result | None = None
        self._videos: dict[int, schemas.VideoResult] = {}
        self._error = ""

    @property
    def running(self) -> bool:
        return self._progress is not None

    @contextmanager
    def receiving(self, name: str) -> Iterator[Path]:
        """Where to write a file. It joins the case only if that succeeds."""
        part = Part(name, Path(self._place.name, str(next(self._numbers))))
        try:
            self._check_new(name)
            yield part.path
            with self._lock:
                self._check_new(name)
                self._change()
                self._files[name] = part
        except BaseException:
            part.path.unlink(missing_ok=True)
            raise

    def remove(self, number: int) -> None:
        """A file with several stage positions is deleted with the last of them."""
        with self._lock:
            source = self.source(number)
            others = [other for other in self._all_sources().values() if other != source]
            self._change()
            self._removed.add(number)
            if any(other.parts == source.parts for other in others):
                return
            in_use = {part.path for other in others for part in other.parts}
            paths = {part.path for part in source.parts} - in_use
            self._files = {n: part for n, part in self._files.items() if part.path not in paths}
            for path in paths:
                self.bytes_held -= path.stat().st_size
                path.unlink()

    def source(self, number: int) -> Source:
        if not (source := self._all_sources().get(number)):
            raise Missing("There is no such video.")
        return source

    def result_file(self, name: str) -> Path:
        with self._lock:
            for path in self._results.path.glob("*") if self._result else ():
                if path.name == name:
                    return path
        raise Missing("There is no such result. Analyse first.")

    def view(self, expires_after_s: float) -> schemas.Case:
        with self._lock:
            self._described = {
                source: self._described.get(source) or uploads.describe(number, source)
                for number, source in self._all_sources().items()
            }
            ended: schemas.State = "done" if self._result else "failed" if self._error else "idle"
            return schemas.Case(
                id=self.id,
                state="running" if self.running else ended,
                videos=[
                    video.model_copy(update={"result": self._videos.get(video.id)})
                    for video in self._described.values()
                ],
                settings=self._settings,
                progress=self._progress,
                result=self._result,
                error=self._error,
                expires_after_s=expires_after_s,
            )

    def prepare(self, settings: schemas.Settings) -> dict[int, Source]:
        """Check the videos and settings, and mark the case as running until `analyze` ends."""
        with self._lock:
            sources = dict(self._all_sources())
            if not sources:
                raise InputError("There is no video to analyse. Add one.")
            for number, given in settings.videos.items():
                rois = tuple((r.x, r.y, r.width, r.height) for r in given.regions or ())
                sources[number] = replace(
                    self.source(number),
                    channel=given.channel,
                    fps=given.fps,
                    pixel_size_um=given.pixel_size_um,
                    rois=rois,
                )
            open_patient(list(sources.values()))
            self._change()
            self._settings = settings
            self._progress = schemas.Progress(video=0, videos=len(sources), stage="wait")
            return sources

    def analyze(self, client: Client, sources: dict[int, Source]) -> None:
        given = self._settings
        known = conditions(given.normal_range_hz, given.temperature_c, given.sample)
        videos: dict[int, schemas.VideoResult] = {}

        def amend(report: Report, evidence: Sequence[Evidence]) -> None:
            self._results.path.mkdir()
            for number, shown in zip(
                sources, by_video(report.videos, evidence).values(), strict=True
            ):
                chosen = given.videos.get(number, schemas.VideoSettings()).regions
                if chosen:
                    shown.video.region_edits.extend(
                        results.edits(self._found.get(number, []), chosen)
                    )
                else:
                    self._found[number] = list(shown.video.regions)
                videos[number] = results.video_result(shown, chosen)
                for name, layer in results.layers(shown):
                    (self._results.path / f"{name}-{number}.png").write_bytes(layer)

        result, error = None, ""
        try:
            options = AnalyzeOptions(
                patient=given.patient, conditions=known, pseudonymised=given.pseudonymised
            )
            report, _ = client.run(
                [*sources.values()],
                options,
                self._results,
                self._note,
                ignored=self._ignored,
                amend=amend,
            )
            result = results.result(report, self._results.files())
        except CiliaError as failure:
            error = str(failure)
        except Exception as failure:
            telemetry.log("failed", error=type(failure).__name__)
            error = f"The analysis failed with {type(failure).__name__}. Try again."
        with self._lock:
            self._result, self._videos, self._error = result, videos if result else {}, error
            self._progress, self.used_at = None, time.monotonic()
            if self._closed:
                self._place.cleanup()

    def close(self) -> None:
        """Deletes every file. An analysis stops at its next stage, and then does so."""
        with self._lock:
            self._closed = True
            if not self.running:
                self._place.cleanup()

    def _note(self, at: Progress) -> None:
        if self._closed:
            raise Missing("The case was deleted.")
        self._progress = schemas.Progress(video=at.video, videos=at.videos, stage=at.stage)

    def _all_sources(self) -> dict[int, Source]:
        with self._lock:
            if self._sources is None:
                found = uploads.find_videos(self._files.values())
                by_id = {self._id_of(source): source for source in found.sources}
                self._sources = {n: by_id[n] for n in sorted(by_id.keys() - self._removed)}
                self._ignored = found.ignored
            return self._sources

    def _id_of(self, source: Source) -> int:
        """The number of its first file. Each further stage position has a number of its own."""
        first = int(source.parts[0].path.name)
        if not source.position:
            return first
        if (first, source.position) not in self._position_ids:
            self._position_ids[first, source.position] = next(self._numbers)
        return self._position_ids[first, source.position]

    def _check_new(self, name: str) -> None:
        if name in self._files:
            raise Conflict(f"{name} is here already. Remove that one, or rename this.")
        if len(self._files) >= MAX_FILES:
            raise InputError(f"A patient can have {MAX_FILES} files at most.")

    def _change(self) -> None:
        """No result may outlive the videos and settings that gave it."""
        if self._closed:
            raise Missing("The case was deleted.")
        if self.running:
            raise Conflict("An analysis is running. Wait for it.")
        self._sources, self._result, self._videos, self._error = None, None, {}, ""
        shutil.rmtree(self._results.path, ignore_errors=True)
