"""cilia-client."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cilia.v1.gateway_pb2 import Progress
from cilia_client.client import Client
from cilia_core.commands import new_app, printable, reporting_errors
from cilia_core.sources import collect
from cilia_core.vocabulary import Device, Sample

app = new_app("Judge the motion of airway cilia in high-speed video.")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]


@app.command()
def analyze(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="One patient's videos, or folders.")
    ],
    patient: Annotated[str, typer.Option(metavar="ID", help="An ID to put in the report.")] = "",
    fps: Annotated[
        float | None, typer.Option(metavar="N", help="The capture rate, where a file lacks it.")
    ] = None,
    pixel_size: Annotated[
        float | None, typer.Option(metavar="MICRONS", help="A pixel's width in the specimen.")
    ] = None,
    normal_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The lab's normal beat frequencies, in Hz."),
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(metavar="CELSIUS", help="The sample's temperature.")
    ] = None,
    sample: Annotated[Sample | None, typer.Option(help="Whether the cells were cultured.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A gateway; by default, run here.")
    ] = None,
    models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A bundle other than the shipped one.")
    ] = None,
    device: Annotated[
        Device | None, typer.Option(help="By default auto. With cuda, fail rather than fall back.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on one patient's videos."""
    if server is not None and (models or device):
        raise typer.BadParameter("--models and --device do not go with it.", param_hint="--server")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    with (
        reporting_errors(),
        _progress_line() as show,
        Client(server, models=models, device=device) as client,
    ):
        report = client.analyze(
            paths,
            fps,
            patient=patient,
            pixel_size_um=pixel_size,
            normal_range_hz=normal_range,
            temperature_c=temperature,
            sample=sample,
            on_progress=show,
        )
    if as_json:
        from cilia_reports.json_form import to_json

        typer.echo(to_json(report))
    else:
        from cilia_reports.terminal import print_report

        print_report(report)


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A video, or a folder.")],
    as_json: AsJson = False,
) -> None:
    """Say what a file holds, without analysing it."""
    from cilia_core.readers import open_video

    with reporting_errors():
        videos = [(source.name, open_video(source)) for source in collect([path])]
    if as_json:
        fields = "width", "height", "frames", "fps", "fps_source"
        facts = [{"name": name} | {f: getattr(video, f) for f in fields} for name, video in videos]
        typer.echo(json.dumps(facts if len(facts) > 1 else facts[0], indent=2))
        return
    for name, video in videos:
        rate = f"{video.fps:.6g} fps ({video.fps_source})" if video.fps else "no capture rate"
        typer.echo(
            f"{printable(name)}: {video.width}×{video.height}, {video.frames} frames, {rate}"
        )
        if len(video.regular) < video.frames:
            typer.echo(f"  Only frames {video.regular[0]} to {video.regular[-1]} are evenly timed.")


@contextmanager
def _progress_line() -> Iterator[Callable[[Progress], None]]:
    """A status line that goes away again, shown only to a person at a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield lambda at: status.update(f"Video {at.video + 1} of {at.videos}: {at.stage}")
