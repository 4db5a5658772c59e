"""Fits the three classifiers. Whatever is tuned is tuned within the patients given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from cilia_core.arrays import Array
from cilia_core.vocabulary import Preset
from cilia_motion.classifiers import AR_MODELS, HISTOGRAMS, Scores
from cilia_motion.features import Features
from cilia_training.classifier.autoregressive import AutoregressiveSVM, principal_basis
from cilia_training.classifier.chi_square import ChiSquareSVM, Kernels
from cilia_training.classifier.regions import DescribedPatient
from cilia_training.classifier.tuning import (
    INNER_FOLDS,
    PAPER_NU,
    Split,
    Trial,
    balanced_accuracy,
    feasible,
    fit_band,
    least_likeness,
    scan_nu,
    tune_weights,
)

AR_GRID = list(product((1, 2, 3), (2, 5, 8)))
"""Orders and dimensions."""
_FIRST_WEIGHTS = {
    "rotation_magnitude": 0.06,
    "deformation_magnitude": 0.06,
    # On real clips the harmonics of healthy and dyskinetic beats overlap, though not in simulation.
    "rotation_frequency": 0.01,
    "deformation_frequency": 0.01,
    "excursion": 0.74,
    "motility": 0.12,
}


@dataclass(frozen=True)
class Regions:
    features: Array
    """Of Features."""
    abnormal: Array
    patients: Array

    @classmethod
    def of(cls, cohort: Sequence[DescribedPatient]) -> "Regions":
        rows = [(*lesson, patient.id) for patient in cohort for lesson in patient.lessons]
        return cls(*(np.array(column) for column in zip(*rows, strict=True)))

    def __getitem__(self, rows: Array) -> "Regions":
        return Regions(self.features[rows], self.abnormal[rows], self.patients[rows])

    def vectors(self) -> Array:
        return np.stack([features.vector for features in self.features])

    def patches(self, field: str) -> list[Array]:
        return [features.patches[field] for features in self.features]

    def splits(self, seed: int) -> list[Split]:
        """Rows to fit on and rows to score, with no patient in both."""
        folds = StratifiedGroupKFold(INNER_FOLDS, shuffle=True, random_state=seed)
        splits = folds.split(self.abnormal, self.abnormal, self.patients)
        return [(train, test) for train, test in splits if len(set(self.abnormal[train])) == 2]


@dataclass(frozen=True)
class Fitted:
    histograms: ChiSquareSVM
    min_likeness: float
    band: tuple[float, float]
    """The scores between which a region is uncertain."""
    autoregressive: dict[str, AutoregressiveSVM]
    scans: dict[str, Array]
    """Figure S8: the inner balanced accuracy at each point of NU_GRID or AR_GRID."""

    def score(self, features: Features) -> Scores:
        decision, likeness = self.histograms.assess(features.vector[None])
        decisions = {HISTOGRAMS: decision.item()} | {
            name: model.decision_function([features.patches[AR_MODELS[name]]]).item()
            for name, model in self.autoregressive.items()
        }
        return Scores(decisions, likeness.item() >= self.min_likeness)


def fit_classifiers(regions: Regions, preset: Preset, seed: int, nu: float | None = None) -> Fitted:
    """`nu` is tuned unless it is given."""
    splits = regions.splits(seed)
    histograms, vectors = regions.features[0].histograms, regions.vectors()
    sizes = [len(values) for values in histograms.values()]
    kernels = Kernels.of(sizes, vectors)
    trial = Trial(kernels.values, regions.abnormal, splits)
    weights = [0.25 if preset is Preset.PAPER else _FIRST_WEIGHTS[name] for name in histograms]
    tuned_nu, nu_scan = scan_nu(trial, weights)
    nu, min_likeness = nu or (PAPER_NU if preset is Preset.PAPER else tuned_nu), 0.0
    if preset is Preset.DEFAULT:
        weights = tune_weights(trial, weights, nu)
        min_likeness = least_likeness(trial, weights)
    svm = ChiSquareSVM(sizes, weights, feasible(nu, regions.abnormal))
    svm.fit(vectors, regions.abnormal, kernels=kernels)

    models, scans = {}, {HISTOGRAMS: nu_scan}
    for name, field in AR_MODELS.items():
        models[name], scans[name] = _fit_autoregressive(regions, splits, field)
    return Fitted(svm, min_likeness, fit_band(*trial.held_out(weights, nu)), models, scans)


def _fit_autoregressive(
    regions: Regions, splits: list[Split], field: str
) -> tuple[AutoregressiveSVM, Array]:
    def fitter(train: Regions) -> Callable[[int, int], AutoregressiveSVM]:
        patches, nu = train.patches(field), feasible(PAPER_NU, train.abnormal)
        basis = principal_basis(patches)
        return lambda order, dimensions: AutoregressiveSVM.fit(
            patches, train.abnormal, basis=basis[:, :dimensions], order=order, nu=nu
        )

    scan = np.zeros(len(AR_GRID))
    for train, test in splits:
        fit, held = fitter(regions[train]), regions[test]
        scores = (fit(*point).decision_function(held.patches(field)) for point in AR_GRID)
        scan += [balanced_accuracy(decisions, held.abnormal) for decisions in scores]
    return fitter(regions)(*AR_GRID[scan.argmax()]), scan / len(splits)
