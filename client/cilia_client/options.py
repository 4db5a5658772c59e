"""The options that commands share. A dataclass is a block of them; see `with_blocks`."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from cilia.v1.report_pb2 import Conditions
from cilia_client.arguments import conditions, formats_of
from cilia_client.client import TIMEOUT_S, Client
from cilia_core.cli.security_options import CallerTls
from cilia_core.cores import available_cores
from cilia_core.errors import InputError
from cilia_core.limits import MAX_CALL_S, MAX_DEPTH
from cilia_core.video.sources import Roi, VideoOptions
from cilia_core.vocabulary import Device, Sample
from cilia_reports.identity import Identity
from cilia_reports.rendering import Format

_SERVER_JOBS = 8

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
Rois = Annotated[
    list[str] | None, typer.Option(metavar="X,Y,W,H", help="A region to analyse; repeatable.")
]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Patients at a time: the cores, or 8 with --server.")
]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format", metavar="pdf,csv,fhir,dicom", help="What --out gets beside JSON and HTML."
    ),
]
StorePlace = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="DIR|URL", help="Keep the cases here, for review and sign-off."
    ),
]
LabName = Annotated[str, typer.Option(metavar="NAME", help="Heads each PDF.")]
CohortOut = Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each patient.")]
Pseudonymised = Annotated[
    bool, typer.Option("--pseudonymised", help="Allow an ID that differs from a DICOM video's own.")
]
PatientLevel = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MAX_DEPTH,
        metavar="N",
        help="How deep the patients' folders lie: 2 for DAY/PATIENT. All within one is theirs.",
    ),
]


@dataclass(frozen=True)
class OfVideos:
    """What the user says of the recordings."""

    fps: Annotated[
        float | None, typer.Option(metavar="N", help="The capture rate, if a file lacks it.")
    ] = None
    pixel_size: Annotated[
        float | None, typer.Option(metavar="MICRONS", help="A pixel's width in the specimen.")
    ] = None
    start: Annotated[
        float | None, typer.Option(metavar="S", help="Begin this many seconds into each video.")
    ] = None
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="Analyse this many seconds at most.")
    ] = None
    channel: Annotated[
        str | None, typer.Option(metavar="NAME|N", help="Of a file that has several, from 1.")
    ] = None

    def given(self) -> VideoOptions:
        """As keyword arguments of `Client.analyze` and `collect`."""
        return VideoOptions(
            fps=self.fps,
            pixel_size_um=self.pixel_size,
            start_s=self.start,
            duration_s=self.duration,
            channel=self.channel,
        )


@dataclass(frozen=True)
class OfSample:
    """What the lab says of the sample."""

    normal_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The lab's normal beat frequencies, in Hz."),
    ] = None
    temperature: Annotated[float | None, typer.Option(metavar="CELSIUS", help="Of the sample.")] = (
        None
    )
    sample: Annotated[Sample | None, typer.Option(help="Whether the cells were cultured.")] = None

    def conditions(self) -> Conditions:
        return conditions(self.normal_range, self.temperature, self.sample)


@dataclass(frozen=True)
class Backend:
    """Where the analysis runs."""

    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A gateway; by default, run here.")
    ] = None
    models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A bundle other than the shipped.")
    ] = None
    device: Annotated[
        Device | None,
        typer.Option(help="By default auto. With cuda or webgpu, fail rather than fall back."),
    ] = None
    timeout: Annotated[
        float,
        typer.Option(
            min=1, max=MAX_CALL_S, metavar="SECONDS", help="For a patient, with --server."
        ),
    ] = TIMEOUT_S

    def connect(self, tls: CallerTls) -> Client:
        if self.server is None:
            return Client(models=self.models, device=self.device)
        if self.models or self.device:
            message = "--models and --device do not go with it."
            raise typer.BadParameter(message, param_hint="--server")
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        return Client(self.server, security=tls.security(), timeout_s=self.timeout)

    def jobs(self, given: int | None) -> int:
        return given or (_SERVER_JOBS if self.server else available_cores())


def _of_the_record(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(
        metavar=metavar, help=text, rich_help_panel="For PDF, DICOM and FHIR", **more
    )


@dataclass(frozen=True)
class OfRecord:
    """Whose report it is, and which study it joins."""

    patient_name: Annotated[str, _of_the_record("FAMILY^GIVEN", "Where no video is DICOM.")] = ""
    birth_date: Annotated[
        datetime | None, _of_the_record("YYYY-MM-DD", "", formats=["%Y-%m-%d"])
    ] = None
    sex: Annotated[str, _of_the_record("M|F|O", "")] = ""
    issuer: Annotated[str, _of_the_record("NAME|URI", "Who issued the patient's ID.")] = ""
    accession: Annotated[str, _of_the_record("NUMBER", "Of the order.")] = ""
    study_uid: Annotated[str, _of_the_record("UID", "A study to join; by default a new one.")] = ""
    specimen: Annotated[str, _of_the_record("ID", "The lab's ID of the sample.")] = ""
    collected: Annotated[
        datetime | None, _of_the_record("YYYY-MM-DD", "When it was taken.", formats=["%Y-%m-%d"])
    ] = None
    lab_name: Annotated[str, _of_the_record("NAME", "Heads the report.")] = ""

    def identity(self) -> Identity:
        born, collected = (day.date() if day else None for day in (self.birth_date, self.collected))
        order = self.issuer, self.accession, self.study_uid, self.specimen
        return Identity(self.patient_name, born, self.sex.upper(), *order, collected, self.lab_name)


def parse_formats(given: list[str] | None) -> set[Format]:
    try:
        return {Format.HTML, *formats_of(given or [])}
    except InputError:
        message = f"choose from {', '.join(Format)}."
        raise typer.BadParameter(message, param_hint="--format") from None


def parse_roi(text: str) -> Roi:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        message = "give it as X,Y,W,H in whole pixels."
        raise typer.BadParameter(message, param_hint="--roi") from None
    return x, y, width, height
