"""What a lab itself found in a patient, which Cilia's results are held against."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Self

from cilia_core.cohort.labels import Meanings
from cilia_core.cohort.sheets import Row
from cilia_core.vocabulary import Label

_LABEL_COLUMNS = "label", "diagnosis", "reference_standard", "reference"
"""The first of these that a sheet has holds the labels."""
_READER = r"(reader|observer|rater)_?[^\W_]+"
_FREQUENCY = re.compile(
    rf"((lab|manual|reference|{_READER})_)?(cbf|(beat_)?frequency)(_{_READER})?(_(in_)?hz)?"
)
_NOT_MEASURED = "", "-", "–", "na", "n/a", "nd"
_MAX_HZ = 100


@dataclass(frozen=True)
class Reading:
    written: str = ""
    label: Label | None = None
    """None for a blank, and for a label that could not be placed."""

    @property
    def unplaced(self) -> bool:
        return bool(self.written) and self.label is None


@dataclass(frozen=True)
class Reference:
    conclusion: Reading = field(default_factory=Reading)
    readers: Mapping[str, Reading] = field(default_factory=dict)
    """Each reader's own conclusion."""
    frequencies_hz: Mapping[str, float] = field(default_factory=dict)
    """By the column or the reader that gives it."""

    @classmethod
    def of_rows(cls, rows: Sequence[Row], headings: Mapping[str, str], meanings: Meanings) -> Self:
        """From one patient's rows. A column's frequencies count by their median."""
        conclusion, readers, frequencies_hz = Reading(), {}, {}
        for column in reference_columns(headings):
            if _FREQUENCY.fullmatch(column):
                if values := [hz for row in rows if (hz := _frequency(row, column)) is not None]:
                    frequencies_hz[headings[column]] = median(values)
            elif column in _LABEL_COLUMNS:
                conclusion = _reading(rows, column, meanings)
            elif (reading := _reading(rows, column, meanings)).written:
                readers[headings[column]] = reading
        return cls(conclusion, readers, frequencies_hz)


def reference_columns(columns: Iterable[str]) -> list[str]:
    names = list(columns)
    labels = [name for name in _LABEL_COLUMNS if name in names][:1]
    return labels + [n for n in names if _FREQUENCY.fullmatch(n) or re.fullmatch(_READER, n)]


def _reading(rows: Sequence[Row], column: str, meanings: Meanings) -> Reading:
    first = Reading()
    for row in rows:
        if not (written := row.text(column)):
            continue
        reading = Reading(written, meanings.place(written))
        first = first if first.written else reading
        if (reading.label or written.casefold()) != (first.label or first.written.casefold()):
            raise row.error(
                f"patient {row.text('patient')} is {written} here and {first.written} above, and a "
                f"patient has one {column}. Correct it, or give each sample its own ID."
            )
    return first


def _frequency(row: Row, column: str) -> float | None:
    if row.text(column).casefold() in _NOT_MEASURED:
        return None
    value = row.number(column, unit="hz")
    if value is not None and not 0 <= value <= _MAX_HZ:
        raise row.error(f"{column} is {value:g}. Give the beat frequency in Hz.")
    return value
