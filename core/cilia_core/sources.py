"""Which files make up which videos."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cilia_core.errors import InputError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff"}
VIDEO_SUFFIXES = {".avi", ".cine", ".mkv", ".mov", ".mp4"}


@dataclass(frozen=True)
class Part:
    """A file, and the name that its owner knows it by. On a server the two are unrelated."""

    name: str
    path: Path


@dataclass(frozen=True)
class Source:
    """One video: its files in order, and what the user says of it."""

    name: str
    parts: tuple[Part, ...]
    fps: float | None = None
    pixel_size_um: float | None = None

    def __post_init__(self) -> None:
        for what, value in ("frame rate", self.fps), ("pixel size", self.pixel_size_um):
            if value is not None and not (math.isfinite(value) and value > 0):
                raise InputError(f"{self.name}: the {what} must be a positive number, not {value}.")


def collect(
    paths: Iterable[str | os.PathLike[str]],
    *,
    fps: float | None = None,
    pixel_size_um: float | None = None,
) -> list[Source]:
    """The videos at some paths. A folder of images is one video; a folder of movies is several."""
    videos = {
        tuple(file.resolve() for file in files): Source(
            _name(path), tuple(Part(_name(file), file) for file in files), fps, pixel_size_um
        )
        for given in paths
        for path, files in _videos_at(Path(given))
    }
    return list(videos.values())  # by their real paths, so that a video given twice votes once


def _videos_at(path: Path) -> list[tuple[Path, list[Path]]]:
    try:
        if path.is_file():
            return [(path, [path])]
        videos = _videos_in(path, descend=True)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder. Check the path.") from None
    except NotADirectoryError:
        raise InputError(f"{path}: not a regular file or a folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check that it can be read.") from None
    if not videos:
        raise InputError(f"{path}: this folder holds no videos or frames. Check the path.")
    return videos


def _videos_in(folder: Path, *, descend: bool) -> list[tuple[Path, list[Path]]]:
    entries = sorted((p for p in folder.iterdir() if not p.name.startswith(".")), key=_natural)
    files = [entry for entry in entries if entry.is_file()]
    videos = [(file, [file]) for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    frames = _numbered_series(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES)
    videos += [(folder if len(frames) == 1 else series[0], series) for series in frames]
    if descend:
        videos += [v for sub in entries if sub.is_dir() for v in _videos_in(sub, descend=False)]
    return videos


_MIN_SERIES = 8
"""Fewer numbered images than this are snapshots beside the videos, not a video."""


def _numbered_series(images: Iterable[Path]) -> list[list[Path]]:
    """Images whose names differ only in their last number."""
    series: dict[str, list[Path]] = {}
    for image in images:
        series.setdefault(re.sub(r"\d+(?=\D*$)", "#", image.name.lower()), []).append(image)
    return [frames for frames in series.values() if len(frames) >= _MIN_SERIES]


def _natural(path: Path) -> list[int | str]:
    pieces = re.split(r"(\d+)", path.name.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _name(path: Path) -> str:
    """A name that protobuf can hold, even where the file system's bytes are not UTF-8."""
    return os.fsencode(path.name or path.resolve().name).decode(errors="replace")
