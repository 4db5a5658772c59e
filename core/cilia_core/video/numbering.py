"""The numbers in file names: which ones count or time the frames, and what order they give."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np

from cilia_core.arrays import Array
from cilia_core.video.timing import arrival_run, regular_run

_NUMBER = re.compile(r"-?\d{1,30}")
_TIME_OF_DAY = re.compile(r"(?:(?:19|20)\d{6})?([01]\d|2[0-3])([0-5]\d)([0-5]\d)(\d{3}|\d{6}|)")
_UNIX_TIME = re.compile(r"[12]\d{9}")
_LONGEST_PAUSE_S = 2
"""Between two frames of one recording, by the clock in their names."""

Column = Sequence[str]
"""One of the numbers in names that are otherwise alike, as text, for each name."""


class Named(Protocol):
    @property
    def name(self) -> str: ...


File = TypeVar("File", bound=Named)


def natural_key(file: Named) -> list[int | str]:
    pieces = re.split(r"(\d+)", file.name.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def numbered_series(images: Iterable[File]) -> list[list[File]]:
    """Images whose names differ only in their frame's number and time, each series in order."""
    alike: dict[str, list[File]] = {}
    for image in images:
        alike.setdefault(_NUMBER.sub("#", image.name.lower()), []).append(image)
    series: list[list[File]] = []
    for files in alike.values():
        clock_s, counter, labels = _numbers([file.name for file in files])
        last: dict[tuple[int, ...], tuple[float, list[File]]] = {}
        for index in sorted(range(len(files)), key=lambda i: (clock_s[i], counter[i])):
            label = tuple(column[index] for column in labels)
            if label not in last or clock_s[index] - last[label][0] >= _LONGEST_PAUSE_S:
                series.append(own := [])
            else:
                own = last[label][1]
            own.append(files[index])
            last[label] = clock_s[index], own
    return series


def unbroken_run(names: Sequence[str]) -> range:
    """The longest run of a series in which, by their names, no frame is missing."""
    clock_s, counter, _ = _numbers(names)
    steps = np.array([number - counter[0] for number in counter], float)
    if (np.diff(steps) > 0).all() and np.median(np.diff(steps)) == 1:
        return regular_run(steps)[0]
    times = clock_s if np.ptp(clock_s) else steps
    return arrival_run(times)[0] if len(np.unique(times)) > len(names) / 32 else range(len(names))


def _numbers(names: Sequence[str]) -> tuple[Array, list[int], list[list[int]]]:
    """For each name: the time in it (or 0), its frame number, and the numbers of its series."""
    columns: list[Column] = list(zip(*(_NUMBER.findall(name) for name in names), strict=False))
    clock_s, columns = _without_clock(columns) or (np.zeros(len(names)), columns)
    # The counter varies most. Among equals it is the one with the smallest steps, then the last.
    counter, *others = sorted(
        map(_values, [*reversed(columns), ["0"] * len(names)]),
        key=lambda values: (-len(set(values)), max(values) - min(values)),
    )
    order = sorted(range(len(names)), key=counter.__getitem__)

    def is_stamp(values: list[int]) -> bool:
        rising = all(values[a] <= values[b] for a, b in pairwise(order))
        return rising and len(set(values)) > len(values) / 8

    return clock_s, counter, [values for values in others if not is_stamp(values)]


def _values(column: Column) -> list[int]:
    # Phantom counts from before its trigger. A dash that every name has is no sign.
    signed = not all(text.startswith("-") for text in column)
    return [int(text) if signed else abs(int(text)) for text in column]


def _without_clock(columns: list[Column]) -> tuple[Array, list[Column]] | None:
    """The seconds on a clock that runs in the names, and the other columns."""
    digits = [[text.lstrip("-") for text in column] for column in columns]
    for start in reversed(range(len(digits))):
        for stop in (start + 3, start + 1):
            parts = digits[start:stop]
            if stop > len(digits) or (len(parts) == 3 and any(len(p[0]) != 2 for p in parts)):
                continue
            texts = list(map("".join, zip(*parts, strict=True)))
            if (clock_s := _seconds(texts)) is None or np.ptp(np.floor(clock_s)) == 0:
                continue
            fraction = _fraction(digits[stop]) if stop < len(digits) else None
            if fraction is not None:
                return clock_s + fraction, columns[:start] + columns[stop + 1 :]
            # Without a fraction, six digits may as well be a counter.
            if len(parts) == 3 or (len(texts[0]) > 6 and _fraction(texts) is not None):
                return clock_s, columns[:start] + columns[stop:]
    return None


def _seconds(texts: Column) -> Array | None:
    if all(map(_UNIX_TIME.fullmatch, texts)):
        return np.array([float(int(text) - int(texts[0])) for text in texts])
    seconds = []
    for text in texts:
        if not (time := _TIME_OF_DAY.fullmatch(text)):
            return None
        seconds.append(3600 * int(time[1]) + 60 * int(time[2]) + float(f"{time[3]}.{time[4]}"))
    return np.array(seconds)


def _fraction(column: Column) -> Array | None:
    """A column as the decimals of a second, unless it counts in steps of one."""
    distinct = sorted(set(map(int, column)))
    steps = [after - before for before, after in pairwise(distinct)]
    scale = 10 ** max(map(len, column))
    counts = steps.count(1) > len(steps) / 2 and distinct[-1] < 0.9 * scale
    return None if counts or len(distinct) < 8 else np.array([int(t) / scale for t in column])
