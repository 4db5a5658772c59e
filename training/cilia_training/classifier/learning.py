"""Adjusts a bundle's classifier to a lab. A few patients move it a little, and many take over.

The χ² SVM is fitted on the bundle's own training regions together with the lab's. Whatever is tuned
is tuned on the lab's patients alone, each scored by an SVM that never saw them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from cilia_core.accuracy import SCORED
from cilia_core.arrays import Array
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Preset
from cilia_gateway import AngleInputs, estimate_angle
from cilia_imaging.quality import sets_aside
from cilia_motion.classifiers import HISTOGRAMS, Scores
from cilia_motion.features import HISTOGRAM_BINS, Features
from cilia_training.classifier.chi_square import ChiSquareSVM, Kernels
from cilia_training.classifier.judging import Judge, folds_by_patient, recalibrated
from cilia_training.classifier.regions import DescribedPatient
from cilia_training.classifier.stored import START_PATIENTS, StoredRegions
from cilia_training.classifier.tuning import (
    INNER_FOLDS,
    Trial,
    balanced,
    fit_band,
    least_likeness,
    scan_nu,
    tune_weights,
)

_MAX_START_REGIONS, _MAX_LAB_REGIONS = 1500, 2000
"""The kernels between all regions are held in memory, which these keep to about 300 MB."""
_START_REGIONS_IN_TUNING = 300
_PATIENTS_PER_ROUND, _MAX_ROUNDS = 15, 3
"""Each round of tuning may halve or double a weight, and takes this many patients to justify.
With enough for two rounds, ν is tuned as well."""
_LIMITS_DEG = np.arange(5, 120.5, 0.5)


@dataclass(frozen=True)
class Learnt:
    svm: ChiSquareSVM
    min_likeness: float
    values: dict[str, float]
    """Of the calibration, by name."""
    regions: StoredRegions

    def score(self, features: Features) -> Scores:
        decision, likeness = self.svm.assess(features.vector[None])
        return Scores({HISTOGRAMS: decision.item()}, likeness.item() >= self.min_likeness)


class Learner:
    """Holds the kernels between all regions, which every fold of a cross-validation shares."""

    def __init__(
        self,
        base: Bundle,
        start: StoredRegions,
        cohort: Sequence[DescribedPatient],
        nu: float | None = None,
    ) -> None:
        self._base, self._nu = base, nu
        self._preset = Preset(base.classifier.parameters["preset"])
        self._sizes = list(HISTOGRAM_BINS[self._preset].values())
        start = start.thinned(_MAX_START_REGIONS)
        parts, self._start, self._rows = [start], np.arange(len(start)), {}
        for patient in cohort:
            if patient.lessons:
                first = sum(map(len, parts))
                parts.append(regions_of(patient).thinned(max(2, _MAX_LAB_REGIONS // len(cohort))))
                self._rows[patient.id] = first + np.arange(len(parts[-1]))
        self._regions = StoredRegions.joined(parts)
        self._kernels = Kernels.of(self._sizes, self._regions.vectors, scaled_by=len(start))

    def learn(self, patients: Sequence[DescribedPatient], seed: int) -> Learnt:
        """From these patients of the cohort, and no others."""
        patients = [patient for patient in patients if patient.id in self._rows]
        parameters, values = self._base.classifier.parameters, self._base.calibration.values()
        weights, min_likeness = list(parameters["histograms"].values()), parameters["min_likeness"]
        nu, found = self._nu or parameters["nu"], {}
        if len({patient.label for patient in patients} & set(SCORED)) == 2:
            trial = self._trial(patients, seed)
            if self._preset is Preset.DEFAULT:
                rounds = min(len(patients) // _PATIENTS_PER_ROUND, _MAX_ROUNDS)
                for _ in range(rounds):
                    weights = tune_weights(trial, weights, nu)
                if rounds > 1 and self._nu is None:
                    nu, _ = scan_nu(trial, weights)
                min_likeness = min(min_likeness, least_likeness(trial, weights))
            low, high = fit_band(*trial.held_out(weights, nu))
            found = {"label.normal_below_score": low, "label.abnormal_above_score": high}
            found |= self._angle_limits(patients)
        trust = len(patients) / (len(patients) + START_PATIENTS)
        moved = {n: round(values[n] + trust * (v - values[n]), 3) for n, v in found.items()}

        rows = np.concatenate([self._start, *(self._rows[patient.id] for patient in patients)])
        regions = self._regions[rows]
        svm = ChiSquareSVM(self._sizes, weights, nu)
        say = balanced(regions.say, regions.abnormal)
        svm.fit(regions.vectors, regions.abnormal, say, self._kernels.among(rows))
        return Learnt(svm, min_likeness, moved, regions)

    def judge(self, learnt: Learnt) -> Judge:
        calibration = recalibrated(self._base.calibration, learnt.values)
        return Judge(learnt.score, self._preset, calibration)

    def _trial(self, patients: Sequence[DescribedPatient], seed: int) -> Trial:
        """Tuning fits many SVMs, so a part of the first regions speaks for them all."""
        start = self._start[:: 1 + len(self._start) // _START_REGIONS_IN_TUNING]
        rows = np.concatenate([start, *(self._rows[patient.id] for patient in patients)])
        say = self._regions.say[rows]
        say[: len(start)] *= self._regions.say[self._start].sum() / say[: len(start)].sum()
        splits = []
        for _, held in folds_by_patient(patients, INNER_FOLDS, seed):
            out = np.isin(rows, np.concatenate([self._rows[patient.id] for patient in held]))
            splits.append((np.flatnonzero(~out), np.flatnonzero(out)))
        return Trial(self._kernels.among(rows).values, self._regions.abnormal[rows], splits, say)

    def _angle_limits(self, patients: Sequence[DescribedPatient]) -> dict[str, float]:
        """Where the lab's classes part, in the lower and the upper end of the angle's interval."""
        calibration, ends = self._base.calibration, []
        for patient in patients:
            voting = (video for video in patient.videos if not sets_aside(video.findings))
            inputs = filter(None, map(AngleInputs.of, voting))
            angles = [estimate_angle(own, calibration.angle) for own in inputs]
            if angles and patient.label in SCORED:
                low, high = median(a.low_deg for a in angles), fmean(a.high_deg for a in angles)
                ends.append((low, high, patient.abnormal))
        if len({abnormal for *_, abnormal in ends}) < 2:
            return {}
        lows, highs, abnormal = map(np.array, zip(*ends, strict=True))
        vote = calibration.vote
        return {
            "vote.stiff_up_to_deg": parting_deg(lows, abnormal, vote.stiff_up_to_deg),
            "vote.healthy_from_deg": parting_deg(highs, abnormal, vote.healthy_from_deg),
        }


def parting_deg(angles_deg: Array, abnormal: Array, present_deg: float) -> float:
    """The middle of the limits that best part the classes, unless the present one does as well."""
    limits = np.append(_LIMITS_DEG, present_deg)
    below = angles_deg[:, None] < limits
    errors = (~below[abnormal]).mean(axis=0) + below[~abnormal].mean(axis=0)
    best = errors <= errors.min() + 1e-9
    return present_deg if best[-1] else float(np.median(limits[best]))


def regions_of(patient: DescribedPatient) -> StoredRegions:
    """A patient has one say, however many regions share it."""
    features, abnormal = zip(*patient.lessons, strict=True)
    vectors, count = np.stack([own.vector for own in features]), len(features)
    return StoredRegions(
        vectors, np.array(abnormal), np.zeros(count, int), np.full(count, 1 / count)
    )
