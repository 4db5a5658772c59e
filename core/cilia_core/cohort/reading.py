"""A cohort: patients and their videos, from a sheet or a folder of patient folders."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, Unpack

from cilia_core.cohort.folders import lay_out, loose_video, patient_id, same_id
from cilia_core.cohort.labels import Meanings
from cilia_core.cohort.reference import Reference, reference_columns
from cilia_core.cohort.sheets import Row, read_table
from cilia_core.errors import InputError
from cilia_core.video.collecting import Found, Ignored, find, real_path
from cilia_core.video.sources import Source, VideoOptions
from cilia_core.vocabulary import Label, Sample

_COLUMNS = "patient", "video", "fps", "pixel_size", "temperature", "sample", "label"
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_SAMPLES = {
    "fresh": Sample.FRESH,
    **dict.fromkeys(("cultured", "culture", "ali", "ali culture"), Sample.CULTURED),
}


@dataclass
class Patient:
    id: str
    reference: Reference = field(default_factory=Reference)
    temperature_c: float | None = None
    sample: Sample | None = None
    normal_range_hz: tuple[float, float] | None = None
    sources: list[Source] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    problem: InputError | None = None
    """Why the patient cannot be judged on `sources`. The other patients can still be done."""

    @classmethod
    def of_folder(cls, folder: Path, found: Found, reference: Reference | None = None) -> Self:
        return cls(
            patient_id(folder),
            reference or Reference(),
            sources=found.sources,
            ignored=found.ignored,
            problem=next(iter(found.problems), None),
        )

    @property
    def label(self) -> Label | None:
        return self.reference.conclusion.label


@dataclass(frozen=True)
class Cohort:
    patients: list[Patient]
    ignored: list[Ignored]
    """The files, folders, columns and tabs that belong to no patient."""


def read_cohort(
    path: Path, meanings: Meanings | None = None, **options: Unpack[VideoOptions]
) -> list[Patient]:
    """The patients, with their labels."""
    return find_cohort(path, options, meanings=meanings or Meanings()).patients


def find_cohort(
    path: Path,
    options: VideoOptions,
    *,
    meanings: Meanings | None = None,
    patient_level: int | None = None,
    skip: Path | None = None,
) -> Cohort:
    """`options` hold for the videos that a sheet says nothing else of.

    Only with `meanings` is it read what a sheet says that the lab found. `skip` is a folder that
    is no patient's, such as the one for the results.
    """
    if not path.is_dir():
        return _from_sheet(path, options, meanings)
    if skip and real_path(skip) == real_path(path):
        raise InputError(f"{path} is the cohort itself. Choose another folder for --out.")
    layout = lay_out(path, patient_level, groups=True, skip=skip, meanings=meanings)
    if layout.loose:
        raise loose_video(layout.loose[0])
    if not layout.patients:
        raise InputError(f"{path}: it holds no patient folders. Give one for each, or a sheet.")
    named: dict[str, Path] = {}
    for folder in layout.patients:
        if (first := named.setdefault(patient_id(folder), folder)) != folder:
            raise same_id(first, folder)
    patients = [
        Patient.of_folder(folder, layout.videos_of(folder, options), Reference(reading))
        for folder, reading in layout.patients.items()
    ]
    return Cohort(patients, layout.ignored)


def _from_sheet(path: Path, options: VideoOptions, meanings: Meanings | None) -> Cohort:
    table = read_table(path, ["patient", "video"])
    patients: dict[str, Patient] = {}
    facts: dict[tuple[str, str], object] = {}
    spellings: dict[str, str] = {}
    owners: dict[Path, Row] = {}
    rows: dict[str, list[Row]] = {}
    for row in table.rows:
        name = unicodedata.normalize("NFC", row.text("patient"))
        if (other := spellings.setdefault(_outline(name), name)) != name:
            raise row.error(
                f"the ID {name!r} looks like {other!r} above. Write them alike if they are one "
                "patient's, and otherwise more distinctly."
            )
        patient = patients.setdefault(name, Patient(name))
        rows.setdefault(name, []).append(row)
        temperature_c = row.number("temperature")
        sample = _SAMPLES.get(sample_text := _outline(row.text("sample")))
        said = {"temperature": temperature_c, "sample": sample or sample_text or None}
        for column, value in said.items():
            if value is not None and (known := facts.setdefault((name, column), value)) != value:
                raise row.error(
                    f"patient {name} is {value} here and {known} above, and a report has one "
                    f"{column}. Correct it, or give each sample its own ID."
                )
        patient.sample = patient.sample or sample
        if temperature_c is not None:
            patient.temperature_c = temperature_c

        found = videos_of_row(row, options)
        for source in found.sources:
            if (first := owners.setdefault(real_path(source.parts[0].path), row)) is not row:
                raise row.error(f"{source.name} is already on {first.place}. Remove one.")
        patient.sources += found.sources
        patient.ignored += found.ignored
        if found.problems and not patient.problem:
            patient.problem = row.error(str(found.problems[0]))

    read = list(_COLUMNS)
    if meanings:
        read += reference_columns(table.headings)
        for name, own in rows.items():
            patients[name].reference = Reference.of_rows(own, table.headings, meanings)

    ignored = [Ignored(f"tab {tab}", reason) for tab, reason in table.other_tabs.items()]
    for column, heading in table.headings.items():
        if column not in read:
            ignored.append(Ignored(f"column {heading}", "not a column that Cilia reads"))
    if unknown := {_outline(row.text("sample")) for row in table.rows} - {"", *_SAMPLES}:
        ignored.append(Ignored(f"sample {min(unknown)}", "neither fresh nor cultured"))
    return Cohort(list(patients.values()), ignored)


def _outline(text: str) -> str:
    """The same for texts that differ only in case, invisible characters or typography."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)
    visible = "".join(filter(str.isprintable, " ".join(_COLOUR_CODE.sub("", plain).split())))
    return visible.rstrip(". ")


def videos_of_row(row: Row, options: VideoOptions) -> Found:
    own = options.copy()
    if (fps := row.number("fps")) is not None:
        own["fps"] = fps
    if (pixel_size_um := row.number("pixel_size")) is not None:
        own["pixel_size_um"] = pixel_size_um
    paths = filter(None, [row.path("video")])
    try:
        return find(paths, **own)
    except InputError as error:
        return Found(problems=[error])
