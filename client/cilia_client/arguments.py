"""Checks what a caller passes to the Python API, so that each mistake is an InputError."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

import numpy as np

from cilia.v1.report_pb2 import Conditions
from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.limits import MAX_NAME_LENGTH
from cilia_core.video.collecting import Found, find
from cilia_core.video.sources import Source, VideoOptions
from cilia_core.vocabulary import Sample
from cilia_reports.rendering import Format

StrPath = str | os.PathLike[str]
Videos = StrPath | Array | Iterable[StrPath | Array]
Choice = TypeVar("Choice", bound=StrEnum)


def listed_videos(videos: Videos) -> list[StrPath | Array]:
    with _expecting("paths", "paths, or NumPy arrays of (frames, height, width)"):
        return [videos] if isinstance(videos, str | os.PathLike | np.ndarray) else list(videos)


def videos_of(videos: Videos, options: VideoOptions) -> Found:
    """The videos at the paths, and then the arrays, which are named by their number."""
    listed = listed_videos(videos)
    arrays = [video for video in listed if isinstance(video, np.ndarray)]
    paths = [path_of("paths", video) for video in listed if not isinstance(video, np.ndarray)]
    found = find(paths, **options).complete()
    sources = found.sources + [
        Source(f"array {number}", (), array=array, **options)
        for number, array in enumerate(arrays, 1)
    ]
    if len(sources) > 1 and sources[0].rois:
        raise InputError(f"Regions need a single video, and there are {len(sources)}.")
    return replace(found, sources=sources)


def path_of(name: str, given: StrPath) -> Path:
    with _expecting(name, "a path"):
        if "\0" in os.fspath(given):
            raise ValueError
        return Path(given)


def choice_of(name: str, kind: type[Choice], given: object) -> Choice:
    with _expecting(name, f"one of {', '.join(kind)}, not {given!r}"):
        return kind(str(given).strip().lower())


def formats_of(given: str | Iterable[str]) -> set[Format]:
    """From "pdf", "pdf,csv" or a list of such."""
    with _expecting("formats", "text such as 'pdf,csv', or a list of names"):
        names = ",".join([given] if isinstance(given, str) else given).split(",")
    return {choice_of("Each format", Format, name) for name in names if name}


def patient_of(given: str) -> str:
    with _expecting("A patient ID", f"UTF-8 text of {MAX_NAME_LENGTH} characters at most"):
        if len(given.encode().decode()) > MAX_NAME_LENGTH:
            raise ValueError
    return given


def conditions(
    normal_range_hz: tuple[float, float] | None, temperature_c: float | None, sample: str | None
) -> Conditions:
    known = Conditions(sample=choice_of("sample", Sample, sample) if sample else "")
    if normal_range_hz is not None:
        with _expecting("normal_range_hz", "two frequencies, the lower first"):
            known.normal_min_hz, known.normal_max_hz = normal_range_hz
    if temperature_c is not None:
        with _expecting("temperature_c", "a number"):
            known.temperature_c = temperature_c
    return known


@contextmanager
def _expecting(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, AttributeError):
        raise InputError(f"{name} must be {what}.") from None
