"""One result as the files of each format. A format's libraries load only on demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import CaseReport
from cilia_reports.identity import Record
from cilia_reports.json_form import to_json

REPORT = "report.json"


class Format(StrEnum):
    HTML = "html"
    PDF = "pdf"
    CSV = "csv"
    FHIR = "fhir"
    DICOM = "dicom"


FOR_THE_RECORD = {Format.FHIR, Format.DICOM}
WITH_PDF = {Format.PDF, *FOR_THE_RECORD}


@dataclass(frozen=True)
class Dossier:
    """All that goes into the files of one result."""

    case: CaseReport
    evidence: Sequence[Evidence]
    """Of the videos of `case.reviewed`."""
    record: Record | None = None
    """The formats FOR_THE_RECORD need one."""
    pdf: bytes | None = None
    """As it was signed."""
    superseded: CaseReport | None = None
    """The version before an amendment."""

    @property
    def report(self) -> Report:
        return self.case.reviewed


def render(dossier: Dossier, formats: set[Format]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file. report.json is always there, and comes last."""
    case, report, evidence = dossier.case, dossier.report, dossier.evidence
    if Format.HTML in formats:
        from cilia_reports.fiji import to_tiffs
        from cilia_reports.html import to_html

        yield "report.html", to_html(case, evidence).encode()
        yield from to_tiffs(report, evidence)
    if Format.CSV in formats:
        from cilia_reports.tables import to_tables

        yield from to_tables([report])
    if formats & WITH_PDF:
        from cilia_reports.pdf import to_pdf

        pdf = dossier.pdf or to_pdf(case, evidence)
    if Format.PDF in formats:
        yield "report.pdf", pdf
    if Format.FHIR in formats:
        from cilia_reports.fhir import to_fhir

        assert dossier.record
        yield "report.fhir.json", to_fhir(case, dossier.record, pdf).encode()
    if Format.DICOM in formats:
        from cilia_reports.dicom import to_dicom

        assert dossier.record
        yield from to_dicom(case, evidence, dossier.record, pdf, dossier.superseded)
    yield REPORT, f"{to_json(report)}\n".encode()
