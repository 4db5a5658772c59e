"""Whose report it is: the names on a PDF, and the record that a DICOM or FHIR report joins."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.review_pb2 import Details
from cilia_core.cohort.identity import open_patient, stated, text_of
from cilia_core.errors import InputError
from cilia_core.video.readers import format_of
from cilia_core.video.sources import Source

if TYPE_CHECKING:
    from pydicom import Dataset

_TEXTS, _DAYS = ("name", "sex", "issuer", "accession", "specimen"), ("birth_date", "collected_on")
"""The fields that Identity and Details share."""
_KEYWORDS = {
    "patient": "PatientID",
    "name": "PatientName",
    "sex": "PatientSex",
    "issuer": "IssuerOfPatientID",
    "accession": "AccessionNumber",
}


@dataclass(frozen=True)
class Identity:
    """What the user says of the patient and study, beside the ID. DICOM videos bring their own."""

    name: str = ""
    """FAMILY^GIVEN."""
    birth_date: date | None = None
    sex: str = ""
    """M, F or O."""
    issuer: str = ""
    """Of the patient's ID. FHIR takes a URI as the identifier's system."""
    accession: str = ""
    study_uid: str = ""
    specimen: str = ""
    """The lab's ID of the sample."""
    collected_on: date | None = None
    lab: str = ""

    def __post_init__(self) -> None:
        texts = (
            self.name,
            self.sex,
            self.issuer,
            self.accession,
            self.study_uid,
            self.specimen,
            self.lab,
        )
        dated = all(
            day is None or isinstance(day, date) for day in (self.birth_date, self.collected_on)
        )
        if not (dated and all(isinstance(text, str) for text in texts)):
            raise InputError("An Identity takes a datetime.date for each day, and otherwise text.")


@dataclass(frozen=True)
class Record:
    subject: "Dataset"
    """The attributes of the patient and study."""
    originals: Sequence["Dataset | None"]
    """The header of each video that is DICOM."""

    @property
    def patient(self) -> str:
        return stated(self.subject, "PatientID")

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(stated(self.subject, keyword) for keyword in _options("", Identity()))


def find_record(patient: str, identity: Identity, sources: Sequence[Source]) -> Record:
    """That of the DICOM videos, filled in from the options, which must not contradict it."""
    from pydicom import Dataset

    originals = [video.dicom for video in open_patient(sources)]
    headers = sorted(filter(None, originals), key=lambda header: not stated(header, "PatientID"))
    subject = Dataset()
    if headers:
        headers[0].decode()  # from its own character set, while that is still known
        subject.update(headers[0])
    given = Dataset()
    for keyword, (option, value) in _options(patient, identity).items():
        if value:
            if all(value != text_of(header, keyword) for header in headers):
                _check(keyword, option, value)
            setattr(given, keyword, value)
        said = [header for header in (*headers, given) if stated(header, keyword)]
        if value and stated(said[0], keyword) != stated(given, keyword):
            raise InputError(
                f"The DICOM videos have the {keyword} {text_of(said[0], keyword)}, and {option} "
                f"says {value}. Correct one, so that the report joins the right record."
            )
        if said:
            setattr(subject, keyword, text_of(said[0], keyword))
    return Record(subject, originals)


def details_of(options: AnalyzeOptions, identity: Identity) -> Details:
    known: dict[str, Any] = {name: getattr(identity, name) for name in _TEXTS}
    known |= {name: f"{day:%Y-%m-%d}" for name in _DAYS if (day := getattr(identity, name))}
    return Details(
        patient=options.patient,
        pseudonymised=options.pseudonymised,
        conditions=options.conditions,
        **known,
    )


def identity_of(details: Details) -> Identity:
    days = {name: date.fromisoformat(day) for name in _DAYS if (day := getattr(details, name))}
    known: dict[str, Any] = {name: getattr(details, name) for name in _TEXTS} | days
    return Identity(**known)


def completed(details: Details, sources: Sequence[Source]) -> Details:
    """With what any DICOM videos say of the patient, unless the ID is a pseudonym."""
    if not (dicom := [source for source in sources if format_of(source) == "dicom"]):
        return details
    if details.pseudonymised:
        open_patient(dicom)  # they must still be one patient's
        return details
    subject = find_record("", identity_of(details), dicom).subject
    texts: dict[str, Any] = {name: text_of(subject, keyword) for name, keyword in _KEYWORDS.items()}
    known = Details(**texts)
    with suppress(ValueError):
        known.birth_date = date.fromisoformat(stated(subject, "PatientBirthDate")).isoformat()
    known.MergeFrom(details)
    return known


def _options(patient: str, identity: Identity) -> dict[str, tuple[str, str]]:
    born = f"{identity.birth_date:%Y%m%d}" if identity.birth_date else ""
    return {
        "PatientID": ("the given ID", patient),
        "PatientName": ("--patient-name", identity.name),
        "PatientBirthDate": ("--birth-date", born),
        "PatientSex": ("--sex", identity.sex),
        "IssuerOfPatientID": ("--issuer", identity.issuer),
        "AccessionNumber": ("--accession", identity.accession),
        "StudyInstanceUID": ("--study-uid", identity.study_uid),
    }


def _check(keyword: str, option: str, value: str) -> None:
    most = 16 if keyword == "AccessionNumber" else 64
    if "\\" in value or not value.isprintable() or len(value.encode()) > most:
        raise InputError(
            f"For DICOM and FHIR, {option} must fit {most} bytes, with no backslash or control "
            "character."
        )
    if keyword == "PatientSex" and value not in ("M", "F", "O"):
        raise InputError("--sex must be M, F or O.")
    if keyword == "StudyInstanceUID" and not re.fullmatch(r"[0-2](\.(0|[1-9]\d*))+", value):
        raise InputError("--study-uid must be a DICOM UID: numbers with dots between them.")
