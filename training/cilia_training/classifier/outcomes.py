"""How well verdicts match a cohort's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from cilia.v1.report_pb2 import Report
from cilia_core.intervals import Estimate, wilson
from cilia_core.vocabulary import Verdict


@dataclass(frozen=True)
class Outcome:
    patient: str
    abnormal: bool
    report: Report

    @property
    def decisive(self) -> bool:
        return self.report.verdict in (Verdict.NORMAL, Verdict.ABNORMAL)

    @property
    def right(self) -> bool:
        return self.report.verdict == (Verdict.ABNORMAL if self.abnormal else Verdict.NORMAL)

    @property
    def regions(self) -> int:
        return sum(len(video.regions) for video in self.report.videos if not video.set_aside)

    def mean_score(self, classifier: str) -> float | None:
        regions = (region for video in self.report.videos for region in video.regions)
        scores = [region.scores[classifier] for region in regions if classifier in region.scores]
        return fmean(scores) if scores else None


def rates(outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
    """Sensitivity, specificity and accuracy are among decisive verdicts; the others, among all.

    Repeats of a cross-validation are averaged. Intervals count patients, not repeats.
    """
    decisive = [outcome for outcome in outcomes if outcome.decisive]
    trials = {
        "sensitivity": [(o, o.right) for o in decisive if o.abnormal],
        "specificity": [(o, o.right) for o in decisive if not o.abnormal],
        "accuracy": [(o, o.right) for o in decisive],
        "inconclusive": [(o, o.report.verdict == Verdict.INCONCLUSIVE) for o in outcomes],
        "insufficient": [(o, o.report.verdict == Verdict.INSUFFICIENT) for o in outcomes],
    }
    return {name: _rate(results) for name, results in trials.items() if results}


def accuracy_by_regions(outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
    """Figure S5. Here a verdict that is not decisive counts as wrong."""
    bands = {"0 to 2": range(3), "3 to 5": range(3, 6), "6 to 11": range(6, 12)}
    groups: dict[str, list[tuple[Outcome, bool]]] = {name: [] for name in [*bands, "12 or more"]}
    for outcome in outcomes:
        band = next((name for name, held in bands.items() if outcome.regions in held), "12 or more")
        groups[band].append((outcome, outcome.right))
    return {name: _rate(results) for name, results in groups.items() if results}


def _rate(results: Sequence[tuple[Outcome, bool]]) -> Estimate:
    patients = len({outcome.patient for outcome, _ in results})
    return wilson(patients * fmean(success for _, success in results), patients)
