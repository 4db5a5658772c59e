"""Fits the three classifiers. Whatever is tuned is tuned within the patients given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from cilia_core.arrays import Array
from cilia_core.vocabulary import Preset
from cilia_motion.classifiers import AR_MODELS, HISTOGRAMS, Scores
from cilia_motion.features import Features
from cilia_training.classifier.autoregressive import AutoregressiveSVM, principal_basis
from cilia_training.classifier.chi_square import ChiSquareSVM
from cilia_training.classifier.regions import DescribedPatient

PAPER_NU = 0.35
NU_GRID = 0.2, PAPER_NU, 0.5
AR_GRID = list(product((1, 2, 3), (2, 5, 8)))
"""Orders and dimensions."""
_INNER_FOLDS = 3
_DEFAULT_WEIGHTS = {
    "rotation_magnitude": 0.06,
    "deformation_magnitude": 0.06,
    # On real clips the harmonics of healthy and dyskinetic beats overlap, though not in simulation.
    "rotation_frequency": 0.01,
    "deformation_frequency": 0.01,
    "excursion": 0.74,
    "motility": 0.12,
}
_UNFAMILIAR = 0.8
"""A region is unfamiliar below this share of the 1st percentile of held-out likeness."""


@dataclass(frozen=True)
class Regions:
    features: Array
    """Of Features."""
    abnormal: Array
    patients: Array

    @classmethod
    def of(cls, cohort: Sequence[DescribedPatient]) -> "Regions":
        rows = [
            (r.features, patient.abnormal, patient.id)
            for patient in cohort
            for r in patient.beating
        ]
        return cls(*(np.array(column) for column in zip(*rows, strict=True)))

    def __getitem__(self, rows: Array) -> "Regions":
        return Regions(self.features[rows], self.abnormal[rows], self.patients[rows])

    def vectors(self) -> Array:
        return np.stack([features.vector for features in self.features])

    def patches(self, field: str) -> list[Array]:
        return [features.patches[field] for features in self.features]

    def splits(self, seed: int) -> Iterator[tuple["Regions", "Regions"]]:
        folds = StratifiedGroupKFold(_INNER_FOLDS, shuffle=True, random_state=seed)
        for train, test in folds.split(self.abnormal, self.abnormal, self.patients):
            if len(set(self.abnormal[train])) == 2:
                yield self[train], self[test]

    def feasible(self, nu: float) -> float:
        """ν cannot pass twice the share of the rarer class."""
        return float(min(nu, 1.9 * min(self.abnormal.mean(), 1 - self.abnormal.mean())))

    def balanced_accuracy(self, decisions: Array) -> float:
        right = (decisions > 0) == self.abnormal
        return float(np.mean([right[self.abnormal == c].mean() for c in set(self.abnormal)]))


@dataclass(frozen=True)
class Fitted:
    histograms: ChiSquareSVM
    min_likeness: float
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


def fit_classifiers(regions: Regions, preset: Preset, seed: int) -> Fitted:
    splits = list(regions.splits(seed))
    histograms, min_likeness, nu_scan = _fit_histograms(regions, splits, preset)
    models, scans = {}, {HISTOGRAMS: nu_scan}
    for name, field in AR_MODELS.items():
        models[name], scans[name] = _fit_autoregressive(regions, splits, field)
    return Fitted(histograms, min_likeness, models, scans)


def _fit_histograms(
    regions: Regions, splits: list[tuple[Regions, Regions]], preset: Preset
) -> tuple[ChiSquareSVM, float, Array]:
    histograms = regions.features[0].histograms
    sizes = [len(values) for values in histograms.values()]
    weights = [0.25 if preset is Preset.PAPER else _DEFAULT_WEIGHTS[name] for name in histograms]

    def fit(train: Regions, nu: float) -> ChiSquareSVM:
        return ChiSquareSVM(sizes, weights, train.feasible(nu)).fit(train.vectors(), train.abnormal)

    scan, likeness = np.zeros(len(NU_GRID)), []
    for (train, test), (index, nu) in product(splits, enumerate(NU_GRID)):
        decisions, nearest = fit(train, nu).assess(test.vectors())
        scan[index] += test.balanced_accuracy(decisions) / len(splits)
        likeness.append(nearest)
    if preset is Preset.PAPER:
        return fit(regions, PAPER_NU), 0.0, scan
    # Among values that do about equally well, the largest gives the smoothest boundary.
    nu = max(nu for nu, accuracy in zip(NU_GRID, scan, strict=True) if accuracy > scan.max() - 0.01)
    return fit(regions, nu), _UNFAMILIAR * float(np.percentile(np.concatenate(likeness), 1)), scan


def _fit_autoregressive(
    regions: Regions, splits: list[tuple[Regions, Regions]], field: str
) -> tuple[AutoregressiveSVM, Array]:
    def fitter(train: Regions) -> Callable[[int, int], AutoregressiveSVM]:
        patches, nu = train.patches(field), train.feasible(PAPER_NU)
        basis = principal_basis(patches)
        return lambda order, dimensions: AutoregressiveSVM.fit(
            patches, train.abnormal, basis=basis[:, :dimensions], order=order, nu=nu
        )

    scan = np.zeros(len(AR_GRID))
    for train, test in splits:
        fit, patches = fitter(train), test.patches(field)
        scan += [
            test.balanced_accuracy(fit(*point).decision_function(patches)) for point in AR_GRID
        ]
    return fitter(regions)(*AR_GRID[scan.argmax()]), scan / len(splits)
