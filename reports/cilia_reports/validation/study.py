"""A validation study: every patient's label and Report, and all that follows from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean, median
from typing import TypeVar

from cilia.v1.report_pb2 import Finding, Provenance, Report, VideoResult
from cilia_core.accuracy import SCORED, Tally
from cilia_core.cohort.reference import Reading, Reference
from cilia_core.vocabulary import Label, Prevents
from cilia_reports.validation.agreement import (
    MIN_PAIRS,
    BlandAltman,
    Concordance,
    bland_altman,
    concordance,
    prediction_interval,
)

MIN_HEALTHY = 5
"""With fewer patients, a normal range is too wide to be of use."""
_SPAN_C = 3
"""Temperatures within this span share a normal range."""
T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    patient: str
    reference: Reference
    report: Report | None = None
    error: str = ""
    """Why there is no Report."""
    evidence: str = ""
    """The address of the patient's own page, relative to the study's."""
    signed_pdf: bytes | None = None
    """What to write at that address, where the evidence is a signed report."""

    @property
    def label(self) -> str:
        return self.reference.conclusion.label or ""

    @property
    def verdict(self) -> str:
        return self.report.verdict if self.report else ""

    @property
    def cbf_hz(self) -> float | None:
        return self.report.cbf_hz if self.report and self.report.HasField("cbf_hz") else None

    @property
    def lab_cbf_hz(self) -> float | None:
        return fmean(given.values()) if (given := self.reference.frequencies_hz) else None

    @property
    def outcome(self) -> str:
        if self.label not in SCORED:
            return "not scored"
        if self.verdict not in SCORED:
            return "undecided"
        if self.verdict == self.label:
            return "agrees"
        return "false normal" if self.label == Label.ABNORMAL else "false abnormal"


@dataclass(frozen=True)
class SetAside:
    entry: Entry
    video: VideoResult

    @property
    def causes(self) -> list[Finding]:
        barring = Prevents.STROKE, Prevents.ANYTHING
        return [finding for finding in self.video.findings if finding.prevents in barring]


@dataclass(frozen=True)
class NormalRange:
    temperature_c: float | None
    sample: str
    patients: int
    limits_hz: tuple[float, float] | None
    """None with fewer than MIN_HEALTHY patients."""

    @property
    def options(self) -> str:
        """For `cilia-client analyze`."""
        if self.limits_hz is None:
            return ""
        text = "--normal-range {:g} {:g}".format(*self.limits_hz)
        if self.temperature_c is not None:
            text += f" --temperature {self.temperature_c:g}"
        return f"{text} --sample {self.sample}" if self.sample else text


@dataclass(frozen=True)
class Study:
    entries: Sequence[Entry]
    provenance: Provenance
    date: str
    precision: float
    """The half-width that the lab wants of the intervals of sensitivity and specificity."""
    from_reviews: bool = False
    """Whether the labels are the conclusions of readers who could see Cilia's verdict."""

    @cached_property
    def tally(self) -> Tally:
        return Tally.of((entry.label, entry.verdict) for entry in self.entries)

    @property
    def disagreements(self) -> list[Entry]:
        """The gravest first."""
        order = "false normal", "false abnormal", "undecided"
        return [entry for outcome in order for entry in self.entries if entry.outcome == outcome]

    @property
    def labels(self) -> Counter[Reading]:
        """Each label as it was written, with its number of patients."""
        return Counter(entry.reference.conclusion for entry in self.entries)

    @property
    def unplaced(self) -> list[str]:
        own = ((e.reference.conclusion, *e.reference.readers.values()) for e in self.entries)
        return sorted({r.written for readings in own for r in readings if r.unplaced})

    @property
    def videos(self) -> list[tuple[Entry, VideoResult]]:
        return [(e, video) for e in self.entries if e.report for video in e.report.videos]

    @property
    def set_aside(self) -> list[SetAside]:
        return [SetAside(entry, video) for entry, video in self.videos if video.set_aside]

    @property
    def sharing_a_video(self) -> list[list[str]]:
        """Groups of patients who have a copy of one video, and so are not independent."""
        owners = defaultdict[str, set[str]](set)
        for entry, video in self.videos:
            owners[video.sha256].add(entry.patient)
        groups = {tuple(sorted(own)) for digest, own in owners.items() if digest and len(own) > 1}
        return list(map(list, sorted(groups)))

    @property
    def more_patients(self) -> dict[Label, int]:
        """Of each label, for the precision of its rate over all patients."""
        rates = {label: self.tally.over_all(label) for label in SCORED}
        return {
            k: rate.patients_needed(self.precision) - rate.patients for k, rate in rates.items()
        }

    @cached_property
    def frequency_agreement(self) -> dict[tuple[str, str], BlandAltman]:
        """Of Cilia with the lab, and between the lab's readers. A patient is one pair."""
        both = ((entry.cbf_hz, entry.lab_cbf_hz) for entry in self.entries)
        paired = {
            ("Cilia", "the lab"): [(a, b) for a, b in both if a is not None and b is not None]
        }
        paired |= self._paired(lambda reference: reference.frequencies_hz)
        return {
            who: bland_altman(pairs) for who, pairs in paired.items() if len(pairs) >= MIN_PAIRS
        }

    @cached_property
    def reader_agreement(self) -> dict[tuple[str, str], Concordance]:
        paired = self._paired(lambda r: {who: x.label for who, x in r.readers.items() if x.label})
        return {who: concordance(pairs) for who, pairs in paired.items()}

    @cached_property
    def normal_ranges(self) -> list[NormalRange]:
        """From the patients whom the lab labelled normal, whatever their verdict."""
        healthy = [e.report for e in self.entries if e.report and e.label == Label.NORMAL]
        measured = [report for report in healthy if report.HasField("cbf_hz")]
        return [_normal_range(group) for group in _by_conditions(measured)]

    def _paired(
        self, readings: Callable[[Reference], Mapping[str, T]]
    ) -> dict[tuple[str, str], list[tuple[T, T]]]:
        paired = defaultdict(list)
        for entry in self.entries:
            own = readings(entry.reference)
            for first, second in combinations(sorted(own), 2):
                paired[first, second].append((own[first], own[second]))
        return dict(paired)


def _by_conditions(reports: Sequence[Report]) -> Iterator[list[Report]]:
    kinds = defaultdict(list)
    for report in sorted(reports, key=lambda report: report.conditions.temperature_c):
        kinds[report.conditions.sample, report.conditions.HasField("temperature_c")].append(report)
    for left in kinds.values():
        while left:
            warmest_c = left[0].conditions.temperature_c + _SPAN_C
            yield (group := [r for r in left if r.conditions.temperature_c <= warmest_c])
            left = left[len(group) :]


def _normal_range(reports: Sequence[Report]) -> NormalRange:
    conditions, temperature_c, limits_hz = reports[0].conditions, None, None
    if conditions.HasField("temperature_c"):
        temperature_c = round(median(report.conditions.temperature_c for report in reports), 1)
    if len(reports) >= MIN_HEALTHY:
        low, high = prediction_interval([report.cbf_hz for report in reports])
        limits_hz = max(1, math.floor(10 * low)) / 10, (math.floor(10 * high) + 1) / 10
    return NormalRange(temperature_c, conditions.sample, len(reports), limits_hz)
