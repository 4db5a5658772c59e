"""What a lab has to teach with: a sheet, a folder, a store's signed cases, or an export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import typer

from cilia.v1.review_pb2 import Review
from cilia_cases.cohort import is_store, signed_patients
from cilia_cases.store import Store
from cilia_core.accuracy import SCORED
from cilia_core.cli.program import tracked
from cilia_core.cohort.labels import Meanings, ask_for_meanings
from cilia_core.cohort.reading import Patient, read_cohort
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Label, Preset
from cilia_training.classifier.exchange import is_export, read_export
from cilia_training.classifier.marks import marks_of
from cilia_training.classifier.regions import DescribedPatient, describe_cohort


@dataclass(frozen=True)
class Lab:
    name: str
    patients: Sequence[Patient] = ()
    reviews: Mapping[str, Review] = field(default_factory=dict)
    """By patient, of a store."""
    exported: Sequence[DescribedPatient] = ()

    @classmethod
    def open(cls, place: str, meanings: Meanings, preset: Preset) -> Self:
        """It analyses nothing, so that a mistake is known at once."""
        if is_store(place):
            with Store(place) as store:
                signed = signed_patients(store)
            reviews = {one.patient.id: one.case.review for one in signed}
            name = "the store" if "://" in place else place  # a URL may hold a password
            return cls(name, [one.patient for one in signed], reviews)
        if is_export(Path(place)):
            return cls(place, exported=read_export(Path(place), preset))
        return cls(place, labelled_patients(Path(place), meanings))

    @property
    def labels(self) -> list[Label | None]:
        return [patient.label for patient in self.exported or self.patients]

    def describe(self, bundle: Bundle, front_end: bytes, preset: Preset) -> list[DescribedPatient]:
        if self.exported:
            return list(self.exported)
        described = describe_cohort(self.patients, bundle, front_end, preset)
        return [
            replace(patient, marks=marks_of(self.reviews.get(patient.id, Review()), patient.videos))
            for patient in tracked(described, len(self.patients), "Measuring")
        ]


def labelled_patients(cohort: Path, meanings: Meanings) -> list[Patient]:
    """Those who are normal or abnormal. A label that cannot be placed is refused."""
    patients = read_cohort(cohort, meanings)
    conclusions = [patient.reference.conclusion for patient in patients]
    if unplaced := [reading.written for reading in conclusions if reading.unplaced]:
        raise InputError(f"{cohort}: {ask_for_meanings(unplaced)}")
    if not (scored := [patient for patient in patients if patient.label in SCORED]):
        raise InputError(
            f"{cohort}: no patient has a label. Write normal or abnormal in the sheet's label "
            "column, or sort the patients into folders of those names."
        )
    for patient in scored:
        if patient.problem:
            raise patient.problem
    if left_out := len(patients) - len(scored):
        typer.echo(f"Left out: {left_out} whose label is blank or uncertain.", err=True)
    return scored
