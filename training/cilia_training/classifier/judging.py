"""The verdict that a classifier would give on patients who are already described."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import BundleInfo, Provenance
from cilia_core.accuracy import SCORED
from cilia_core.model.bundle import Bundle
from cilia_core.model.calibration import Calibration
from cilia_core.vocabulary import Preset
from cilia_gateway import build_report
from cilia_imaging.clips import ClipResult
from cilia_motion.analyzer import judge
from cilia_motion.classifiers import Classifiers, Scores
from cilia_motion.features import Features
from cilia_training.classifier.outcomes import Outcome
from cilia_training.classifier.regions import DescribedPatient, description_of

Fold = tuple[list[DescribedPatient], list[DescribedPatient]]
"""The patients to fit on, and those to score."""


@dataclass(frozen=True)
class Judge:
    score: Callable[[Features], Scores]
    preset: Preset
    calibration: Calibration

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        classifiers = Classifiers(bundle)
        return cls(classifiers.by_histograms, classifiers.preset, bundle.calibration)

    def __call__(self, patient: DescribedPatient) -> Outcome:
        def classify(result: ClipResult) -> ClipResult:
            found = description_of(result)
            scores = self.score(found.features) if found.features else None
            return judge(found, scores, self.preset, self.calibration.label)

        videos = [video.with_results(classify) for video in patient.videos]
        provenance = Provenance(bundle=BundleInfo(preset=self.preset))
        report = build_report(videos, AnalyzeOptions(), provenance, self.calibration)
        return Outcome(patient.id, patient.abnormal, report)


def recalibrated(calibration: Calibration, values: Mapping[str, float]) -> Calibration:
    return Calibration.from_values({**calibration.values(), **values})


def folds_by_patient(cohort: Sequence[DescribedPatient], folds: int, seed: int) -> Iterator[Fold]:
    """Patients are dealt out in turn, class by class. One without a class is never scored."""
    shuffled = [cohort[index] for index in np.random.default_rng(seed).permutation(len(cohort))]
    scored = sorted(
        (patient for patient in shuffled if patient.label in SCORED),
        key=lambda patient: (patient.abnormal, bool(patient.lessons)),
    )
    for fold in range(min(folds, len(scored))):
        held = {patient.id for patient in scored[fold::folds]}
        yield [patient for patient in cohort if patient.id not in held], scored[fold::folds]


def folds_by_lab(labs: Sequence[Sequence[DescribedPatient]]) -> Iterator[Fold]:
    for held in labs:
        others = [patient for lab in labs if lab is not held for patient in lab]
        yield others, [patient for patient in held if patient.label in SCORED]
