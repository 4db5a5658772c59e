"""A cohort's results: a folder for each patient, and tables of them all."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from functools import partial
from pathlib import Path

from cilia.v1.report_pb2 import Report
from cilia_client.queue import Outcome, Queue
from cilia_core.cohort.reading import Patient
from cilia_core.errors import InputError
from cilia_core.files import write_atomically
from cilia_reports.folder import REPORT, Format, Occupied
from cilia_reports.tables import patient_row, to_csv, to_tables

SUMMARY = "summary.csv"
_COLUMNS = [*patient_row(Report()), "folder", "error"]


class Batch:
    def __init__(self, queue: Queue, out: Path) -> None:
        if (out / REPORT).exists():
            raise InputError(f"{out} holds one patient's report. Choose another folder for --out.")
        self._queue, self._out = queue, out
        for name, header in self._tables([]):
            if (out / name).exists() and not (out / name).read_bytes().startswith(header):
                raise Occupied(
                    f"{out / name} is not a table that Cilia wrote. Choose another --out."
                )

    def run(self, patients: Sequence[Patient]) -> Iterator[Outcome]:
        """Yields each patient's outcome as it comes, and then writes the cohort's tables."""
        _ = self._queue.software  # a gateway that is down fails once, and not for each patient
        self._out.mkdir(parents=True, exist_ok=True)
        futures = [
            self._queue.submit(p.id, partial(self._queue.analyze, p, self._out / folder_name(p.id)))
            for p in patients
        ]
        yield from (future.result() for future in as_completed(futures))
        self.summarise([future.result() for future in futures])

    def summarise(self, outcomes: Sequence[Outcome]) -> None:
        for name, table in self._tables(outcomes):
            write_atomically(self._out / name, table)

    def _tables(self, outcomes: Sequence[Outcome]) -> Iterator[tuple[str, bytes]]:
        rows = [
            {**patient_row(o.report), "folder": folder_name(o.patient)}
            if o.report
            else {"patient": o.patient, "error": o.error}
            for o in outcomes
        ]
        yield SUMMARY, to_csv(rows, _COLUMNS)
        if Format.CSV in self._queue.formats:
            yield from to_tables([outcome.report for outcome in outcomes if outcome.report])


def folder_name(patient: str) -> str:
    """The ID itself where every file system allows it; else its safe part and a digest."""
    reserved = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", patient, re.IGNORECASE)
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", patient) and not reserved:
        return patient
    readable = re.sub(r"[^A-Za-z0-9]+", "_", patient).strip("_")[:40] or "patient"
    return f"{readable}~{hashlib.sha256(patient.encode()).hexdigest()[:8]}"
