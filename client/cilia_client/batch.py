"""Analyses a cohort, patient by patient, and picks up where an earlier run stopped."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Conditions, Report
from cilia_client.client import Client
from cilia_core.cohorts import Patient
from cilia_core.errors import CiliaError, InputError
from cilia_core.files import write_atomically
from cilia_reports.folder import Format, Occupied, ReportFolder
from cilia_reports.tables import patient_row, to_csv, to_tables

SUMMARY = "summary.csv"
_COLUMNS = [*patient_row(Report()), "folder", "error"]
_RECEIPT = ".finished"
"""Written last into a patient's folder: a digest of its inputs and outputs, and of each path."""


@dataclass(frozen=True)
class Outcome:
    patient: str
    report: Report | None = None
    error: str = ""
    reused: bool = False


class Batch:
    def __init__(
        self, client: Client, out: Path, formats: set[Format], conditions: Conditions
    ) -> None:
        if (out / "report.json").exists():
            raise InputError(f"{out} holds one patient's report. Choose another folder for --out.")
        tables = dict(to_tables([])) if Format.CSV in formats else {}
        for name, header in (tables | {SUMMARY: to_csv([], _COLUMNS)}).items():
            if (out / name).exists() and not (out / name).read_bytes().startswith(header):
                raise Occupied(
                    f"{out / name} is not a table that Cilia wrote. Choose another --out."
                )
        self._client, self._out, self._formats, self._conditions = client, out, formats, conditions
        made = client.describe()
        self._software = made.version, made.bundle.id

    def run(self, patients: Sequence[Patient], jobs: int) -> Iterator[Outcome]:
        """Yields each patient's outcome as it comes, and then writes the cohort's tables."""
        self._out.mkdir(parents=True, exist_ok=True)
        pool = ThreadPoolExecutor(jobs)
        try:
            futures = [pool.submit(self._attempt, patient) for patient in patients]
            yield from (future.result() for future in as_completed(futures))
        finally:
            pool.shutdown(cancel_futures=True)
        self._summarise([future.result() for future in futures])

    def _attempt(self, patient: Patient) -> Outcome:
        """A patient with a bad file gets no verdict: the rest is only part of the evidence."""
        try:
            return self._analyze(patient)
        except CiliaError as error:
            return Outcome(patient.id, error=str(error))
        except Exception as error:  # one patient's trouble, whatever it is, must not stop the rest
            return Outcome(patient.id, error=f"{type(error).__name__}: {error}")

    def _analyze(self, patient: Patient) -> Outcome:
        options = AnalyzeOptions(patient=patient.id, conditions=self._conditions)
        if patient.temperature_c is not None:
            options.conditions.temperature_c = patient.temperature_c
        path = self._out / folder_name(patient.id)
        receipt = path / _RECEIPT
        finished, *known = receipt.read_text().split("\n") if receipt.exists() else [""]
        places = [_hashed(source.parts[0].path.resolve()) for source in patient.sources]
        # IDs such as 1 and 2 recur from day to day, so an equal ID alone replaces nothing.
        folder = ReportFolder(path, self._formats, trusts_id=not set(known).isdisjoint(places))
        inputs = self._inputs(patient, options)
        if finished == _hashed(inputs, folder.listing()) and (report := folder.stored()):
            return Outcome(patient.id, report, reused=True)

        try:
            if patient.problem:
                raise patient.problem
            report = self._client.run(patient.sources, options, folder)
        except InputError as error:
            if folder.trusts_id and not isinstance(error, Occupied):
                folder.retire()
            raise
        write_atomically(receipt, "\n".join([_hashed(inputs, folder.listing()), *places]).encode())
        return Outcome(patient.id, report)

    def _inputs(self, patient: Patient, options: AnalyzeOptions) -> object:
        """Files count as changed when their size or times do, as in make and rsync."""
        videos = [
            (source.name, source.fps, source.pixel_size_um, [_state(p.path) for p in source.parts])
            for source in patient.sources
        ]
        known = options.SerializeToString()
        return self._software, sorted(self._formats), known, videos, str(patient.problem)

    def _summarise(self, outcomes: Sequence[Outcome]) -> None:
        rows = [
            {**patient_row(o.report), "folder": folder_name(o.patient)}
            if o.report
            else {"patient": o.patient, "error": o.error}
            for o in outcomes
        ]
        write_atomically(self._out / SUMMARY, to_csv(rows, _COLUMNS))
        if Format.CSV in self._formats:
            for name, table in to_tables([o.report for o in outcomes if o.report]):
                write_atomically(self._out / name, table)


def _hashed(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _state(path: Path) -> tuple[object, ...]:
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def folder_name(patient: str) -> str:
    """The ID itself where every file system allows it; else its safe part and a digest."""
    reserved = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", patient, re.IGNORECASE)
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", patient) and not reserved:
        return patient
    readable = re.sub(r"[^A-Za-z0-9]+", "_", patient).strip("_")[:40] or "patient"
    return f"{readable}~{hashlib.sha256(patient.encode()).hexdigest()[:8]}"
