"""The numbers in file names: which one counts frames, and what order they give."""

import re
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

_NUMBER = re.compile(r"-?\d{1,18}")


class Named(Protocol):
    @property
    def name(self) -> str: ...


File = TypeVar("File", bound=Named)


def natural_key(file: Named) -> list[int | str]:
    pieces = re.split(r"(\d+)", file.name.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def numbered_series(images: Iterable[File]) -> list[list[File]]:
    """Images whose names differ only in their frame number, each series in order."""
    alike: dict[str, list[File]] = {}
    for image in images:
        alike.setdefault(_NUMBER.sub("#", image.name.lower()), []).append(image)
    series: dict[tuple[object, ...], list[File]] = {}
    for pattern, files in alike.items():
        counter, *others = _columns([file.name for file in files])
        for index in sorted(range(len(files)), key=counter.__getitem__):
            series.setdefault((pattern, *(c[index] for c in others)), []).append(files[index])
    return list(series.values())


def frame_numbers(names: Sequence[str]) -> list[int]:
    return _columns(names)[0]


def _columns(names: Sequence[str]) -> list[list[int]]:
    """Each of the names' numbers, the one that varies most first; among equals, the last."""
    columns = []
    for texts in zip(*(_NUMBER.findall(f"0 {name}") for name in names), strict=False):
        # Phantom counts from before its trigger. A dash that every name has is no sign.
        signed = not all(text.startswith("-") for text in texts)
        columns.append([int(text) if signed else abs(int(text)) for text in texts])
    return sorted(columns, key=lambda column: len(set(column)))[::-1]
