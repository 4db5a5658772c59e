"""The queue behind batch, the watched folder and the DICOM node.

Its only state is a receipt in each patient's folder, written once any store has the case. After a
kill, whatever has no valid receipt is done again, and nothing else is.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Report
from cilia_client.arguments import conditions
from cilia_client.client import Client
from cilia_core.cohort.reading import Patient
from cilia_core.errors import CiliaError, InputError
from cilia_core.files import write_atomically
from cilia_core.video.collecting import Ignored, real_path
from cilia_core.video.sources import Source
from cilia_reports.folder import Occupied, ReportFolder, check_installed
from cilia_reports.identity import Identity
from cilia_reports.rendering import Format

if TYPE_CHECKING:
    from cilia_client.filing import Filing

RECEIPT = ".finished"
"""Written last into a patient's folder: a digest of its inputs and outputs, then its places."""


@dataclass(frozen=True)
class Outcome:
    patient: str
    report: Report | None = None
    ignored: Sequence[Ignored] = ()
    error: str = ""
    refused: bool = False
    """Whether the error lies in the input, so that trying again soon is of no use."""
    reused: bool = False


class Queue:
    def __init__(
        self,
        client: Client,
        formats: set[Format],
        options: AnalyzeOptions,
        jobs: int,
        filing: "Filing | None" = None,
        lab: str = "",
    ) -> None:
        """`options` hold for every patient."""
        check_installed(formats)
        self._client, self.formats, self._options = client, formats, options
        self._filing, self._lab = filing, lab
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
        """Any error in one patient's work becomes that patient's outcome, and the rest go on."""

        def attempt() -> Outcome:
            try:
                return work()
            except Exception as error:
                return _failure(patient, error)

        return self._pool.submit(attempt)

    def analyze(
        self, patient: Patient, path: Path, *, owned: bool = False, place: str = "", key: str = ""
    ) -> Outcome:
        """A patient with a bad file gets no verdict: the rest is only part of the evidence.

        `owned` says that any report at `path` is this patient's. Otherwise that is known only if
        one of the videos lies where one of that report's did. `place` joins its `known_places`.
        `key` is the patient's in the store, by default a digest of `path`.
        """
        options, places = self._options_for(patient), places_of(patient.sources)
        # IDs such as 1 and 2 recur from day to day, so an equal ID alone replaces nothing.
        trusts_id = owned or not known_places(path).isdisjoint(places)
        folder = ReportFolder(path, self.formats, trusts_id, keeps_earlier=True)
        inputs = self._inputs(patient, options)
        if _receipt(path)[0] == _hashed(inputs, folder.listing()) and (report := folder.stored()):
            return Outcome(patient.id, report, patient.ignored, reused=True)

        try:
            if patient.problem:
                raise patient.problem
            options.evidence = bool(self._filing)
            analysis = self._client.run(
                patient.sources,
                options,
                folder,
                identity=Identity(lab=self._lab),
                ignored=patient.ignored,
            )
            if self._filing:
                self._filing.file(key or _key_of(path), patient.sources, options, analysis)
        except InputError as error:
            if trusts_id and not isinstance(error, Occupied):
                folder.retire()
                if self._filing:
                    self._filing.note_refusal(key or _key_of(path), str(error))
            return replace(_failure(patient.id, error), ignored=patient.ignored)
        lines = filter(None, [_hashed(inputs, folder.listing()), *places, place])
        write_atomically(path / RECEIPT, "\n".join(lines).encode())
        return Outcome(patient.id, analysis.report, patient.ignored)

    def retire_moved(self, path: Path) -> None:
        """A video of the report at `path` is now another patient's, so its verdict must go."""
        if self._filing:
            self._filing.withdraw(_key_of(path), "A video has turned up under another patient.")
        ReportFolder(path, set()).retire()

    def judge(self, patient: Patient) -> Outcome:
        """As `analyze`, with nothing written."""
        if patient.problem:
            raise patient.problem
        report, _ = self._client.run(patient.sources, self._options_for(patient))
        return Outcome(patient.id, report, patient.ignored)

    def _options_for(self, patient: Patient) -> AnalyzeOptions:
        options = AnalyzeOptions(patient=patient.id)
        options.MergeFrom(self._options)
        known = conditions(patient.normal_range_hz, patient.temperature_c, patient.sample)
        options.conditions.MergeFrom(known)
        return options

    def _inputs(self, patient: Patient, options: AnalyzeOptions) -> object:
        videos = [
            (replace(source, parts=()), [real_path(p.path) for p in source.parts], source.state())
            for source in patient.sources
        ]
        known, ignored = options.SerializeToString(), [stray.name for stray in patient.ignored]
        inputs = self.software, sorted(self.formats), known, videos, ignored, str(patient.problem)
        store = real_path(self._filing.store.folder) if self._filing else None
        return *inputs, *filter(None, [store, self._lab])


@contextmanager
def filing_in(
    place: str | None, client: Client, origin: str, apart_from: Path
) -> Iterator["Filing | None"]:
    """For a command's `--store`, if it was given. `apart_from` is where it looks for videos."""
    if place is None:
        yield None
        return
    from cilia_cases.store import Store
    from cilia_client.filing import Filing

    if "://" not in place and real_path(Path(place)).is_relative_to(real_path(apart_from)):
        raise InputError(f"{place} lies among the videos. Choose another folder for --store.")
    with Store(place, create=True) as store:
        yield Filing(client, store, origin)


def places_of(sources: Sequence[Source]) -> list[str]:
    """A digest of the path of each video."""
    return [_hashed(real_path(source.parts[0].path)) for source in sources]


def known_places(folder: Path) -> set[str]:
    """Where the videos lay from which the report in a folder was made."""
    return set(_receipt(folder)[1:])


def digests_of(sources: Sequence[Source]) -> set[str]:
    """The SHA-256 of each video that can be read."""
    digests = set()
    for source in sources:
        with suppress(OSError):
            if all(part.path.is_file() for part in source.parts):
                digests.add(source.sha256())
    return digests


def _key_of(folder: Path) -> str:
    return _hashed(real_path(folder))


def _receipt(folder: Path) -> list[str]:
    path = folder / RECEIPT
    return path.read_text().split("\n") if path.exists() else [""]


def _failure(patient: str, error: Exception) -> Outcome:
    text = str(error) if isinstance(error, CiliaError) else f"{type(error).__name__}: {error}"
    readable = text.encode(errors="replace").decode()  # a path need not be UTF-8
    return Outcome(patient, error=readable, refused=isinstance(error, InputError))


def _hashed(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
