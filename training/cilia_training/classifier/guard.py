"""Holds a new classifier against the one that it came from, on the same held-out patients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cilia_core.intervals import Estimate
from cilia_core.vocabulary import Verdict
from cilia_training.classifier.outcomes import Outcome
from cilia_training.intervals import patient_bootstrap

_UNDECIDED, _FALSE_ABNORMAL, _FALSE_NORMAL = 1, 2, 4
"""What each failure costs. A wrong verdict is worse than none, and worst for a sick child."""
_RANKS: dict[str, int] = {Verdict.NORMAL: -1, Verdict.ABNORMAL: 1}
_CHANCE, _SHUFFLES = 0.025, 10_000
"""That is the usual two-sided 5%. It takes at least four patients of each class."""


@dataclass(frozen=True)
class Comparison:
    new: Sequence[Outcome]
    """One for each patient, from a classifier that never saw them."""
    old: Sequence[Outcome]
    """Of some or all of them, from the old bundle. Empty if that takes other features."""

    @property
    def paired(self) -> list[tuple[Outcome, Outcome]]:
        new = {outcome.patient: outcome for outcome in self.new}
        return [(old, new[old.patient]) for old in self.old]

    @property
    def change(self) -> Estimate | None:
        """In the cost for each patient. Below 0 the new one is better."""
        changes = np.array([cost(new) - cost(old) for old, new in self.paired])
        return patient_bootstrap(changes, np.arange(len(changes))) if self.old else None

    @property
    def objection(self) -> str:
        """Empty if there is none.

        Labels that mean nothing teach a classifier to abstain, which can cost less than being
        wrong. So its verdicts must also follow the labels beyond chance.
        """
        if self.change and self.change.value > 0:
            return "The new classifier does worse on held-out patients than the one it came from."
        if _chance(self.new) > _CHANCE:
            return (
                "The new classifier's verdicts on held-out patients follow their labels no "
                "better than chance could."
            )
        return ""

    def summary(self) -> str:
        if self.change is None:
            return "The old bundle takes other features, and could not be compared."
        better = sum(cost(new) < cost(old) for old, new in self.paired)
        worse = sum(cost(new) > cost(old) for old, new in self.paired)
        return (
            f"Of {len(self.old)} patients, {better} fare better with the new classifier and "
            f"{worse} worse. The cost for each changes by {self.change}."
        )


def cost(outcome: Outcome) -> int:
    if outcome.right:
        return 0
    if not outcome.decisive:
        return _UNDECIDED
    return _FALSE_NORMAL if outcome.abnormal else _FALSE_ABNORMAL


def _chance(outcomes: Sequence[Outcome]) -> float:
    """How often shuffled labels follow the verdicts as well: a one-sided permutation test.

    An undecided verdict lies halfway between the two others.
    """
    ranks = np.array([_RANKS.get(outcome.report.verdict, 0) for outcome in outcomes])
    abnormal = np.array([outcome.abnormal for outcome in outcomes])
    shuffled = np.random.default_rng(0).permuted(np.tile(abnormal, (_SHUFFLES, 1)), axis=1)
    return float(np.mean(shuffled @ ranks >= abnormal @ ranks))


def typical(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Each patient's middle outcome among the repeats of a cross-validation; of two, the worse."""
    by_patient: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        by_patient.setdefault(outcome.patient, []).append(outcome)
    return [sorted(own, key=cost)[len(own) // 2] for own in by_patient.values()]
