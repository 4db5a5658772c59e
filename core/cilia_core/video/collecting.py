"""Finds the videos at some paths, and accounts for everything else that lies there."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from cilia_core.errors import InputError
from cilia_core.limits import MAX_DEPTH, MAX_FILES
from cilia_core.video.formats import HEADER_SUFFIXES, NDTIFF_INDEX
from cilia_core.video.grouping import SYSTEM_FOLDER, group, is_system_folder, with_header
from cilia_core.video.numbering import natural_key
from cilia_core.video.readers import each_position
from cilia_core.video.sources import Part, Source, VideoOptions


@dataclass(frozen=True)
class Ignored:
    """A file or folder that was found, and is no recording."""

    name: str
    reason: str
    path: Path | None = None


@dataclass(frozen=True)
class Found:
    sources: list[Source] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """Why there may be more videos than these."""
    homes: list[Path] = field(default_factory=list)
    """For each video the folder that it lies in, where a folder of frames counts as one file."""
    links: list[Path] = field(default_factory=list)
    """The links that were followed."""

    def complete(self) -> "Found":
        """Itself, unless there is a problem, which is then raised."""
        if self.problems:
            raise self.problems[0]
        return self


def collect(
    paths: Iterable[str | os.PathLike[str]], **options: Unpack[VideoOptions]
) -> list[Source]:
    """The videos at some paths. A folder of images is one video; a folder of movies is several."""
    return find(paths, **options).complete().sources


def find(paths: Iterable[str | os.PathLike[str]], **options: Unpack[VideoOptions]) -> Found:
    """As `collect`, with all else that was found. A problem with a path is listed, not raised."""
    found = Found()
    known: set[Path] = set()
    for given in map(Path, paths):
        for path, home, parts in _videos_at(given, found):
            name = _name_within(given, path)
            if (real := real_path(parts[0].path)) not in known:  # one given twice votes once
                known.add(real)
                found.sources.extend(each_position(Source(name, parts, **options)))
                found.homes.append(home)
            elif path != given:
                found.ignored.append(Ignored(name, "the same file as another video", path))
    if len(found.sources) > 1 and found.sources[0].rois:
        raise InputError(f"--roi needs a single video, and there are {len(found.sources)}.")
    return found


def entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=natural_key)


def name_of(path: Path) -> str:
    """A name that protobuf can hold, even where the file system's bytes are not UTF-8."""
    return os.fsencode(path.name or real_path(path).name).decode(errors="replace")


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this raises nothing for a link that leads to itself."""
    return Path(os.path.realpath(path))


def part_of(path: Path) -> Part:
    return Part(name_of(path), path)


_Video = tuple[Path, Path, tuple[Part, ...]]
"""The path that names it, its home, and its files."""


def _videos_at(path: Path, found: Found) -> list[_Video]:
    problems, videos = len(found.problems), []
    try:
        if path.is_file():
            parts = _with_neighbour(path)
            return [(parts[0].path, path.parent, parts)]
        videos = list(_Walk(path, found).videos_in(path))
    except FileNotFoundError:
        found.problems.append(InputError(f"{path}: no such file or folder. Check the path."))
    except NotADirectoryError:
        found.problems.append(InputError(f"{path}: not a regular file or a folder. Check it."))
    except OSError as error:
        found.problems.append(_unreadable(path, error))
    if not videos and len(found.problems) == problems:
        message = f"{path}: this folder holds no videos or frames. Check the path."
        found.problems.append(InputError(message))
    return videos


def _with_neighbour(path: Path) -> tuple[Part, ...]:
    """A file that was given by itself: a recording with its header, or a header with its own."""
    if path.suffix.lower() in HEADER_SUFFIXES:
        with suppress(OSError):
            beside = [part_of(entry) for entry in entries(path.parent) if entry.is_file()]
            for video in group(beside).videos:
                if video[-1].path == path:
                    return video
    suffixes = [case for suffix in sorted(HEADER_SUFFIXES) for case in (suffix, suffix.upper())]
    headers = [*map(path.with_suffix, suffixes), path.with_name(NDTIFF_INDEX)]
    return with_header(part_of(path), [part_of(header) for header in headers if header.is_file()])


class _Walk:
    def __init__(self, root: Path, found: Found) -> None:
        self._root, self._found = root, found
        self._visited, self._files = {real_path(root)}, 0

    def videos_in(self, folder: Path) -> Iterator[_Video]:
        inside = entries(folder)
        self._found.links.extend(entry for entry in inside if entry.is_symlink())
        folders = [entry for entry in inside if entry.is_dir()]
        files = [part_of(entry) for entry in inside if not entry.is_dir()]
        self._files += len(files)
        if self._files > MAX_FILES:
            self._refuse(self._root, f"it holds over {MAX_FILES} files. Give the videos alone.")
            return
        if not inside and folder != self._root:
            self._ignore(folder, "an empty folder")
        grouping = group(files)
        for file, reason in grouping.ignored.items():
            self._ignore(file.path, reason)
        home = folder.parent if grouping.is_one_series and folder != self._root else folder
        for parts in grouping.videos:
            yield folder if grouping.is_one_series else parts[0].path, home, parts
        for sub in sorted(folders, key=Path.is_symlink):  # a folder before any link to it
            yield from self._videos_below(sub)

    def _videos_below(self, folder: Path) -> Iterator[_Video]:
        real = real_path(folder)
        if is_system_folder(folder.name):
            self._ignore(folder, SYSTEM_FOLDER)
        elif real in self._visited:
            self._ignore(folder, "the same folder as another")
        elif real_path(self._root).is_relative_to(real):
            self._refuse(folder, "this link leads to a folder above it. Remove the link.")
        elif len(folder.relative_to(self._root).parts) > MAX_DEPTH:
            self._refuse(folder, f"it lies over {MAX_DEPTH} folders deep. Move it up.")
        else:
            self._visited.add(real)
            try:
                yield from self.videos_in(folder)
            except OSError as error:
                self._found.problems.append(_unreadable(folder, error))

    def _ignore(self, path: Path, reason: str) -> None:
        self._found.ignored.append(Ignored(_name_within(self._root, path), reason, path))

    def _refuse(self, path: Path, cause: str) -> None:
        self._found.problems.append(InputError(f"{path}: {cause}"))


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: {error.strerror}. Check that it can be read.")


def _name_within(given: Path, path: Path) -> str:
    folders = path.relative_to(given).parent.parts if path.is_relative_to(given) else ()
    return "/".join(map(name_of, [*map(Path, folders), path]))
