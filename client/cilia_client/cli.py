"""cilia-client."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from cilia.v1.gateway_pb2 import AnalyzeOptions, Progress
from cilia_client import options
from cilia_core.cli.blocks import with_blocks
from cilia_core.cli.label_options import Labels, parse_labels
from cilia_core.cli.program import new_app, printable, reporting_errors, tracked
from cilia_core.cli.security_options import CallerTls
from cilia_core.cohort.labels import ask_for_meanings
from cilia_core.errors import InputError
from cilia_core.video import Video
from cilia_core.video.collecting import Ignored, find
from cilia_core.video.sources import VideoOptions
from cilia_reports.identity import Identity
from cilia_reports.json_form import to_json
from cilia_reports.rendering import WITH_PDF

app = new_app("Judge the motion of airway cilia in high-speed video.")


@app.command()
@with_blocks
def analyze(
    *,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="One patient's videos, or folders.")
    ],
    patient: Annotated[str, typer.Option(metavar="ID", help="An ID to put in the report.")] = "",
    pseudonymised: options.Pseudonymised = False,
    videos: options.OfVideos,
    roi: options.Rois = None,
    lab: options.OfSample,
    as_json: options.AsJson = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.json and report.html here.")
    ] = None,
    formats: options.Formats = None,
    record: options.OfRecord,
    backend: options.Backend,
    tls: CallerTls,
) -> None:
    """Give a verdict on one patient's videos."""
    if formats and not out:
        raise typer.BadParameter("it needs --out.", param_hint="--format")
    if roi and len(paths) > 1:
        raise typer.BadParameter("it needs a single video.", param_hint="--roi")
    chosen_formats, rois = options.parse_formats(formats), list(map(options.parse_roi, roi or []))
    if record.identity() != Identity() and not chosen_formats & WITH_PDF:
        raise typer.BadParameter(
            "a patient's details need pdf, dicom or fhir.", param_hint="--format"
        )
    with reporting_errors(), _progress_line() as show, backend.connect(tls) as client:
        report = client.analyze(
            paths,
            **(videos.given() | VideoOptions(rois=rois)),
            patient=patient,
            pseudonymised=pseudonymised,
            normal_range_hz=lab.normal_range,
            temperature_c=lab.temperature,
            sample=lab.sample,
            out=out,
            formats=chosen_formats,
            identity=record.identity(),
            on_progress=show,
        )
    if as_json:
        typer.echo(to_json(report))
    else:
        from cilia_reports.terminal import print_report

        print_report(report)


@app.command()
@with_blocks
def field(
    *,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...|SHEET", help="Videos or folders, or a sheet of wells."),
    ],
    videos: options.OfVideos,
    roi: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y,W,H", help="A box to measure as well; repeatable."),
    ] = None,
    as_json: options.AsJson = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a page, tables and maps here.")
    ] = None,
    backend: options.Backend,
    tls: CallerTls,
) -> None:
    """Measure what beats in the whole field, as of a culture from above. It gives no verdict."""
    from cilia_reports.field.folder import field_json
    from cilia_reports.field.terminal import field_text

    given = videos.given() | VideoOptions(rois=list(map(options.parse_roi, roi or [])))
    with reporting_errors(), _progress_line() as show, backend.connect(tls) as client:
        report = client.field(paths, **given, out=out, on_progress=show)
    typer.echo(field_json(report) if as_json else field_text(report))


@app.command()
@with_blocks
def batch(
    *,
    cohort: Annotated[
        Path, typer.Argument(metavar="COHORT", help="A folder of patient folders, or a sheet.")
    ],
    out: options.CohortOut,
    store: options.StorePlace = None,
    lab_name: options.LabName = "",
    patient_level: options.PatientLevel = None,
    pseudonymised: options.Pseudonymised = False,
    formats: options.Formats = None,
    videos: options.OfVideos,
    lab: options.OfSample,
    jobs: options.Jobs = None,
    backend: options.Backend,
    tls: CallerTls,
) -> None:
    """Analyse many patients. Run it again to finish what is left, or what has changed."""
    from cilia_client.batch import IGNORED, SUMMARY, Batch
    from cilia_client.queue import Queue, filing_in
    from cilia_core.cohort.reading import find_cohort

    chosen_formats = options.parse_formats(formats)
    with reporting_errors(), backend.connect(tls) as client:
        found = find_cohort(cohort, videos.given(), patient_level=patient_level, skip=out)
        for stray in found.ignored:
            _note_ignored(stray)
        shared = AnalyzeOptions(conditions=lab.conditions(), pseudonymised=pseudonymised)
        with (
            filing_in(store, client, "batch", apart_from=cohort) as filing,
            Queue(client, chosen_formats, shared, backend.jobs(jobs), filing, lab_name) as queue,
        ):
            outcomes = list(tracked(Batch(queue, out).run(found), len(found.patients), "Patients"))
    failed = [outcome for outcome in outcomes if outcome.error]
    for outcome in failed:
        typer.echo(printable(f"Error: patient {outcome.patient}: {outcome.error}"), err=True)
    reused = sum(outcome.reused for outcome in outcomes)
    typer.echo(
        f"{len(outcomes) - len(failed) - reused} analysed, {reused} already done, "
        f"{len(failed)} failed. See {printable(str(out / SUMMARY))}."
    )
    if strays := sum(len(outcome.ignored) for outcome in outcomes):
        typer.echo(f"{strays} of the patients' files were no videos. See {IGNORED} there.")
    raise typer.Exit(1 if failed else 0)


