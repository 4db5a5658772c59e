"""Estimates with 95% intervals, and splits, that treat the patient as the unit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"

    def rounded(self) -> dict[str, float]:
        return {name: round(value, 4) for name, value in asdict(self).items()}


def patient_bootstrap(values: Array, patients: Array, *, draws: int = 2000) -> Estimate:
    """The mean of some values, with the percentile interval from resampling whole patients."""
    _, owner = np.unique(patients, return_inverse=True)
    totals, counts = np.bincount(owner, values), np.bincount(owner)
    drawn = np.random.default_rng(0).integers(len(counts), size=(draws, len(counts)))
    low, high = np.percentile(totals[drawn].sum(axis=1) / counts[drawn].sum(axis=1), (2.5, 97.5))
    return Estimate(float(values.mean()), float(low), float(high))


def patient_folds(patients: Sequence[str], folds: int, seed: int) -> Array:
    """The fold of each item, such that no patient is in two."""
    names, owner = np.unique(patients, return_inverse=True)
    if len(names) < folds:
        raise InputError(f"{folds} folds need as many patients, and there are {len(names)}.")
    fold: Array = np.random.default_rng(seed).permutation(len(names))[owner] % folds
    return fold


def wilson(successes: float, trials: int) -> Estimate:
    """A proportion with its Wilson score interval, which stays honest at 0% and 100%."""
    share, spread = successes / trials, 1.96**2 / trials
    centre = (share + spread / 2) / (1 + spread)
    half = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return Estimate(float(share), max(0.0, centre - half), min(1.0, centre + half))
