"""The queue behind batch, the watched folder and the DICOM node.

Its only state is a receipt in each patient's folder. After a kill, whatever has no valid receipt is
done again, and nothing else is.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Conditions, Report
from cilia_client.client import Client
from cilia_core.cohort.reading import Patient
from cilia_core.errors import CiliaError, InputError
from cilia_core.files import write_atomically
from cilia_reports.folder import Format, Occupied, ReportFolder, check_installed

_RECEIPT = ".finished"
"""Written last into a patient's folder: a digest of its inputs and outputs, and of each path."""


@dataclass(frozen=True)
class Outcome:
    patient: str
    report: Report | None = None
    error: str = ""
    refused: bool = False
    """Whether the error lies in the input, so that trying again soon is of no use."""
    reused: bool = False


class Queue:
    def __init__(
        self, client: Client, formats: set[Format], conditions: Conditions, jobs: int
    ) -> None:
        check_installed(formats)
        self._client, self.formats, self._conditions = client, formats, conditions
        self._pool = ThreadPoolExecutor(jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    @cached_property
    def software(self) -> tuple[str, str]:
        made = self._client.describe()
        return made.version, made.bundle.id

    def submit(self, patient: str, work: Callable[[], Outcome]) -> Future[Outcome]:
        """One patient's trouble, whatever it is, becomes an outcome and does not stop the rest."""

        def attempt() -> Outcome:
            try:
                return work()
            except CiliaError as error:
                return Outcome(patient, error=str(error), refused=isinstance(error, InputError))
            except Exception as error:
                return Outcome(patient, error=f"{type(error).__name__}: {error}")

        return self._pool.submit(attempt)

    def analyze(self, patient: Patient, path: Path, *, owned: bool = False) -> Outcome:
        """A patient with a bad file gets no verdict: the rest is only part of the evidence.

        `owned` says that whatever report is at `path` came from the same place as these videos.
        """
        options = AnalyzeOptions(patient=patient.id, conditions=self._conditions)
        if patient.temperature_c is not None:
            options.conditions.temperature_c = patient.temperature_c
        receipt = path / _RECEIPT
        finished, *known = receipt.read_text().split("\n") if receipt.exists() else [""]
        places = [_hashed(source.parts[0].path.resolve()) for source in patient.sources]
        # IDs such as 1 and 2 recur from day to day, so an equal ID alone replaces nothing.
        trusts_id = owned or not set(known).isdisjoint(places)
        folder = ReportFolder(path, self.formats, trusts_id, keeps_earlier=True)
        inputs = self._inputs(patient, options)
        if finished == _hashed(inputs, folder.listing()) and (report := folder.stored()):
            return Outcome(patient.id, report, reused=True)

        try:
            if patient.problem:
                raise patient.problem
            report = self._client.run(patient.sources, options, folder).report
        except InputError as error:
            if trusts_id and not isinstance(error, Occupied):
                folder.retire()
            raise
        write_atomically(receipt, "\n".join([_hashed(inputs, folder.listing()), *places]).encode())
        return Outcome(patient.id, report)

    def _inputs(self, patient: Patient, options: AnalyzeOptions) -> object:
        videos = [
            (replace(source, parts=()), [_state(part.path) for part in source.parts])
            for source in patient.sources
        ]
        known = options.SerializeToString()
        return self.software, sorted(self.formats), known, videos, str(patient.problem)


def file_state(path: Path) -> tuple[int, int, int]:
    """Files count as changed when their size or times do, as in make and rsync."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _state(path: Path) -> tuple[object, ...]:
    return path.resolve(), *file_state(path)


def _hashed(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
