"""Verdicts against labels: the counts, and the rates that follow from them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Self

from cilia_core.intervals import Estimate, wilson
from cilia_core.vocabulary import Label, Verdict

SCORED = Label.NORMAL, Label.ABNORMAL
"""The labels that a verdict can agree with."""


@dataclass(frozen=True)
class Rate:
    hits: int
    patients: int

    @property
    def estimate(self) -> Estimate | None:
        return wilson(self.hits, self.patients) if self.patients else None

    def __str__(self) -> str:
        if (share := self.estimate) is None:
            return "no patients"
        interval = f"{share.low:.1%} to {share.high:.1%}"
        return f"{self.hits} of {self.patients}, {share.value:.1%} ({interval})"

    def patients_needed(self, half_width: float) -> int:
        """How many in all make the interval this narrow on either side.

        It plans for the middle of today's interval, since a rate of 100% seldom lasts.
        """
        share = (now.low + now.high) / 2 if (now := self.estimate) else 0.5
        if now and now.high - now.low <= 2 * half_width:
            return self.patients
        planned = ((n, wilson(share * n, n)) for n in count(self.patients + 1))
        return next(n for n, then in planned if then.high - then.low <= 2 * half_width)


@dataclass(frozen=True)
class Tally:
    counts: Counter[tuple[str, str]]
    """By label and verdict. The verdict is empty for a patient who could not be analysed."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        return cls(Counter(pairs))

    def table(self) -> dict[str, dict[str, int]]:
        return {label: {v: self.counts[label, v] for v in Verdict} for label in SCORED}

    def patients(self, label: str) -> int:
        return sum(number for (own, _), number in self.counts.items() if own == label)

    def over_all(self, label: Label) -> Rate:
        """Sensitivity for the abnormal label, specificity for the normal. No verdict is a miss."""
        return Rate(self.counts[label, label], self.patients(label))

    def over_decisive(self, label: Label) -> Rate:
        """The same among the patients who were called normal or abnormal."""
        return Rate(self.counts[label, label], sum(self.counts[label, v] for v in SCORED))

    def rates(self) -> dict[str, Rate]:
        decisive = sum(self.over_decisive(label).patients for label in SCORED)
        return {
            "sensitivity over all patients": self.over_all(Label.ABNORMAL),
            "specificity over all patients": self.over_all(Label.NORMAL),
            "sensitivity over decisive verdicts": self.over_decisive(Label.ABNORMAL),
            "specificity over decisive verdicts": self.over_decisive(Label.NORMAL),
            "decisive verdicts": Rate(decisive, sum(map(self.patients, SCORED))),
        }
