"""How well verdicts match a cohort's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from cilia.v1.report_pb2 import Report
from cilia_core.accuracy import Rate, Tally
from cilia_core.vocabulary import Label, Verdict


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


def tally(outcomes: Sequence[Outcome]) -> Tally:
    labels = {True: Label.ABNORMAL, False: Label.NORMAL}
    return Tally.of((labels[outcome.abnormal], outcome.report.verdict) for outcome in outcomes)


def accuracy_by_regions(outcomes: Sequence[Outcome]) -> dict[str, Rate]:
    """Figure S5. Here a verdict that is not decisive counts as wrong."""
    bands = {"0 to 2": range(3), "3 to 5": range(3, 6), "6 to 11": range(6, 12)}
    groups: dict[str, list[bool]] = {name: [] for name in [*bands, "12 or more"]}
    for outcome in outcomes:
        band = next((name for name, held in bands.items() if outcome.regions in held), "12 or more")
        groups[band].append(outcome.right)
    return {name: Rate(sum(right), len(right)) for name, right in groups.items() if right}
