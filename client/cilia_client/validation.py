"""Sets each patient's Report beside what the lab found: from a sheet, a folder or a store."""

from collections.abc import Iterator, Mapping
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from cilia.v1.review_pb2 import CaseReport
from cilia_cases.cohort import signed_patients
from cilia_cases.store import Store
from cilia_client.batch import Batch, folder_name
from cilia_client.queue import Outcome, Queue
from cilia_core.accuracy import SCORED
from cilia_core.cohort.labels import ask_for_meanings
from cilia_core.cohort.reading import Cohort, Patient
from cilia_core.errors import InputError
from cilia_reports.validation.folder import signed_name
from cilia_reports.validation.study import Entry

_EVIDENCE = "patients"
"""The folder, within a validation's own, that holds each patient's report."""


@dataclass(frozen=True)
class LabelledCohort:
    cohort: Cohort
    store: Store | None = None
    cases: Mapping[str, CaseReport] = field(default_factory=dict)
    """By patient, of a cohort from a store."""

    @classmethod
    def of_store(cls, store: Store) -> Self:
        signed = signed_patients(store)
        cohort = Cohort([one.patient for one in signed], [])
        return cls(cohort, store, {one.patient.id: one.case for one in signed})

    def check(self) -> None:
        """Refuse, before any analysis, a cohort in which nobody could be scored."""
        conclusions = [patient.reference.conclusion for patient in self.cohort.patients]
        if any(reading.label in SCORED for reading in conclusions):
            return
        if unplaced := [reading.written for reading in conclusions if reading.unplaced]:
            raise InputError(ask_for_meanings(unplaced))
        if self.store:
            raise InputError("No signed case concludes normal or abnormal. Sign some that do.")
        raise InputError(
            "No patient is labelled normal or abnormal. Give a sheet with a column named label, "
            "or sort the patients' folders into folders named normal and abnormal."
        )

    def entries(self, queue: Queue, out: Path | None) -> Iterator[Entry]:
        """Yields each patient when done. A Report in the store or in `out` is not made again."""
        _, bundle = queue.software
        waiting = {}
        for patient in self.cohort.patients:
            case = self.cases.get(patient.id)
            if case and case.machine.provenance.bundle.id == bundle:
                yield self._stored(patient, case, with_evidence=out is not None)
            else:
                waiting[patient.id] = patient
        if not waiting:
            return
        rest = replace(self.cohort, patients=list(waiting.values()))
        for done in Batch(queue, out / _EVIDENCE).run(rest) if out else _unwritten(rest, queue):
            entry = Entry(done.patient, waiting[done.patient].reference, done.report, done.error)
            page = f"{_EVIDENCE}/{folder_name(done.patient)}/report.html"
            yield replace(entry, evidence=page) if out and done.report else entry

    def _stored(self, patient: Patient, case: CaseReport, *, with_evidence: bool) -> Entry:
        """A signed report names its patient, so only that of a disagreement leaves the store."""
        entry = Entry(patient.id, patient.reference, case.machine)
        if self.store and with_evidence and entry.label in SCORED and entry.label != entry.verdict:
            pdf = self.store.signed_pdf(case.case_id, case.version)
            return replace(entry, evidence=signed_name(case.case_id), signed_pdf=pdf)
        return entry


def _unwritten(cohort: Cohort, queue: Queue) -> Iterator[Outcome]:
    futures = [queue.submit(p.id, partial(queue.judge, p)) for p in cohort.patients]
    return (future.result() for future in as_completed(futures))
