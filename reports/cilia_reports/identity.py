"""Whose record a DICOM or FHIR report joins."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from cilia_core.cohort.identity import open_patient, stated, text_of
from cilia_core.errors import InputError
from cilia_core.video.sources import Source

if TYPE_CHECKING:
    from pydicom import Dataset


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

    def __post_init__(self) -> None:
        texts = self.name, self.sex, self.issuer, self.accession, self.study_uid
        dated = self.birth_date is None or isinstance(self.birth_date, date)
        if not (dated and all(isinstance(text, str) for text in texts)):
            raise InputError("An Identity takes a datetime.date as birth_date, and otherwise text.")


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
