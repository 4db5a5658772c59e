"""A folder that holds one patient's Report, in each format that was asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from itertools import chain, count
from pathlib import Path

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.report_pb2 import Report
from cilia_core.errors import InputError, needing
from cilia_core.files import write_atomically
from cilia_core.video.collecting import OUR_IMAGES
from cilia_reports.codes import content_digest
from cilia_reports.identity import Record
from cilia_reports.json_form import from_json, to_json

REPORT = "report.json"
_OURS = re.compile(
    rf"report\.(json|html|pdf|fhir\.json)|(patients|videos|regions)\.csv|{OUR_IMAGES.pattern}"
)


class Occupied(InputError):
    """A folder holds results that must not be replaced."""


class Format(StrEnum):
    HTML = "html"
    PDF = "pdf"
    CSV = "csv"
    FHIR = "fhir"
    DICOM = "dicom"


FOR_THE_RECORD = {Format.FHIR, Format.DICOM}


def check_installed(formats: set[Format]) -> None:
    if Format.DICOM in formats:
        with needing("dicom"):
            import_module("highdicom")


@dataclass(frozen=True)
class ReportFolder:
    """No name in it comes from the user, so no ID or file name can lead outside it."""

    path: Path
    formats: set[Format]
    trusts_id: bool = True
    """Whether an equal patient ID is enough to replace a report, or its videos must recur too."""
    keeps_earlier: bool = False
    """Whether a report that differs from its successor is retired rather than deleted."""

    @property
    def needs_evidence(self) -> bool:
        return bool(self.formats - {Format.CSV})

    def stored(self) -> Report | None:
        try:
            return from_json((self.path / REPORT).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    def files(self) -> list[Path]:
        return sorted(path for path in self.path.glob("*.*") if _OURS.fullmatch(path.name))

    def listing(self) -> list[tuple[str, int, int]]:
        """The name, size and time of each of its files, to notice later that one has changed."""
        return [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in self.files()]

    def check(self, patient: str, report: Report | None = None) -> None:
        """Refuse to replace what may be another patient's. Without IDs, the videos must recur."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder for --out.")
        if not self.files():
            return
        if (old := self.stored()) and old.patient == patient:
            if (self.trusts_id and (patient or self.keeps_earlier)) or report is None:
                return
            if {video.sha256 for video in old.videos} <= {video.sha256 for video in report.videos}:
                return
        raise Occupied(
            f"{self.path} already holds a report that may be another patient's. "
            "Choose another folder, or move that report away."
        )

    def write(self, report: Report, evidence: Sequence[Evidence], record: Record | None) -> None:
        """The formats FOR_THE_RECORD need a `record`."""
        self.check(report.patient, report)
        files = dict(self._render(report, evidence, record))
        self.path.mkdir(parents=True, exist_ok=True)
        old = self.stored() if self.keeps_earlier else None
        if old and content_digest(old) != content_digest(report):
            self.retire()
        # First, so that no page of an earlier analysis ever lies beside this one's JSON.
        for path in self.files():
            if path.name != REPORT:
                path.unlink()
        for name, content in files.items():
            write_atomically(self.path / name, content)

    def retire(self) -> None:
        """Move a report that no longer holds out of the way, into a folder of its own."""
        names = chain(["outdated"], (f"outdated-{number}" for number in count(2)))
        aside = next(self.path / name for name in names if not (self.path / name / REPORT).exists())
        # The JSON goes last: until then it says whose the rest is, should this be interrupted.
        for path in sorted(self.files(), key=lambda path: path.name == REPORT):
            aside.mkdir(exist_ok=True)
            path.replace(aside / path.name)

    def _render(
        self, report: Report, evidence: Sequence[Evidence], record: Record | None
    ) -> Iterator[tuple[str, bytes]]:
        yield REPORT, f"{to_json(report)}\n".encode()
        if Format.HTML in self.formats:
            from cilia_reports.fiji import to_tiffs
            from cilia_reports.html import to_html

            yield "report.html", to_html(report, evidence).encode()
            yield from to_tiffs(report, evidence)
        if Format.CSV in self.formats:
            from cilia_reports.tables import to_tables

            yield from to_tables([report])
        if self.formats & {Format.PDF, *FOR_THE_RECORD}:
            from cilia_reports.pdf import to_pdf

            pdf = to_pdf(report, evidence)
        if Format.PDF in self.formats:
            yield "report.pdf", pdf
        if Format.FHIR in self.formats:
            from cilia_reports.fhir import to_fhir

            assert record
            yield "report.fhir.json", to_fhir(report, record, pdf).encode()
        if Format.DICOM in self.formats:
            from cilia_reports.dicom import to_dicom

            assert record
            yield from to_dicom(report, evidence, record, pdf)
