"""Lays out small charts of lines, dots and intervals, which the page draws as SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

WIDTH, HEIGHT = 480, 260
LEFT, RIGHT, TOP, BOTTOM = 52, 468, 12, 216
"""The edges of the plot within the chart."""
_MAX_LINE_POINTS = 1000
_TICK_CHARACTERS = 64
"""So many fit along the horizontal axis."""

Point = tuple[float, float | None]
"""A line has a gap where a value is None."""


@dataclass(frozen=True)
class Series:
    colour: str
    line: Sequence[Point] = ()
    dots: Sequence[Point] = ()
    means: Sequence[Point] = ()
    intervals: Sequence[tuple[float, float, float]] = ()
    """x, and the two ends."""


@dataclass(frozen=True)
class Marks:
    """A series in the chart's own coordinates."""

    colour: str
    line: str
    intervals: str
    """The two as SVG paths."""
    dots: list[tuple[float, float]]
    means: list[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[Marks]


def chart(
    title: str,
    x_label: str,
    series: Sequence[Series],
    *,
    names: Mapping[float, str] | None = None,
    including: Iterable[float] = (),
) -> Chart | None:
    """None if there is nothing to draw.

    `names` label places on the horizontal axis instead of numbers. The vertical one always
    reaches the values `including`.
    """
    points = [p for s in series for p in (*s.line, *s.dots, *s.means)]
    if not (values := [y for _, y in points if y is not None]):
        return None
    values += [*including, *(end for s in series for _, *ends in s.intervals for end in ends)]
    y_ticks = _round_ticks(min(values), max(values))
    if names:
        room = (max(names) - min(names)) / (2 * len(names) - 2) if len(names) > 1 else 1
        x_ticks, (first, last) = _fitting(names), (min(names) - room, max(names) + room)
    else:
        x_ticks = _round_ticks(min(x for x, _ in points), max(x for x, _ in points))
        first, last = min(x_ticks), max(x_ticks)
    lowest, highest = min(y_ticks), max(y_ticks)

    def at(x: float, y: float) -> tuple[float, float]:
        across, up = (x - first) / (last - first), (y - lowest) / (highest - lowest)
        return round(LEFT + across * (RIGHT - LEFT), 1), round(BOTTOM + up * (TOP - BOTTOM), 1)

    def placed(points: Iterable[Point]) -> list[tuple[float, float]]:
        return [at(x, y) for x, y in points if y is not None]

    def path(runs: Iterable[Iterable[Point]]) -> str:
        pieces = (" ".join(f"{x},{y}" for x, y in placed(run)) for run in runs)
        return "".join(f"M{piece}h0" for piece in pieces if piece)

    def marks(s: Series) -> Marks:
        thinned = s.line[:: 1 + len(s.line) // _MAX_LINE_POINTS]
        line = path(run for _, run in groupby(thinned, lambda point: point[1] is None))
        intervals = path([(x, low), (x, high)] for x, low, high in s.intervals)
        return Marks(s.colour, line, intervals, placed(s.dots), placed(s.means))

    return Chart(
        title,
        x_label,
        [(at(x, 0)[0], text) for x, text in x_ticks.items()],
        [(at(0, y)[1], text) for y, text in y_ticks.items()],
        list(map(marks, series)),
    )


def _round_ticks(low: float, high: float) -> dict[float, str]:
    """About five, at multiples of 1, 2 or 5, from below `low` to above `high`."""
    if high - low < 1e-9:
        low, high = low - 1, high + 1
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * n for n in (1, 2, 5, 10) if power * n >= (high - low) / 6)
    counts = range(math.floor(low / step), math.ceil(high / step) + 1)
    return {count * step: f"{count * step:.6g}" for count in counts}


def _fitting(names: Mapping[float, str]) -> dict[float, str]:
    """As many of the names as fit, cut short where they must be."""
    step = math.ceil(4 * len(names) / _TICK_CHARACTERS)
    length = _TICK_CHARACTERS * step // len(names)
    shown = list(names.items())[::step]
    return {x: name if len(name) <= length else f"{name[: length - 1]}…" for x, name in shown}
