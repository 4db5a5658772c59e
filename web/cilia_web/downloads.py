"""The files of a case's report, which are made when they are asked for."""

from urllib.parse import quote

from cilia.v1.review_pb2 import Details
from cilia_cases.export import file_name
from cilia_reports.case_wording import person
from cilia_reports.rendering import REPORT, Format

CASE_REPORT = "case.json"
_FORMATS = {".html": Format.HTML, ".tif": Format.HTML, ".csv": Format.CSV, ".dcm": Format.DICOM}
_FORMATS |= {".pdf": Format.PDF, ".fhir.json": Format.FHIR}


def formats_for(name: str) -> set[Format]:
    """The format that gives a file, if it needs one."""
    return {kind for ending, kind in _FORMATS.items() if name.endswith(ending)}


def offered(formats: set[Format], videos: int) -> list[str]:
    names = [REPORT, CASE_REPORT, "report.html", "report.pdf", "report.fhir.json"]
    names += ["report.sr.dcm", "report.pdf.dcm", "patients.csv", "videos.csv", "regions.csv"]
    for number in range(1, videos + 1):
        names += [f"video-{number}-{end}" for end in ("overlay.dcm", "mask.tif", "frequency.tif")]
    return sorted(name for name in names if formats_for(name) <= formats)


def attachment(details: Details, name: str) -> dict[str, str]:
    """The header that names a download for its patient."""
    whose = " ".join([person(details.name), details.patient, details.specimen]).strip()
    whole = f"{file_name(whose)[:80]}-{name}" if whose else name
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(whole)}"}
