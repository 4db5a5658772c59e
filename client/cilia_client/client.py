"""One client for both modes: embedded in this process, or through a gateway."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Protocol, Self

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.gateway_pb2 import AnalyzeOptions, AnalyzeResponse, Progress
from cilia.v1.report_pb2 import Conditions, Provenance, Report
from cilia_core.errors import InputError, ServiceError
from cilia_core.rpc.security import Security
from cilia_core.video.sources import Roi, Source, collect
from cilia_core.vocabulary import Device
from cilia_reports.folder import FOR_THE_RECORD, Format, ReportFolder, check_installed
from cilia_reports.identity import Identity, find_record

TIMEOUT_S = 900.0
_MAX_ID_LENGTH = 400

StrPath = str | os.PathLike[str]
OnProgress = Callable[[Progress], None]


class Gateway(Protocol):
    def analyze(
        self, sources: Sequence[Source], options: AnalyzeOptions
    ) -> Generator[AnalyzeResponse]: ...

    def describe(self) -> Provenance: ...

    def close(self) -> None: ...


class Client:
    """Analyses patients' videos. Keep one: it holds the loaded models, or the connection.

    Without `server` (HOST:PORT) everything runs in this process, with the bundle `models` on
    `device`. With one, `security` defaults to the CILIA_* variables, and `timeout_s` bounds each
    analysis with its retries. Threads may share a client.
    """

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
        if server is None:
            from cilia_host.embedded import embedded_pipeline

            folder = None if models is None else Path(models)
            self._gateway = embedded_pipeline(folder, Device(device or Device.AUTO))
        elif models is None and device is None:
            from cilia_client.remote import RemoteGateway

            self._gateway = RemoteGateway(
                server.split(","), security or Security.configured(), timeout_s
            )
        else:
            raise ValueError("A server chooses its own models and device.")

    def analyze(
        self,
        paths: StrPath | Iterable[StrPath],
        fps: float | None = None,
        *,
        patient: str = "",
        pixel_size_um: float | None = None,
        normal_range_hz: tuple[float, float] | None = None,
        temperature_c: float | None = None,
        sample: str | None = None,
        rois: Sequence[Roi] = (),
        out: StrPath | None = None,
        formats: Collection[str] = (Format.HTML,),
        identity: Identity | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> Report:
        """The Report on one patient's videos. Raises a CiliaError that says what went wrong.

        `rois` are (x, y, width, height). With `out`, that folder gets report.json and `formats`.
        `identity` goes into the formats "dicom" and "fhir".
        """
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        sources = collect(paths, fps=fps, pixel_size_um=pixel_size_um, rois=rois)
        known = conditions(normal_range_hz, temperature_c, sample)
        folder = None if out is None else ReportFolder(Path(out), set(map(Format, formats)))
        options = AnalyzeOptions(patient=_checked(patient), conditions=known)
        return self.run(sources, options, folder, on_progress, identity=identity)

    def run(
        self,
        sources: Sequence[Source],
        options: AnalyzeOptions,
        folder: ReportFolder | None = None,
        on_progress: OnProgress = lambda _: None,
        *,
        identity: Identity | None = None,
        amend: Callable[[Report, Sequence[Evidence]], None] = lambda *_: None,
    ) -> Report:
        """As `analyze`, for videos that each have their own frame rate or pixel size.

        `amend` sees the results before they are written, and may add to the Report.
        """
        record = None
        if folder:
            check_installed(folder.formats)
            if folder.formats & FOR_THE_RECORD:
                record = find_record(options.patient, identity or Identity(), sources)
                options.patient = record.patient
            folder.check(options.patient)
            options.evidence = folder.needs_evidence
        report, evidence = None, []
        with closing(self._gateway.analyze(sources, options)) as events:
            for event in events:
                if event.HasField("report"):
                    report = event.report
                elif event.HasField("evidence"):
                    evidence.append(event.evidence)
                elif event.HasField("progress"):
                    on_progress(event.progress)
        if report is None:
            raise ServiceError("The gateway ended the analysis without a Report. See its log.")
        amend(report, evidence)
        if folder:
            folder.write(report, evidence, record)
        return report

    def describe(self) -> Provenance:
        """The version, bundle and device that would produce a Report now."""
        return self._gateway.describe()

    def close(self) -> None:
        self._gateway.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def conditions(
    normal_range_hz: tuple[float, float] | None, temperature_c: float | None, sample: str | None
) -> Conditions:
    low_hz, high_hz = normal_range_hz or (None, None)
    return Conditions(
        normal_min_hz=low_hz,
        normal_max_hz=high_hz,
        temperature_c=temperature_c,
        sample=sample or "",
    )


def _checked(patient: str) -> str:
    if len(patient) > _MAX_ID_LENGTH or patient != patient.encode(errors="replace").decode():
        raise InputError(f"A patient ID must be UTF-8 text of {_MAX_ID_LENGTH} characters at most.")
    return patient
