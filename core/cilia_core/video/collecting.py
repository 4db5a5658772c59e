"""Which files make up which videos."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from cilia_core.errors import InputError
from cilia_core.video.numbering import natural_key, numbered_series
from cilia_core.video.sources import Part, Source, VideoOptions

_TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png"} | _TIFF_SUFFIXES
VIDEO_SUFFIXES = {".avi", ".btf", ".cine", ".dcm", ".m4v", ".mkv", ".mov", ".mp4", ".nd2", ".npy"}
VIDEO_SUFFIXES |= {
    ".czi",
    ".ims",
    ".lif",
    ".mpeg",
    ".mpg",
    ".mraw",
    ".oib",
    ".seq",
    ".webm",
    ".wmv",
}
"""Those that cannot be read are among them, so that they are refused and not passed over."""
OUR_IMAGES = re.compile(r"video-\d+-((mask|frequency)\.tif|overlay\.dcm)|report\.(sr|pdf)\.dcm")
"""What a report folder holds that could be taken for a video."""
HIDDEN_PREFIXES = ".", "@", "__MACOSX"
HEADER_SUFFIX = ".chd"
_MIN_SERIES = 8
"""Fewer numbered images than this are snapshots beside the videos, not a video."""


def collect(
    paths: Iterable[str | os.PathLike[str]],
    **options: Unpack[VideoOptions],
) -> list[Source]:
    """The videos at some paths. A folder of images is one video; a folder of movies is several."""
    videos = {  # by their real paths, so that a video given twice votes once
        parts[0].path.resolve(): Source(_name_within(Path(given), path), parts, **options)
        for given in paths
        for path, parts in _videos_at(Path(given))
    }
    if len(videos) > 1 and any(video.rois for video in videos.values()):
        raise InputError(f"--roi needs a single video, and there are {len(videos)}.")
    return list(videos.values())


def entries(folder: Path) -> list[Path]:
    """In natural order, less what operating systems and file servers hide there."""
    shown = (p for p in folder.iterdir() if not p.name.startswith(HIDDEN_PREFIXES))
    return sorted(shown, key=natural_key)


def name_of(path: Path) -> str:
    """A name that protobuf can hold, even where the file system's bytes are not UTF-8."""
    return os.fsencode(path.name or path.resolve().name).decode(errors="replace")


def _name_within(given: Path, path: Path) -> str:
    folders = path.relative_to(given).parent.parts
    return "/".join(map(name_of, [*map(Path, folders), path]))


def videos_among(files: Sequence[Part]) -> list[tuple[Part, ...]]:
    """The files of each video in one folder. Files that belong to none are left out."""
    files = [file for file in files if not OUR_IMAGES.fullmatch(file.name)]
    whole = [file for file in files if file.suffix in VIDEO_SUFFIXES]
    sequences = []
    for series in numbered_series(file for file in files if file.suffix in IMAGE_SUFFIXES):
        if len(series) < _MIN_SERIES or any(map(_is_stack, series[:: len(series) // _MIN_SERIES])):
            # One that is damaged stays, to fail in plain sight.
            whole += [image for image in series if _is_stack(image) is not False]
        else:
            sequences.append(series)

    headers = [file for file in files if file.suffix == HEADER_SUFFIX]
    videos = [_with_header(file, headers) for file in sorted(whole, key=natural_key)]
    for series in sequences:
        alone = len(sequences) == 1 and not whole
        own = [h for h in headers if alone or _unnumbered(h) == _unnumbered(series[0])]
        videos.append((*series, *own) if len(own) == 1 else tuple(series))
    return videos


def is_named_by_its_folder(videos: Sequence[Sequence[Part]]) -> bool:
    """Whether a folder's videos are one series of frames, and nothing else."""
    return len(videos) == 1 and len(videos[0]) >= _MIN_SERIES


def _videos_at(path: Path) -> list[tuple[Path, tuple[Part, ...]]]:
    try:
        if path.is_file():
            beside = map(path.with_suffix, (HEADER_SUFFIX, HEADER_SUFFIX.upper()))
            return [(path, _with_header(_part(path), [_part(h) for h in beside if h.is_file()]))]
        videos = _videos_in(path, depth=3)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder. Check the path.") from None
    except NotADirectoryError:
        raise InputError(f"{path}: not a regular file or a folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check that it can be read.") from None
    if not videos:
        raise InputError(f"{path}: this folder holds no videos or frames. Check the path.")
    return videos


def _videos_in(folder: Path, *, depth: int) -> list[tuple[Path, tuple[Part, ...]]]:
    inside = entries(folder)
    here = videos_among([_part(entry) for entry in inside if entry.is_file()])
    videos = [(folder if is_named_by_its_folder(here) else v[0].path, v) for v in here]
    if depth:
        videos += [v for sub in inside if sub.is_dir() for v in _videos_in(sub, depth=depth - 1)]
    return videos


def _part(path: Path) -> Part:
    return Part(name_of(path), path)


def _with_header(video: Part, headers: Sequence[Part]) -> tuple[Part, ...]:
    """Phantom's software writes a .chd beside an export."""
    if video.suffix in (".cine", HEADER_SUFFIX):
        return (video,)
    return video, *[header for header in headers if header.stem == video.stem][:1]


def _is_stack(image: Part) -> bool | None:
    if image.suffix not in _TIFF_SUFFIXES:
        return False
    from cilia_core.video.readers.tiff import is_stack

    return is_stack(image.path)


def _unnumbered(file: Part) -> str:
    return re.sub(r"[-_ ]*\d{3,}$", "", file.stem.lower())
