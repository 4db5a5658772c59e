"""The options that the commands of cilia-client share."""

import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from cilia_client.client import Client
from cilia_core.cores import available_cores
from cilia_core.rpc.security import Security
from cilia_core.video.sources import Roi
from cilia_core.vocabulary import Device, Sample
from cilia_reports.folder import Format

_SERVER_JOBS = 8

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
Fps = Annotated[
    float | None, typer.Option(metavar="N", help="The capture rate, if a file lacks it.")
]
PixelSize = Annotated[
    float | None, typer.Option(metavar="MICRONS", help="A pixel's width in the specimen.")
]
NormalRange = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="LOW HIGH", help="The lab's normal beat frequencies, in Hz."),
]
Temperature = Annotated[float | None, typer.Option(metavar="CELSIUS", help="Of the sample.")]
SampleKind = Annotated[Sample | None, typer.Option(help="Whether the cells were cultured.")]
Server = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A gateway; by default, run here.")
]
Models = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A bundle other than the shipped.")
]
DeviceChoice = Annotated[
    Device | None, typer.Option(help="By default auto. With cuda, fail rather than fall back.")
]
Timeout = Annotated[
    float, typer.Option(min=1, max=3600, metavar="SECONDS", help="For a patient, with --server.")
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


def _of_the_record(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="For DICOM and FHIR", **more)


PatientName = Annotated[str, _of_the_record("FAMILY^GIVEN", "Where no video is DICOM.")]
BirthDate = Annotated[datetime | None, _of_the_record("YYYY-MM-DD", "", formats=["%Y-%m-%d"])]
Sex = Annotated[str, _of_the_record("M|F|O", "")]
Issuer = Annotated[str, _of_the_record("NAME|URI", "Who issued the patient's ID.")]
Accession = Annotated[str, _of_the_record("NUMBER", "Of the order.")]
StudyUid = Annotated[str, _of_the_record("UID", "A study to join; by default a new one.")]


def connect(given: Mapping[str, Any]) -> Client:
    """The client that a command's options ask for."""
    if given["server"] is None:
        return Client(models=given["models"], device=given["device"])
    if given["models"] or given["device"]:
        raise typer.BadParameter("--models and --device do not go with it.", param_hint="--server")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    return Client(given["server"], security=security(given), timeout_s=given["timeout"])


def security(given: Mapping[str, Any]) -> Security:
    names = "tls_ca", "tls_cert", "tls_key", "tls_client_ca", "token_file", "insecure"
    return Security.configured(**{name: given[name] for name in names if name in given})


def jobs(given: Mapping[str, Any]) -> int:
    return int(given["jobs"] or (_SERVER_JOBS if given["server"] else available_cores()))


def parse_formats(given: list[str] | None) -> set[Format]:
    try:
        return {
            Format.HTML,
            *(Format(f.strip().lower()) for g in given or [] for f in g.split(",")),
        }
    except ValueError:
        raise typer.BadParameter(
            f"choose from {', '.join(Format)}.", param_hint="--format"
        ) from None


def parse_roi(text: str) -> Roi:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise typer.BadParameter(
            "give it as X,Y,W,H in whole pixels.", param_hint="--roi"
        ) from None
    return x, y, width, height
