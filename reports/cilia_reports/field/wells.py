"""The wells of an experiment, and each condition's statistics with the well as their unit.

The videos of one well share its cells and its medium, so they are averaged before anything else.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from cilia.v1.experiment_pb2 import FieldReport, FieldVideo
from cilia_reports.field.intervals import Mean, difference, mean_of

MEASURES = (
    "cbf_hz",
    "active_fraction",
    "wavelength_um",
    "wave_speed_um_s",
    "coherence_length_um",
    "beat_order",
    "circling_fraction",
    "transport_speed_um_s",
    "wavelength_px",
    "wave_speed_px_s",
    "coherence_length_px",
    "transport_speed_px_s",
)
"""The values of a Field that can be averaged. Directions depend on how each well was turned."""
_SHARES = "active_fraction", "beat_order", "circling_fraction"
"""Those of MEASURES that end at 1. None of MEASURES is negative."""
_ROLES = {
    "well": r"(plate|well|insert)( (id|name|number|no))?",
    "condition": r"(condition|treatment|drug|compound|group|dose|concentration)( .*)?",
    "time": r"(time ?(point)?|t|day|hours?|minutes?)"
    r"( (in )?(s|secs?|mins?|h|hrs?|d|seconds|minutes|hours|days))?",
}
"""How people head the columns that shape an experiment. Several of one role are joined."""
_CONTROL = re.compile(r"\b(baseline|before|pre|control|ctrl|vehicle|untreated|dmso)\b", re.I)
_TIME = re.compile(r"(?:t|d|day)? ?=? ?(-?\d+(?:[.,]\d+)?) ?([smhd]?)[a-z]*", re.I)
_CLOCK = re.compile(r"(\d+):(\d\d)(?::\d\d)?")
_MINUTES = {"": 1, "s": 1 / 60, "m": 1, "h": 60, "d": 1440}


@dataclass(frozen=True)
class Reading:
    """One well under one condition at one time."""

    well: str
    condition: str
    time: str
    videos: tuple[FieldVideo, ...]
    values: Mapping[str, float]
    """The mean of its videos, for each of MEASURES that any of them has."""
    changes: Mapping[str, float]
    """Each value less the same well's at its baseline. Empty for the baseline itself."""


@dataclass(frozen=True)
class Group:
    """The wells of one condition at one time. Each mapping is by measure."""

    condition: str
    time: str
    readings: tuple[Reading, ...]
    means: Mapping[str, Mean]
    changes: Mapping[str, Mean]
    """From each well's own baseline."""
    differences: Mapping[str, Mean]
    """From the control's wells at the same time, where those are other wells."""


@dataclass(frozen=True)
class Comparison:
    conditions: tuple[str, ...]
    """The control comes first: one that is named so, or else the sheet's first."""
    times: tuple[str, ...]
    groups: tuple[Group, ...]

    @property
    def readings(self) -> list[Reading]:
        return [reading for group in self.groups for reading in group.readings]


def compare(report: FieldReport) -> Comparison:
    """Without a column for the well, each video is a well of its own."""
    headings = {role: [h for h in report.columns if _has_role(h, role)] for role in _ROLES}
    names_wells = any("plate" not in heading.casefold() for heading in headings["well"])
    videos: dict[tuple[str, str, str], list[FieldVideo]] = defaultdict(list)
    for number, video in enumerate(report.videos, 1):
        well, condition, time = (
            " ".join(filter(None, (video.columns.get(h) for h in headings[role])))
            for role in _ROLES
        )
        videos[well if names_wells and well else f"video {number}", condition, time].append(video)
    conditions = sorted(dict.fromkeys(key[1] for key in videos), key=_is_treated)
    times = _in_time_order(dict.fromkeys(key[2] for key in videos))
    ranks = {
        name: {text: n for n, text in enumerate(texts)}
        for name, texts in (("time", times), ("condition", conditions))
    }

    by_well: dict[str, list[Reading]] = defaultdict(list)
    for key in sorted(videos, key=lambda key: (ranks["time"][key[2]], ranks["condition"][key[1]])):
        by_well[key[0]].append(Reading(*key, tuple(videos[key]), _averaged(videos[key]), {}))
    cells: dict[tuple[str, str], list[Reading]] = defaultdict(list)
    for readings in by_well.values():
        for reading in readings:
            cells[reading.condition, reading.time].append(_with_changes(reading, readings))
    order = sorted(cells, key=lambda key: (ranks["condition"][key[0]], ranks["time"][key[1]]))
    groups = (_group(cells[key], cells.get((conditions[0], key[1]), [])) for key in order)
    return Comparison(tuple(conditions), tuple(times), tuple(groups))


def minutes(time: str) -> float | None:
    """A time point such as "30", "2 h" or "1:30". A bare number is taken as it is."""
    if clock := _CLOCK.fullmatch(time):
        return 60 * float(clock[1]) + float(clock[2])
    if written := _TIME.fullmatch(time):
        return float(written[1].replace(",", ".")) * _MINUTES[written[2].lower()]
    return None


def _has_role(heading: str, role: str) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", heading.casefold()))
    return bool(re.fullmatch(_ROLES[role], words))


def _is_treated(text: str) -> bool:
    return not _CONTROL.search(text.replace("_", " "))


def _in_time_order(times: Iterable[str]) -> list[str]:
    """A baseline by name, then numbers by size, then other words as the sheet has them."""

    def rank(time: str) -> tuple[bool, float]:
        return _is_treated(time), math.inf if (value := minutes(time)) is None else value

    return sorted(times, key=rank)


def _averaged(videos: Sequence[FieldVideo]) -> dict[str, float]:
    fields = [{field.name: value for field, value in video.field.ListFields()} for video in videos]
    return {name: fmean(values) for name, values in _by_measure(fields).items()}


def _by_measure(rows: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
    listed = list(rows)
    values = {name: [row[name] for row in listed if name in row] for name in MEASURES}
    return {name: found for name, found in values.items() if found}


def _with_changes(reading: Reading, of_well: Sequence[Reading]) -> Reading:
    """A well's baseline is its first reading. Of several then, that of the same condition."""
    earliest = [other for other in of_well if other.time == of_well[0].time]
    alike = [other for other in earliest if other.condition == reading.condition]
    has_course = len(earliest) < len(of_well)
    baseline = alike[0] if alike and has_course else earliest[0]
    if baseline is reading:
        return reading
    shared = [name for name in reading.values if name in baseline.values]
    return replace(reading, changes={n: reading.values[n] - baseline.values[n] for n in shared})


def _group(readings: Sequence[Reading], control: Sequence[Reading]) -> Group:
    means, changes, control_means = (
        {name: mean_of(values) for name, values in _by_measure(rows).items()}
        for rows in (
            [reading.values for reading in readings],
            [reading.changes for reading in readings],
            [reading.values for reading in control],
        )
    )
    # A well that is its own control has a change, and no difference between two samples.
    paired = any(reading.changes and not reading.time for reading in readings)
    compared = control_means if readings is not control and not paired else {}
    differences = {n: difference(means[n], compared[n]) for n in means if n in compared}
    means = {n: replace(means[n], possible=(0, 1 if n in _SHARES else math.inf)) for n in means}
    first = readings[0]
    return Group(first.condition, first.time, tuple(readings), means, changes, differences)
