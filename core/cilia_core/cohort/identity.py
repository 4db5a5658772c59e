"""Opens the videos of one patient, and refuses those that say they are another's."""

from collections.abc import MutableSequence, Sequence
from typing import TYPE_CHECKING
from unicodedata import normalize

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia_core.errors import InputError
from cilia_core.video import Video
from cilia_core.video.readers import format_of, open_timed_video, open_video
from cilia_core.video.sources import Source

if TYPE_CHECKING:
    from pydicom import Dataset

_IDENTIFYING = {
    "PatientID": "ID",
    "IssuerOfPatientID": "issuer of the ID",
    "PatientName": "name",
    "PatientBirthDate": "birth date",
}


def open_patient(sources: Sequence[Source]) -> list[Video]:
    videos = [open_timed_video(source) for source in sources]
    first: dict[str, tuple[str, Source]] = {}
    for source, video in zip(sources, videos, strict=True):
        for keyword, what in _IDENTIFYING.items():
            if video.dicom and (value := stated(video.dicom, keyword)):
                known, other = first.setdefault(keyword, (value, source))
                if value != known:
                    raise InputError(
                        f"{other.name} and {source.name} are of different patients: the {what} "
                        "differs. Analyse each patient's videos apart."
                    )
    return videos


def check_patient(sources: Sequence[Source], options: AnalyzeOptions) -> None:
    """Refuse a DICOM video whose patient ID is not the one that its Report would bear."""
    if not options.patient or options.pseudonymised:
        return
    for source in sources:
        header = open_video(source).dicom if format_of(source) == "dicom" else None
        own = stated(header, "PatientID") if header else ""
        if own and normalize("NFC", own) != normalize("NFC", options.patient.strip()):
            raise InputError(
                f"{source.name} has the PatientID {own}, and would be reported as "
                f"{options.patient}. Correct the ID, or give --pseudonymised if it is a pseudonym."
            )


def text_of(header: "Dataset", keyword: str) -> str:
    """As it is stored, with a backslash between values."""
    value = header.get(keyword) or ""
    return "\\".join(map(str, value if isinstance(value, MutableSequence) else [value])).strip()


def stated(header: "Dataset", keyword: str) -> str:
    """An attribute as text that can be compared. A name's case and empty parts mean nothing."""
    text = text_of(header, keyword)
    return text.rstrip("^= ").casefold() if keyword == "PatientName" else text
