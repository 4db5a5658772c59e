"""Analyses a labelled cohort, and sets each patient's Report beside what the lab found."""

from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from functools import partial
from pathlib import Path

from cilia_client.batch import Batch, folder_name
from cilia_client.queue import Outcome, Queue
from cilia_core.accuracy import SCORED
from cilia_core.cohort.labels import ask_for_meanings
from cilia_core.cohort.reading import Cohort, Patient
from cilia_core.errors import InputError
from cilia_reports.validation.study import Entry

EVIDENCE = "patients"
"""The folder, within a validation's own, that holds each patient's report."""


def check_labelled(path: Path, patients: Sequence[Patient]) -> None:
    """Refuse, before any analysis, a cohort in which nobody could be scored."""
    if any(patient.label in SCORED for patient in patients):
        return
    conclusions = [patient.reference.conclusion for patient in patients]
    if unplaced := [reading.written for reading in conclusions if reading.unplaced]:
        raise InputError(f"{path}: {ask_for_meanings(unplaced)}")
    raise InputError(
        f"{path}: no patient is labelled normal or abnormal. Give a sheet with a column named "
        "label, or sort the patients' folders into folders named normal and abnormal."
    )


def analyse_cohort(cohort: Cohort, queue: Queue, out: Path | None) -> Iterator[Entry]:
    """Yields each patient when done. With `out`, a report that still holds is not made again."""
    references = {patient.id: patient.reference for patient in cohort.patients}
    outcomes = Batch(queue, out / EVIDENCE).run(cohort) if out else _unwritten(cohort, queue)
    for done in outcomes:
        page = f"{EVIDENCE}/{folder_name(done.patient)}/report.html" if out and done.report else ""
        yield Entry(done.patient, references[done.patient], done.report, done.error, page)


def _unwritten(cohort: Cohort, queue: Queue) -> Iterator[Outcome]:
    futures = [queue.submit(p.id, partial(queue.judge, p)) for p in cohort.patients]
    return (future.result() for future in as_completed(futures))
