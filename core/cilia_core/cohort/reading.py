"""A cohort: patients and their videos, from a sheet or a folder of patient folders."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from cilia_core.cohort.sheets import Row, read_sheet
from cilia_core.errors import InputError
from cilia_core.video.collecting import VIDEO_SUFFIXES, collect, entries, name_of
from cilia_core.video.sources import Source, VideoOptions
from cilia_core.vocabulary import Label

LABELS = Label.NORMAL, Label.ABNORMAL


@dataclass
class Patient:
    id: str
    label: Label | None = None
    temperature_c: float | None = None
    sources: list[Source] = field(default_factory=list)
    problem: InputError | None = None
    """Why some of the patient's videos cannot be found. The other patients can still be done."""


def read_cohort(
    path: Path,
    *,
    skip: Path | None = None,
    **options: Unpack[VideoOptions],
) -> list[Patient]:
    """`fps` and `pixel_size_um` hold for the videos that a sheet gives none for.

    `skip` is a folder that is no patient's, such as the one for the results.
    """
    if path.is_dir():
        if skip and skip.resolve() == path.resolve():
            raise InputError(f"{path} is the cohort itself. Choose another folder for --out.")
        return _from_folders(path, options, skip)
    patients: dict[str, Patient] = {}
    owners: dict[Path, Row] = {}
    for row in read_sheet(path, ["patient", "video"]):
        name = unicodedata.normalize("NFC", row.text("patient"))
        patient = patients.setdefault(name, Patient(name))
        for fact, value in ("label", _label(row)), ("temperature_c", row.number("temperature")):
            if (known := getattr(patient, fact)) is None:
                setattr(patient, fact, value)
            elif value not in (None, known):
                raise row.error(f"patient {name} is {value} here and {known} above.")
        own_fps, own_size_um = row.number("fps"), row.number("pixel_size")
        try:
            own = options.copy()
            if own_fps is not None:
                own["fps"] = own_fps
            if own_size_um is not None:
                own["pixel_size_um"] = own_size_um
            sources = collect(filter(None, [row.path("video")]), **own)
        except InputError as error:
            patient.problem, sources = patient.problem or row.error(str(error)), []
        for source in sources:
            if (first := owners.setdefault(source.parts[0].path.resolve(), row)) is not row:
                raise row.error(f"{source.name} is already on line {first.line}. Remove one.")
        patient.sources += sources
    return list(patients.values())


def read_patient(folder: Path, options: VideoOptions) -> Patient:
    patient = Patient(patient_id(folder))
    try:
        patient.sources = collect([folder], **options)
    except InputError as error:
        patient.problem = error
    return patient


def patient_id(folder: Path) -> str:
    return unicodedata.normalize("NFC", name_of(folder))


def loose_video(path: Path) -> InputError:
    return InputError(f"{path} is in no patient's folder. Move it into one.")


def _label(row: Row) -> Label | None:
    text = row.text("label").lower()
    if text not in ("", *LABELS):
        raise row.error(f"the label is {text!r}. Write normal or abnormal.")
    return Label(text) if text else None


def _from_folders(root: Path, options: VideoOptions, skip: Path | None) -> list[Patient]:
    """Patients may be sorted into the folders normal and abnormal, which then label them."""
    groups: list[tuple[Label | None, Path]] = [(None, root)]
    patients: dict[str, Patient] = {}
    for label, group in groups:
        for entry in entries(group):
            if entry.suffix.lower() in VIDEO_SUFFIXES and entry.is_file():
                raise loose_video(entry)
            if not entry.is_dir():
                continue
            if group is root and entry.name.lower() in LABELS:
                groups.append((Label(entry.name.lower()), entry))
                continue
            patient = read_patient(entry, options)
            patient.label = label
            if patients.setdefault(patient.id, patient) is not patient:
                raise InputError(f"{root}: two folders are named {patient.id}. Rename one.")
            if skip and skip.resolve() == entry.resolve():
                if patient.sources:
                    raise InputError(f"{entry} holds videos. Choose another folder for --out.")
                del patients[patient.id]
    if not patients:
        raise InputError(f"{root}: it holds no patient folders. Give one for each, or a sheet.")
    return list(patients.values())
