"""Tunes the χ² SVM on held-out patients: its kernel's weights, its ν and its band of doubt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import NuSVC

from cilia_core.arrays import Array
from cilia_core.vocabulary import Label

PAPER_NU = 0.35
NU_GRID = 0.2, PAPER_NU, 0.5
_FACTORS = 0.5, 2
"""A weight moves no further from its first value, since a cohort is small or simulated."""
_WORTH = 0.01
"""A choice is changed only for this much more balanced accuracy, or less of the loss."""
SURE = {Label.NORMAL: 0.55, Label.ABNORMAL: 0.6}
"""A region has a label where it is this likely, and the vote settles the rest. Normal asks less,
since the interval of the beat angle must confirm it too."""
_LEAST_BAND, _WIDEST_BAND = 0.1, 0.9
"""Either side of 0, where the SVM's margin is ±1."""
INNER_FOLDS = 3
_UNFAMILIAR = 0.8
"""A region is unfamiliar below this share of the 1st percentile of held-out likeness."""

Split = tuple[Array, Array]


@dataclass(frozen=True)
class Trial:
    """The kernel of each histogram between all regions, (histograms, regions, regions)."""

    kernels: Array
    abnormal: Array
    splits: Sequence[Split]
    say: Array | None = None
    """How much each region counts. Without it, all count the same."""

    def held_out(self, weights: Sequence[float], nu: float) -> tuple[Array, Array]:
        """The score of each region from an SVM that never saw its patient, and its truth."""
        kernel = np.tensordot(weights, self.kernels, 1)
        scores = []
        for train, test in self.splits:
            abnormal = self.abnormal[train]
            say = None if self.say is None else balanced(self.say[train], abnormal)
            svm = NuSVC(nu=feasible(nu, abnormal) if say is None else nu, kernel="precomputed")
            svm.fit(kernel[np.ix_(train, train)], abnormal, say)
            scores.append(svm.decision_function(kernel[np.ix_(test, train)]))
        return np.concatenate(scores), np.concatenate([self.abnormal[t] for _, t in self.splits])

    def likeness(self, weights: Sequence[float]) -> Array:
        """Each region's kernel with the nearest one of the other patients."""
        kernel = np.tensordot(weights, self.kernels, 1)
        return np.concatenate([kernel[np.ix_(b, a)].max(axis=1) for a, b in self.splits])


def feasible(nu: float, abnormal: Array) -> float:
    """ν cannot pass twice the share of the rarer class."""
    return float(min(nu, 1.9 * min(abnormal.mean(), 1 - abnormal.mean())))


def balanced(say: Array, abnormal: Array) -> Array:
    """Weights with a mean of 1, in which the two classes count the same, however rare one is."""
    totals = np.where(abnormal, say[abnormal].sum(), say[~abnormal].sum())
    return np.asarray(say / totals * len(say) / 2)


def least_likeness(trial: Trial, weights: Sequence[float]) -> float:
    return _UNFAMILIAR * float(np.percentile(trial.likeness(weights), 1))


def balanced_accuracy(scores: Array, abnormal: Array) -> float:
    right = (scores > 0) == abnormal
    return float(np.mean([right[abnormal == kind].mean() for kind in set(abnormal)]))


def scan_nu(trial: Trial, weights: Sequence[float]) -> tuple[float, Array]:
    """Among values that do about equally well, the largest gives the smoothest boundary."""
    scan = np.array([balanced_accuracy(*trial.held_out(weights, nu)) for nu in NU_GRID])
    return max(np.compress(scan > scan.max() - _WORTH, NU_GRID).tolist()), scan


def tune_weights(trial: Trial, first: Sequence[float], nu: float) -> list[float]:
    """Halves or doubles each weight in turn, where that lowers the held-out hinge loss."""

    def loss(weights: Array) -> float:
        scores, abnormal = trial.held_out(weights.tolist(), nu)
        return float(np.maximum(0, 1 - np.where(abnormal, scores, -scores)).mean())

    best = np.array(first)
    least = loss(best)
    for index in range(len(best)):
        for factor in _FACTORS:
            tried = best * np.where(np.arange(len(best)) == index, factor, 1)
            tried /= tried.sum()
            if (found := loss(tried)) < (1 - _WORTH) * least:
                best, least = tried, found
                break
    return [round(weight, 4) for weight in best.tolist()]


def fit_band(scores: Array, abnormal: Array) -> tuple[float, float]:
    """The scores between which neither label is sure, by Platt's logistic curve."""
    if len(set(abnormal)) < 2:
        return -_WIDEST_BAND, _WIDEST_BAND
    curve = LogisticRegression(class_weight="balanced").fit(scores[:, None], abnormal)
    chances = np.array([1 - SURE[Label.NORMAL], SURE[Label.ABNORMAL]])
    odds = np.log(chances / (1 - chances))
    low, high = (odds - curve.intercept_.item()) / max(curve.coef_.item(), 1e-6)
    return (
        round(float(np.clip(low, -_WIDEST_BAND, -_LEAST_BAND)), 3),
        round(float(np.clip(high, _LEAST_BAND, _WIDEST_BAND)), 3),
    )
