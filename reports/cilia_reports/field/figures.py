"""The charts of an experiment's page, from its wells and its videos."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise

from cilia.v1.field_pb2 import FieldBox
from cilia_core.rpc.wire import SPECTRUM_STEP_HZ
from cilia_reports.field.charts import Chart, Point, Series, chart
from cilia_reports.field.wells import Comparison, Group, minutes

_PALETTE = "#5b6470", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
"""Grey for the control, and then Okabe and Ito's colours."""
_CLASS_HZ = 0.5


@dataclass(frozen=True)
class Shown:
    """A measure as the page shows it."""

    name: str
    title: str
    unit: str
    factor: float = 1
    change_unit: str = ""
    including: tuple[float, ...] = ()


FREQUENCY = Shown("cbf_hz", "Beat frequency", "Hz", including=(0,))
ACTIVE_AREA = Shown("active_fraction", "Active area", "%", 100, "points", (0, 100))
_TRANSPORT = (
    Shown("transport_speed_um_s", "Transport", "µm/s", including=(0,)),
    Shown("transport_speed_px_s", "Transport", "px/s", including=(0,)),
)


def shown_measures(comparison: Comparison) -> list[Shown]:
    """Transport is among them where it was measured, in micrometres if every well has those."""
    values = [reading.values for reading in comparison.readings]
    in_um, in_px = (sum(shown.name in each for each in values) for shown in _TRANSPORT)
    return [FREQUENCY, ACTIVE_AREA, *([_TRANSPORT[in_um < in_px]] if in_px else [])]


def condition_colours(comparison: Comparison) -> dict[str, str]:
    return dict(zip(comparison.conditions, cycle(_PALETTE[len(comparison.conditions) == 1 :])))


def level_charts(comparison: Comparison, *, change: bool) -> list[Chart]:
    """Each well and each condition's mean: over the time points, or else side by side."""
    charts = (_levels(comparison, shown, change) for shown in shown_measures(comparison))
    return list(filter(None, charts))


def distribution_charts(comparison: Comparison) -> list[Chart]:
    """For each time point, each condition's histogram of frequency. Wells weigh the same."""
    colours = condition_colours(comparison)
    histograms = [(group, _histogram(group)) for group in comparison.groups]
    if not (classes := [number for _, shares in histograms for number in shares]):
        return []
    numbers = range(max(0, min(classes) - 1), max(classes) + 2)
    highest = max(share for _, shares in histograms for share in shares.values())
    charts = []
    for time in comparison.times:
        series = [
            Series(colours[group.condition], [(n * _CLASS_HZ, shares.get(n, 0)) for n in numbers])
            for group, shares in histograms
            if group.time == time and shares
        ]
        title = f"Share of the active area, %{f', at {time}' if time else ''}"
        charts.append(chart(title, "Beat frequency, Hz", series, including=(0, highest)))
    return list(filter(None, charts))


def timeline_charts(comparison: Comparison) -> list[Chart]:
    """A line for each video that is long enough to have one."""
    colours = condition_colours(comparison)
    timelines = [
        (colours[reading.condition], video.field.timeline)
        for reading in comparison.readings
        for video in reading.videos
        if len(video.field.timeline) > 1
    ]
    frequencies = [Series(c, [(m.time_s, m.cbf_hz or None) for m in t]) for c, t in timelines]
    areas = [Series(c, [(m.time_s, 100 * m.active_fraction) for m in t]) for c, t in timelines]
    charts = (
        chart(
            f"{shown.title}, {shown.unit}", "Time in the video, s", lines, including=shown.including
        )
        for shown, lines in ((FREQUENCY, frequencies), (ACTIVE_AREA, areas))
    )
    return list(filter(None, charts))


def box_charts(box: FieldBox) -> list[Chart]:
    trace = [(box.trace_start_s + n / box.trace_fps, grey) for n, grey in enumerate(box.trace)]
    peak = max(box.spectrum, default=0) or 1
    spectrum = [(n * SPECTRUM_STEP_HZ, power / peak) for n, power in enumerate(box.spectrum)]
    charts = (
        chart("Grey level, less its mean", "Time, s", [Series(_PALETTE[1], trace)]),
        chart("Power, as a share of its peak", "Frequency, Hz", [Series(_PALETTE[1], spectrum)]),
    )
    return list(filter(None, charts))


def _levels(comparison: Comparison, shown: Shown, change: bool) -> Chart | None:
    conditions, over_time = comparison.conditions, len(comparison.times) > 1
    names = _places(comparison.times) if over_time else _in_a_row(conditions)
    place = {name: x for x, name in names.items()}
    gap = (max(names) - min(names)) / (len(names) - 1) if len(names) > 1 else 1
    series = []
    for number, (condition, colour) in enumerate(condition_colours(comparison).items()):
        # Conditions that share a time point stand a little apart.
        apart = 0.3 * gap * ((number + 0.5) / len(conditions) - 0.5) * over_time
        dots: list[Point] = []
        means: list[Point] = []
        intervals = []
        for group in (group for group in comparison.groups if group.condition == condition):
            x = place[group.time if over_time else condition] + apart
            dots += _wells(
                group, shown, change, x, 0.12 * gap / (len(conditions) if over_time else 1)
            )
            if mean := (group.changes if change else group.means).get(shown.name):
                means.append((x, shown.factor * mean.value))
                if ends := mean.interval:
                    intervals.append((x, shown.factor * ends[0], shown.factor * ends[1]))
        series.append(Series(colour, means if over_time else (), dots, means, intervals))
    unit = (change and shown.change_unit) or shown.unit
    title = f"Change in {shown.title.lower()}, {unit}" if change else f"{shown.title}, {unit}"
    including = (0,) if change else shown.including
    return chart(title, "Time point" if over_time else "", series, names=names, including=including)


def _wells(group: Group, shown: Shown, change: bool, x: float, spread: float) -> Iterator[Point]:
    for number, reading in enumerate(group.readings):
        if (value := (reading.changes if change else reading.values).get(shown.name)) is not None:
            yield (
                x + 2 * spread * ((number + 0.5) / len(group.readings) - 0.5),
                shown.factor * value,
            )


def _places(times: Sequence[str]) -> dict[float, str]:
    """To scale, if all are numbers that lie far enough apart to be labelled."""
    places = {value: time for time in times if (value := minutes(time)) is not None}
    order = sorted(places)
    if len(places) < len(times):
        return _in_a_row(times)
    closest = min(later - earlier for earlier, later in pairwise(order))
    return places if closest > (order[-1] - order[0]) / (3 * len(times)) else _in_a_row(times)


def _in_a_row(names: Sequence[str]) -> dict[float, str]:
    return {float(number): name for number, name in enumerate(names)}


def _histogram(group: Group) -> dict[int, float]:
    """In percent, by the number of the class."""
    wells = [[v.field for v in r.videos if v.field.distribution] for r in group.readings]
    beating = list(filter(None, wells))
    shares: dict[int, float] = defaultdict(float)
    for fields in beating:
        for part in (part for field in fields for part in field.distribution):
            shares[round(part.cbf_hz / _CLASS_HZ)] += (
                100 * part.fraction / len(fields) / len(beating)
            )
    return shares
