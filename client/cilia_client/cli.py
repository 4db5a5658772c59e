"""cilia-client."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cilia.v1.gateway_pb2 import Progress
from cilia_client import options
from cilia_client.client import TIMEOUT_S, conditions
from cilia_core.cli import security_options as tls
from cilia_core.cli.program import new_app, printable, reporting_errors, tracked
from cilia_core.video.sources import collect
from cilia_reports.folder import FOR_THE_RECORD
from cilia_reports.identity import Identity
from cilia_reports.json_form import to_json

app = new_app("Judge the motion of airway cilia in high-speed video.")


@app.command()
def analyze(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="One patient's videos, or folders.")
    ],
    patient: Annotated[str, typer.Option(metavar="ID", help="An ID to put in the report.")] = "",
    fps: options.Fps = None,
    pixel_size: options.PixelSize = None,
    roi: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,W,H", help="A region to analyse; repeatable.")
    ] = None,
    normal_range: options.NormalRange = None,
    temperature: options.Temperature = None,
    sample: options.SampleKind = None,
    server: options.Server = None,
    models: options.Models = None,
    device: options.DeviceChoice = None,
    as_json: options.AsJson = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.json and report.html here.")
    ] = None,
    formats: options.Formats = None,
    patient_name: options.PatientName = "",
    birth_date: options.BirthDate = None,
    sex: options.Sex = "",
    issuer: options.Issuer = "",
    accession: options.Accession = "",
    study_uid: options.StudyUid = "",
    timeout: options.Timeout = TIMEOUT_S,
    tls_ca: tls.Authority = None,
    tls_cert: tls.Cert = None,
    tls_key: tls.Key = None,
    token_file: tls.TokenFile = None,
    insecure: tls.Insecure = False,
) -> None:
    """Give a verdict on one patient's videos."""
    if formats and not out:
        raise typer.BadParameter("it needs --out.", param_hint="--format")
    if roi and len(paths) > 1:
        raise typer.BadParameter("it needs a single video.", param_hint="--roi")
    chosen_formats, rois = options.parse_formats(formats), list(map(options.parse_roi, roi or []))
    born = birth_date.date() if birth_date else None
    identity = Identity(patient_name, born, sex.upper(), issuer, accession, study_uid)
    if identity != Identity() and not chosen_formats & FOR_THE_RECORD:
        raise typer.BadParameter("a patient's details need dicom or fhir.", param_hint="--format")
    with (
        reporting_errors(),
        _progress_line() as show,
        options.connect(context.params) as client,
    ):
        report = client.analyze(
            paths,
            fps,
            patient=patient,
            pixel_size_um=pixel_size,
            normal_range_hz=normal_range,
            temperature_c=temperature,
            sample=sample,
            rois=rois,
            out=out,
            formats=chosen_formats,
            identity=identity,
            on_progress=show,
        )
    if as_json:
        typer.echo(to_json(report))
    else:
        from cilia_reports.terminal import print_report

        print_report(report)


@app.command()
def batch(
    context: typer.Context,
    cohort: Annotated[
        Path, typer.Argument(metavar="COHORT", help="A folder of patient folders, or a sheet.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each patient.")],
    fps: options.Fps = None,
    pixel_size: options.PixelSize = None,
    normal_range: options.NormalRange = None,
    temperature: options.Temperature = None,
    sample: options.SampleKind = None,
    server: options.Server = None,
    models: options.Models = None,
    device: options.DeviceChoice = None,
    formats: options.Formats = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = TIMEOUT_S,
    tls_ca: tls.Authority = None,
    tls_cert: tls.Cert = None,
    tls_key: tls.Key = None,
    token_file: tls.TokenFile = None,
    insecure: tls.Insecure = False,
) -> None:
    """Analyse many patients. Run it again to finish what is left, or what has changed."""
    from cilia_client.batch import SUMMARY, Batch
    from cilia_client.queue import Queue
    from cilia_core.cohort.reading import read_cohort

    chosen_formats = options.parse_formats(formats)
    with reporting_errors(), options.connect(context.params) as client:
        patients = read_cohort(cohort, fps=fps, pixel_size_um=pixel_size, skip=out)
        known = conditions(normal_range, temperature, sample)
        with Queue(client, chosen_formats, known, options.jobs(context.params)) as queue:
            outcomes = list(tracked(Batch(queue, out).run(patients), len(patients), "Patients"))
    failed = [outcome for outcome in outcomes if outcome.error]
    for outcome in failed:
        typer.echo(printable(f"Error: patient {outcome.patient}: {outcome.error}"), err=True)
    reused = sum(outcome.reused for outcome in outcomes)
    typer.echo(
        f"{len(outcomes) - len(failed) - reused} analysed, {reused} already done, "
        f"{len(failed)} failed. See {printable(str(out / SUMMARY))}."
    )
    raise typer.Exit(1 if failed else 0)


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A video, or a folder.")],
    as_json: options.AsJson = False,
) -> None:
    """Say what a file holds, without analysing it."""
    from cilia_core.video.readers import open_video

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