@app.command()
@with_blocks
def validate(
    *,
    cohort: Annotated[
        str,
        typer.Argument(metavar="COHORT", help="A sheet with labels, labelled folders, or a store."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a page, tables and evidence here.")
    ] = None,
    as_json: options.AsJson = False,
    labels: Labels = None,
    precision: Annotated[
        float,
        typer.Option(min=1, max=50, metavar="POINTS", help="The ± wanted of an interval, in %."),
    ] = 10,
    patient_level: options.PatientLevel = None,
    pseudonymised: options.Pseudonymised = False,
    videos: options.OfVideos,
    lab: options.OfSample,
    jobs: options.Jobs = None,
    backend: options.Backend,
    tls: CallerTls,
) -> None:
    """Hold the verdicts and frequencies against what the lab itself found."""
    from cilia_cases.cohort import is_store
    from cilia_cases.store import Store
    from cilia_client.queue import Queue
    from cilia_client.validation import LabelledCohort
    from cilia_core.cohort.reading import find_cohort
    from cilia_reports.validation.folder import PAGE, check_folder, write_folder
    from cilia_reports.validation.study import Study
    from cilia_reports.validation.tables import study_json
    from cilia_reports.validation.terminal import study_text

    meanings = parse_labels(labels)
    with reporting_errors(), ExitStack() as opened:
        if out:
            check_folder(out)
        if from_store := is_store(cohort):
            given = LabelledCohort.of_store(opened.enter_context(Store(cohort)))
        else:
            found = find_cohort(
                Path(cohort),
                videos.given(),
                meanings=meanings,
                patient_level=patient_level,
                skip=out,
            )
            given = LabelledCohort(found)
        for stray in given.cohort.ignored:
            _note_ignored(stray)
        given.check()
        # A store has checked its videos' IDs already.
        shared = AnalyzeOptions(
            conditions=lab.conditions(), pseudonymised=pseudonymised or from_store
        )
        client = opened.enter_context(backend.connect(tls))
        queue = Queue(client, options.parse_formats(None), shared, backend.jobs(jobs))
        patients = given.cohort.patients
        done = tracked(given.entries(opened.enter_context(queue), out), len(patients), "Patients")
        by_patient = {entry.patient: entry for entry in done}
        entries = [by_patient[patient.id] for patient in patients]
        today = date.today().isoformat()
        study = Study(entries, client.describe(), today, precision / 100, from_store)
        if out:
            write_folder(out, study)
    typer.echo(study_json(study) if as_json else study_text(study))
    if out and not as_json:
        typer.echo(f"See {printable(str(out / PAGE))}.")
    if study.unplaced:
        typer.echo(printable(ask_for_meanings(study.unplaced)), err=True)
    failed = [entry for entry in study.entries if entry.error]
    for entry in failed:
        typer.echo(printable(f"Error: patient {entry.patient}: {entry.error}"), err=True)
    raise typer.Exit(1 if failed else 0)


@app.command()
@with_blocks
def inspect(
    *,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Videos, or folders.")],
    videos: options.OfVideos,
    as_json: options.AsJson = False,
) -> None:
    """Say what files hold, without analysing them."""
    from cilia_core.video.readers import open_checked_video

    opened: list[tuple[str, Video]] = []
    with reporting_errors():
        found = find(paths, **videos.given())
        errors = list(found.problems)
        for source in found.sources:
            try:
                opened.append((source.name, open_checked_video(source)))
            except InputError as error:
                errors.append(error)
    if not as_json:
        for name, video in opened:
            _describe(name, video)
    elif opened:
        fields = "width", "height", "frames", "fps", "fps_source"
        facts = [{"name": name} | {f: getattr(video, f) for f in fields} for name, video in opened]
        typer.echo(json.dumps(facts if len(facts) + len(errors) > 1 else facts[0], indent=2))
    for stray in found.ignored:
        _note_ignored(stray)
    for failure in errors:
        typer.echo(f"Error: {printable(str(failure))}", err=True)
    raise typer.Exit(1 if errors else 0)


def _describe(name: str, video: Video) -> None:
    rate = f"{video.fps:.6g} fps ({video.fps_source})" if video.fps else "no capture rate"
    typer.echo(f"{printable(name)}: {video.width}×{video.height}, {video.frames} frames, {rate}")
    if len(video.regular) < video.frames:
        typer.echo(f"  Only frames {video.regular[0]} to {video.regular[-1]} are evenly timed.")


def _note_ignored(stray: Ignored) -> None:
    typer.echo(printable(f"Ignored: {stray.name} ({stray.reason})."), err=True)


@contextmanager
def _progress_line() -> Iterator[Callable[[Progress], None]]:
    """A status line that goes away again, shown only to a person at a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield lambda at: status.update(f"Video {at.video + 1} of {at.videos}: {at.stage}")
