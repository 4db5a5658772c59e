"""A cohort: patients and their videos."""

from dataclasses import dataclass, field
from pathlib import Path

from cilia_core.errors import InputError
from cilia_core.sheets import Row, read_sheet
from cilia_core.sources import Source, collect
from cilia_core.vocabulary import Label


@dataclass
class Patient:
    id: str
    label: Label | None = None
    sources: list[Source] = field(default_factory=list)


def read_cohort(path: Path) -> list[Patient]:
    """From a sheet with the columns patient and video, and optionally label, fps and pixel size."""
    patients: dict[str, Patient] = {}
    owners: dict[Path, Row] = {}
    for row in read_sheet(path, ["patient", "video"]):
        patient = patients.setdefault(row.text("patient"), Patient(row.text("patient")))
        label = _label(row)
        if label and patient.label not in (None, label):
            raise row.error(f"patient {patient.id} is {label} here and {patient.label} above.")
        patient.label = patient.label or label
        for source in _sources(row):
            if (first := owners.setdefault(source.parts[0].path.resolve(), row)) is not row:
                raise row.error(f"{source.name} is already on line {first.line}. Remove one.")
            patient.sources.append(source)
    return list(patients.values())


def _label(row: Row) -> Label | None:
    text = row.text("label").lower()
    if text not in ("", Label.NORMAL, Label.ABNORMAL):
        raise row.error(f"the label is {text!r}. Write normal or abnormal.")
    return Label(text) if text else None


def _sources(row: Row) -> list[Source]:
    fps, pixel_size_um = row.number("fps"), row.number("pixel_size") or row.number("pixel_size_um")
    try:
        return collect(filter(None, [row.path("video")]), fps=fps, pixel_size_um=pixel_size_um)
    except InputError as error:
        raise row.error(str(error)) from None
