"""One client for both modes: embedded in this process, or through a gateway."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, Literal, Protocol, Self, overload

from cilia.v1.experiment_pb2 import FieldReport
from cilia.v1.gateway_pb2 import (
    AnalyzeOptions,
    AnalyzeResponse,
    ConcludeRequest,
    MeasureFieldResponse,
    Progress,
)
from cilia.v1.report_pb2 import Provenance, Report
from cilia.v1.review_pb2 import CaseReport, Review
from cilia_client import arguments
from cilia_client.arguments import StrPath, Videos
from cilia_client.fields import FieldAnalysis, experiment_of, measure_experiment
from cilia_client.results import Analysis
from cilia_core.clock import timestamp
from cilia_core.cohort.identity import check_patient
from cilia_core.errors import CiliaError, InputError, ServiceError, explaining_os_errors
from cilia_core.rpc.security import Security
from cilia_core.video.collecting import Ignored
from cilia_core.video.readers import open_timed_video
from cilia_core.video.sources import Roi, Source, VideoOptions, unchanged
from cilia_core.vocabulary import Device
from cilia_reports.field.folder import MEMBERS, check_folder, write_folder
from cilia_reports.folder import ReportFolder, check_installed
from cilia_reports.identity import Identity, completed, details_of, find_record
from cilia_reports.rendering import FOR_THE_RECORD, WITH_PDF, Dossier, Format

TIMEOUT_S = 900.0

OnProgress = Callable[[Progress], None]


class Gateway(Protocol):
    def analyze(
        self, sources: Sequence[Source], options: AnalyzeOptions
    ) -> Generator[AnalyzeResponse]: ...

    def measure_fields(self, sources: Sequence[Source]) -> Iterable[MeasureFieldResponse]: ...

    def conclude(self, request: ConcludeRequest) -> Report: ...

    def describe(self) -> Provenance: ...

    def close(self) -> None: ...


class Client:
    """Analyses patients' videos. Keep one: it holds the loaded models, or the connection.

    Without `server` (HOST:PORT) everything runs in this process, with the bundle `models` on
    `device`. With one, `security` defaults to the CILIA_* variables, and `timeout_s` bounds each
    analysis with its retries. Threads may share a client. Every failure is a CiliaError.
    """

    @explaining_os_errors()
    def __init__(
        self,
        server: str | None = None,
        *,
        models: StrPath | None = None,
        device: str | None = None,
        security: Security | None = None,
        timeout_s: float = TIMEOUT_S,
    ) -> None:
        self._gateway: Gateway
        self._closed = False
        if server is None:
            from cilia_host.embedded import embedded_pipeline

            folder = None if models is None else arguments.path_of("models", models)
            chosen = arguments.choice_of("device", Device, device or Device.AUTO)
            self._gateway = embedded_pipeline(folder, chosen)
        elif models is not None or device is not None:
            raise InputError("A server chooses its own models and device. Leave those out.")
        elif not (isinstance(timeout_s, int | float) and timeout_s > 0):
            raise InputError(f"timeout_s must be a positive number, not {timeout_s!r}.")
        else:
            from cilia_client.remote import RemoteGateway

            addresses = str(server).split(",")
            self._gateway = RemoteGateway(addresses, security or Security.configured(), timeout_s)

    @overload
    def analyze(
        self, paths: Videos, fps: float | None = None, *, evidence: Literal[True], **options: Any
    ) -> Analysis: ...

    @overload
    def analyze(self, paths: Videos, fps: float | None = None, **options: Any) -> Report: ...

    def analyze(  # type: ignore[misc]
        self,
        paths: Videos,
        fps: float | None = None,
        *,
        patient: str = "",
        pseudonymised: bool = False,
        pixel_size_um: float | None = None,
        start_s: float | None = None,
        duration_s: float | None = None,
        channel: str | int | None = None,
        normal_range_hz: tuple[float, float] | None = None,
        temperature_c: float | None = None,
        sample: str | None = None,
        rois: Sequence[Roi] = (),
        out: StrPath | None = None,
        formats: str | Iterable[str] = Format.HTML,
        identity: Identity | None = None,
        evidence: bool = False,
        on_progress: OnProgress = lambda _: None,
    ) -> Report | Analysis:
        """The Report on one patient's videos; with `evidence`, an Analysis that has pictures too.

        `paths` are files, folders, or NumPy arrays of (frames, height, width), which need `fps`.
        `rois` are (x, y, width, height). With `out`, that folder gets report.json and `formats`.
        `channel` is a name, or a number from 1. A DICOM video of another ID than `patient` is
        refused, unless that is `pseudonymised`. `identity` goes into "pdf", "dicom" and "fhir".
        """
        given = VideoOptions(
            fps=fps,
            pixel_size_um=pixel_size_um,
            rois=rois,
            start_s=start_s,
            duration_s=duration_s,
            channel=None if channel is None else str(channel),
        )
        options = AnalyzeOptions(
            patient=arguments.patient_of(patient),
            conditions=arguments.conditions(normal_range_hz, temperature_c, sample),
            evidence=bool(evidence),
            pseudonymised=bool(pseudonymised),
        )
        chosen = arguments.formats_of(formats)
        folder = None if out is None else ReportFolder(arguments.path_of("out", out), chosen)
        found = arguments.videos_of(paths, given)
        analysis = self.run(
            found.sources, options, folder, on_progress, identity=identity, ignored=found.ignored
        )
        return analysis if evidence else analysis.report

    def run(
        self,
        sources: Sequence[Source],
        options: AnalyzeOptions,
        folder: ReportFolder | None = None,
        on_progress: OnProgress = lambda _: None,
        *,
        identity: Identity | None = None,
        ignored: Sequence[Ignored] = (),
    ) -> Analysis:
        """As `analyze`, for videos that each have their own frame rate or pixel size."""
        record, identity = None, identity or Identity()
        with self._working():
            with unchanged(sources):
                if folder:
                    check_installed(folder.formats)
                    if folder.formats & FOR_THE_RECORD:
                        record = find_record(options.patient, identity, sources)
                        options.patient = record.patient
                    folder.check(options.patient)
                    options.evidence |= folder.needs_evidence
                check_patient(sources, options)
                case = CaseReport(lab=identity.lab)
                if dated := bool(folder and folder.formats & WITH_PDF):
                    case.details.CopyFrom(completed(details_of(options, identity), sources))
                report, evidence = _gather(self._gateway.analyze(sources, options), on_progress)
            for stray in ignored:
                if not (folder and stray.path and folder.holds(stray.path)):
                    report.ignored.add(name=stray.name, reason=stray.reason)
            if folder:
                case.MergeFrom(CaseReport(machine=report, reviewed=report))
                case.analysed_at = timestamp() if dated else ""
                folder.write(Dossier(case, evidence, record))
        return Analysis(report, evidence)

    @overload
    def field(
        self, paths: Videos, fps: float | None = None, *, maps: Literal[True], **options: Any
    ) -> FieldAnalysis: ...

    @overload
    def field(self, paths: Videos, fps: float | None = None, **options: Any) -> FieldReport: ...

    def field(  # type: ignore[misc]
        self,
        paths: Videos,
        fps: float | None = None,
        *,
        pixel_size_um: float | None = None,
        start_s: float | None = None,
        duration_s: float | None = None,
        channel: str | int | None = None,
        rois: Sequence[Roi] = (),
        out: StrPath | None = None,
        maps: bool = False,
        on_progress: OnProgress = lambda _: None,
    ) -> FieldReport | FieldAnalysis:
        """What beats in the whole field of each video; with `maps`, a FieldAnalysis that has those.

        `paths` are as for `analyze`, or one sheet of an experiment. `rois` are boxes to measure as
        well, in every video. With `out`, that folder gets field.json, a page, tables and maps.
        """
        given = VideoOptions(
            fps=fps,
            pixel_size_um=pixel_size_um,
            start_s=start_s,
            duration_s=duration_s,
            channel=None if channel is None else str(channel),
        )
        folder = None if out is None else arguments.path_of("out", out)
        with self._working():
            experiment = experiment_of(paths, given, rois)
            if folder:
                check_folder(folder, [source.name for source in experiment.sources])
            for source in experiment.sources:
                open_timed_video(source)  # a bad file fails before any work is done
            analysis = measure_experiment(experiment, self._gateway.measure_fields, on_progress)
            for stray in experiment.ignored:
                if not (
                    stray.path and (stray.path == folder or MEMBERS.fullmatch(stray.path.name))
                ):
                    analysis.report.ignored.add(name=stray.name, reason=stray.reason)
            if folder:
                write_folder(folder, *analysis)
        return analysis if maps else analysis.report

    def conclude(
        self, report: Report, review: Review | None = None, copies: Sequence[int] = ()
    ) -> Report:
        """The vote on the videos of a Report, which may have been gathered from several.

        `review` has a reader's changes, and `copies` the videos that repeat an earlier one. Both
        count videos from 0. Nothing is analysed again.
        """
        request = ConcludeRequest(report=report, review=review, copies=copies)
        with self._working():
            return self._gateway.conclude(request)

    def describe(self) -> Provenance:
        """The version, bundle and device that would produce a Report now."""
        with self._working():
            return self._gateway.describe()

    def close(self) -> None:
        self._closed = True
        self._gateway.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _working(self) -> Iterator[None]:
        if self._closed:
            raise CiliaError("This client is closed. Make a new one.")
        with explaining_os_errors():
            yield


def _gather(events: Generator[AnalyzeResponse], on_progress: OnProgress) -> Analysis:
    report, evidence = None, []
    with closing(events):
        for event in events:
            if event.HasField("report"):
                report = event.report
            elif event.HasField("evidence"):
                evidence.append(event.evidence)
            elif event.HasField("progress"):
                on_progress(event.progress)
    if report is None:
        raise ServiceError("The gateway ended the analysis without a Report. See its log.")
    return Analysis(report, evidence)
