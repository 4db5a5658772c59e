"""A cohort's results: a folder for each patient, and tables of them all."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import as_completed
from functools import partial
from pathlib import Path

from cilia.v1.report_pb2 import Report
from cilia_client.queue import RECEIPT, Outcome, Queue, digests_of, known_places, places_of
from cilia_core.cohort.reading import Cohort, Patient
from cilia_core.errors import InputError
from cilia_core.files import claimed, write_atomically
from cilia_core.video.collecting import Ignored
from cilia_reports.folder import Occupied, ReportFolder
from cilia_reports.rendering import REPORT, Format
from cilia_reports.tables import patient_row, to_csv, to_tables

SUMMARY, IGNORED = "summary.csv", "ignored.csv"
_COLUMNS = [*patient_row(Report()), "folder", "error"]


class Batch:
    def __init__(self, queue: Queue, out: Path) -> None:
        if (out / REPORT).exists():
            raise InputError(f"{out} holds one patient's report. Choose another folder for --out.")
        self._queue, self._out = queue, out
        self._digests: dict[Path, tuple[int, set[str]]] = {}
        """For each stored report: when it was written, and the digests of its videos."""
        for name, header in self._tables([], []):
            if (out / name).exists() and not _is_ours((out / name).read_bytes(), header):
                raise Occupied(
                    f"{out / name} is not a table that Cilia wrote. Choose another --out."
                )

    def run(self, cohort: Cohort) -> Iterator[Outcome]:
        """Yields each patient's outcome as it comes, and then writes the cohort's tables."""
        _ = self._queue.software  # a gateway that is down fails once, and not for each patient
        with claimed(self._out):
            self._check_same_cohort(cohort.patients)
            futures = [
                self._queue.submit(p.id, partial(self._queue.analyze, p, self.folder(p.id)))
                for p in cohort.patients
            ]
            yield from (future.result() for future in as_completed(futures))
            outcomes = [future.result() for future in futures]
            reported = [outcome.report for outcome in outcomes if outcome.report]
            self.retire_moved(
                {video.sha256 for report in reported for video in report.videos},
                spared={
                    self.folder(outcome.patient) for outcome in outcomes if not outcome.refused
                },
            )
            self.summarise(outcomes, cohort.ignored)

    def folder(self, patient: str) -> Path:
        return self._out / folder_name(patient)

    def retire_moved(self, digests: set[str], spared: Collection[Path]) -> None:
        """Retire each report, outside `spared`, on a video that is now another patient's."""
        for folder in self._reported():
            if folder not in spared and not digests.isdisjoint(self._digests_in(folder)):
                self._queue.retire_moved(folder)

    def summarise(self, outcomes: Sequence[Outcome], ignored: Sequence[Ignored]) -> None:
        for name, table in self._tables(outcomes, ignored):
            if name != IGNORED or len(table.splitlines()) > 1:
                write_atomically(self._out / name, table)
            else:
                (self._out / name).unlink(missing_ok=True)

    def _check_same_cohort(self, patients: Sequence[Patient]) -> None:
        """A cohort is the one whose results are here if it has any of the same videos."""
        if not (folders := self._reported()):
            return
        sources = [source for patient in patients for source in patient.sources]
        if not set(places_of(sources)).isdisjoint(p for f in folders for p in known_places(f)):
            return
        stored = {digest for folder in folders for digest in self._digests_in(folder)}
        if any(digests_of([source]) & stored for source in sources):  # the videos were moved
            return
        if not sources and any(self.folder(patient.id) in folders for patient in patients):
            return  # each patient's own error says what is missing
        raise Occupied(
            f"{self._out} holds the results of other videos, so a report there is another "
            "patient's. Give each cohort its own --out."
        )

    def _reported(self) -> list[Path]:
        """The folders that hold a current report from a batch or a watched folder."""
        folders = (receipt.parent for receipt in self._out.glob(f"[!.]*/{RECEIPT}"))
        return [folder for folder in folders if (folder / REPORT).exists()]

    def _digests_in(self, folder: Path) -> set[str]:
        written = (folder / REPORT).stat().st_mtime_ns
        if folder not in self._digests or self._digests[folder][0] != written:
            report = ReportFolder(folder, set()).stored() or Report()
            self._digests[folder] = written, {video.sha256 for video in report.videos}
        return self._digests[folder][1]

    def _tables(
        self, outcomes: Sequence[Outcome], ignored: Sequence[Ignored]
    ) -> Iterator[tuple[str, bytes]]:
        reports = [outcome.report for outcome in outcomes if outcome.report]
        strays = [("", stray.name, stray.reason) for stray in ignored]
        strays += [(o.patient, i.name, i.reason) for o in outcomes for i in o.ignored]
        columns = "patient", "name", "reason"
        yield IGNORED, to_csv((dict(zip(columns, row, strict=True)) for row in strays), columns)
        rows = [
            {**patient_row(o.report), "folder": folder_name(o.patient)}
            if o.report
            else {"patient": o.patient, "error": o.error}
            for o in outcomes
        ]
        yield SUMMARY, to_csv(rows, _COLUMNS)
        if Format.CSV in self._queue.formats:
            yield from to_tables(reports)


def folder_name(patient: str) -> str:
    """The ID itself where every file system allows it; else its safe part and a digest."""
    reserved = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", patient, re.IGNORECASE)
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", patient) and not reserved:
        return patient
    readable = re.sub(r"[^A-Za-z0-9]+", "_", patient).strip("_")[:40] or "patient"
    return f"{readable}~{hashlib.sha256(patient.encode()).hexdigest()[:8]}"


def _is_ours(table: bytes, header: bytes) -> bool:
    """An earlier version's table has fewer columns. One with a column of its own is the user's."""
    found, known = table.partition(b"\r\n")[0].split(b","), header.rstrip().split(b",")
    return found[:3] == known[:3] and set(found) <= set(known)
