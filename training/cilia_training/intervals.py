"""Estimates with 95% intervals, and splits, that treat the patient as the unit."""

from collections.abc import Sequence

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.intervals import Estimate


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
