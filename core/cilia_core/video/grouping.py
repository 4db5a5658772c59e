"""Sorts the files of one folder into videos and the rest, and leaves none unaccounted for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from cilia_core.errors import InputError
from cilia_core.video import formats
from cilia_core.video.numbering import natural_key, numbered_series
from cilia_core.video.sources import Part

_MIN_SERIES = 8
"""Fewer numbered images than this are snapshots beside the videos, not a video."""
_MAX_STRAYS = 64
"""So many images or unknown files may be the frames of a video whose names give no order."""
_MIN_RECORDING_BYTES = 32**3
"""The shortest video that is analysed has 32 frames of 32×32 pixels."""
_SYSTEM_FILE = re.compile(r"\._.*|~\$.*|\.DS_Store|(eh)?thumbs\.db|desktop\.ini", re.IGNORECASE)
_SYSTEM_FOLDER = re.compile(
    r"\..*|__MACOSX|@eaDir|@Recycle|@Recently-Snapshot|#recycle|#snapshot|\$RECYCLE\.BIN"
    r"|System Volume Information|lost\+found",
    re.IGNORECASE,
)
_SNAPSHOT, _UNKNOWN = "a single image", "too small for a recording"
SYSTEM_FOLDER = "a hidden or system folder"


@dataclass(frozen=True)
class Grouping:
    videos: list[tuple[Part, ...]]
    """The files of each. Whatever may be a recording is among them, to be read or refused."""
    ignored: dict[Part, str]
    """With the reason."""

    @property
    def is_one_series(self) -> bool:
        """Whether the folder is itself one video, as numbered frames."""
        return len(self.videos) == 1 and len(self.videos[0]) >= _MIN_SERIES


def is_system_folder(name: str) -> bool:
    return bool(_SYSTEM_FOLDER.fullmatch(name))


def group(files: Sequence[Part]) -> Grouping:
    ignored: dict[Part, str] = {}
    whole: list[Part] = []
    images: list[Part] = []
    headers: list[Part] = []
    for file in files:
        if reason := _why_ignored(file):
            ignored[file] = reason
        elif file.suffix in formats.HEADER_SUFFIXES:
            headers.append(file)
        else:
            (images if file.suffix in formats.IMAGE_SUFFIXES else whole).append(file)

    sequences = []
    for series in numbered_series(images):
        if len(series) < _MIN_SERIES or any(map(_is_stack, series[:: len(series) // _MIN_SERIES])):
            for image in series:
                if _is_stack(image) is False:
                    ignored[image] = _SNAPSHOT
                else:
                    whole.append(image)
        else:
            sequences.append(series)
    strays = [file for file, reason in ignored.items() if reason in (_SNAPSHOT, _UNKNOWN)]
    if len(strays) >= _MAX_STRAYS:
        whole.append(strays[0])
        del ignored[strays[0]]

    videos = [with_header(file, headers) for file in sorted(whole, key=natural_key)]
    for series in sequences:
        alone = len(sequences) == 1 and not whole
        own = [h for h in headers if alone or _unnumbered(h) == _unnumbered(series[0])]
        own = [header for header in own if header.name != formats.NDTIFF_INDEX]
        videos.append((*series, *own) if len(own) == 1 else tuple(series))
    used = {video[-1] for video in videos}
    ignored |= {header: "a header that no video needs" for header in headers if header not in used}
    return Grouping(videos, ignored)


def with_header(video: Part, headers: Sequence[Part]) -> tuple[Part, ...]:
    """A recording, and the file beside it that describes it, if there is one."""
    if video.suffix in {".cine", *formats.HEADER_SUFFIXES}:
        return (video,)
    if "NDTiffStack" in video.name:
        return video, *[header for header in headers if header.name == formats.NDTIFF_INDEX]
    own = [h for h in headers if h.stem == video.stem and h.name != formats.NDTIFF_INDEX]
    return video, *own[:1]


def _why_ignored(file: Part) -> str | None:
    if _SYSTEM_FILE.fullmatch(file.name):
        return "a system file"
    if formats.OUR_IMAGES.fullmatch(file.name) or formats.FIELD_MAPS.fullmatch(file.name):
        return "one of Cilia's results"
    unfinished = formats.UNFINISHED.fullmatch(file.name)
    suffix = PurePosixPath(file.stem).suffix.lower() if unfinished else file.suffix
    if suffix in formats.DOCUMENT_SUFFIXES:
        return "a document"
    named = formats.VIDEO_SUFFIXES | formats.IMAGE_SUFFIXES | formats.HEADER_SUFFIXES
    if unfinished or (suffix in named and suffix != ".dcm"):
        return None
    with suppress(OSError, InputError):  # opening it as a video will say what is wrong
        return _why_ignored_by_content(file)
    return None


def _why_ignored_by_content(file: Part) -> str | None:
    if not file.path.is_file():
        return "not a regular file" if file.path.exists() else None
    start = formats.first_bytes(file.path)
    kind = formats.format_of(start)
    if kind == "dicom":
        from cilia_core.video.readers.dicom import frames_in, read_header

        header = read_header(file.path)
        if "Rows" not in header:
            is_image = "Image" in header.file_meta.MediaStorageSOPClassUID.name
            return None if is_image else "DICOM without an image"
        return _SNAPSHOT if frames_in(header) < 2 else None
    if file.suffix == ".dcm":
        return None
    if start and re.fullmatch(r"[^\0-\10\16-\37\ufffd]*.{0,3}", start.decode(errors="replace")):
        return "text"
    if kind == "image":
        return _SNAPSHOT
    return _UNKNOWN if not kind and file.path.stat().st_size < _MIN_RECORDING_BYTES else None


def _is_stack(image: Part) -> bool | None:
    """None for a file that is missing, or too damaged to tell."""
    if not image.path.is_file():
        return None
    if image.suffix not in formats.TIFF_SUFFIXES:
        return False
    from cilia_core.video.readers.tiff import is_stack

    return is_stack(image.path)


def _unnumbered(file: Part) -> str:
    return re.sub(r"[-_ ]*\d{3,}$", "", file.stem.lower())
