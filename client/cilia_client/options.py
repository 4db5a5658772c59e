"""The options that the commands of cilia-client share."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from cilia_client.client import Client
from cilia_core.security import Security
from cilia_core.sources import Roi
from cilia_core.vocabulary import Device, Sample
from cilia_reports.folder import Format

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
Formats = Annotated[
    list[str] | None,
    typer.Option("--format", metavar="pdf,csv", help="What --out gets beside JSON and HTML."),
]


def connect(given: Mapping[str, Any]) -> Client:
    """The client that a command's options ask for."""
    if given["server"] is None:
        return Client(models=given["models"], device=given["device"])
    if given["models"] or given["device"]:
        raise typer.BadParameter("--models and --device do not go with it.", param_hint="--server")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    names = "tls_ca", "tls_cert", "tls_key", "token_file", "insecure"
    security = Security.configured(**{name: given[name] for name in names})
    return Client(given["server"], security=security, timeout_s=given["timeout"])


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
