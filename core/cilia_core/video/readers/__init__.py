"""Opens a source with the reader that its content calls for, and settles its frame rate."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.limits import MAX_VIDEOS
from cilia_core.video import Video, formats
from cilia_core.video.readers.cine import with_chd
from cilia_core.video.readers.grey import to_grey
from cilia_core.video.sources import Part, Source, unchanged
from cilia_core.vocabulary import FpsSource

MAX_PLAYBACK_FPS = 60
"""A container at this rate or below was saved for slow replay, and says nothing of the capture."""

_MODULES = {"avi": "movie", "quicktime": "movie", "matroska": "movie", "nd2": "nikon"}
"""Where a format's `read_FORMAT` is, unless in the module of that name. Each is imported late."""
_WITH_POSITIONS = "tiff", "nd2", "czi"


def open_video(source: Source) -> Video:
    """Read a video's header. Its `fps` is None where neither the file nor the user gives one."""
    with _naming(source):
        video = _settle_rate(_open(source), source.fps)

    def read(frames: range) -> Iterator[Array]:
        with _naming(source):
            yield from map(to_grey, video.read(frames))

    return replace(
        video,
        read=read,
        pixel_size_um=source.pixel_size_um or video.pixel_size_um,
        positions=video.positions if source.position is None else 1,
    )


def open_timed_video(source: Source) -> Video:
    """A video whose capture rate is known. A guessed one would scale every frequency and speed."""
    video = open_video(source)
    if video.fps is None:
        raise InputError(
            f"{source.name}: it does not record its capture rate, and a movie's rate of "
            f"{MAX_PLAYBACK_FPS} fps or less is only for playback. Give the camera's with --fps."
        )
    if (source.start_s or 0) * video.fps >= video.frames:
        raise InputError(
            f"{source.name}: it lasts {video.frames / video.fps:.3g} s, and --start is "
            f"{source.start_s:g}. Give an earlier start, in seconds."
        )
    return video


def open_checked_video(source: Source) -> Video:
    """As `open_video`, having also shown that its pixels can be decoded."""
    with unchanged([source]):
        video = open_video(source)
        ends = range(0, video.frames, max(1, video.frames - 1))
        list(video.read(ends if video.seeks else range(1)))
    return video


def each_position(source: Source) -> list[Source]:
    """One source for each stage position or scene in a file. A bad file is refused later."""
    positions = 1
    if source.position is None and format_of(source) in _WITH_POSITIONS:
        with suppress(InputError, OSError):
            positions = min(_open(source).positions, MAX_VIDEOS + 1)
    if positions == 1:
        return [source]
    return [
        replace(source, name=f"{source.name}, position {position + 1}", position=position)
        for position in range(positions)
    ]


def format_of(source: Source) -> str | None:
    """Of a video that is one file, beside any header. None for others, and if it is unreadable."""
    files = _without_header(source.parts)
    with suppress(OSError):
        if len(files) == 1 and files[0].path.is_file():
            return formats.format_of(formats.first_bytes(files[0].path))
    return None


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    """Readers say what is wrong; this adds with which video."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None
    except OSError as error:
        raise InputError(f"{source.name}: {error.strerror}. Check that it can be read.") from None


def _without_header(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    return parts[:-1] if len(parts) > 1 and parts[-1].suffix in formats.HEADER_SUFFIXES else parts


def _open(source: Source) -> Video:
    if source.array is not None:
        from cilia_core.video.readers.npy import read_array

        return read_array(source.array)
    if not source.parts:
        raise InputError("no file was sent for this video.")
    for part in source.parts:
        _check_present(part)
    files, header = _without_header(source.parts), source.parts[-1]
    if files == source.parts or header.name == formats.NDTIFF_INDEX:
        return _read(source)
    if header.suffix not in formats.PHOTRON_HEADER_SUFFIXES:
        return with_chd(_read(replace(source, parts=files)), header)
    from cilia_core.video.readers.photron import read_mraw, with_cih

    if files[0].suffix == ".mraw":
        return read_mraw(files[0].path, header)
    return with_cih(_read(replace(source, parts=files)), header)


def _check_present(part: Part) -> None:
    if part.path.is_file():
        return
    if part.path.is_symlink() and not part.path.exists():
        raise InputError(f"the link {part.name} leads nowhere. Restore its target, or remove it.")
    raise InputError(f"{part.name} is missing, or is no regular file. Copy it again.")


def _read(source: Source) -> Video:
    files = _without_header(source.parts)
    if len(files) > 1:
        from cilia_core.video.readers.frames import read_frames

        return read_frames(files)
    file = files[0]
    if formats.UNFINISHED.fullmatch(file.name):
        raise InputError("it is an unfinished copy. Finish the copy, or remove it.")
    if not (start := formats.first_bytes(file.path)):
        raise InputError("the file is empty. Copy or save the recording again.")
    kind = formats.format_of(start)
    # An Olympus .vsi begins as a TIFF does, but holds only previews.
    if file.suffix in formats.UNREAD_SUFFIXES and kind in (None, "tiff"):
        raise InputError(
            f"the {file.suffix} format is not supported. Export it as OME-TIFF or uncompressed AVI."
        )
    if file.suffix == ".mraw":
        raise InputError("its .cihx or .cih header is missing. Put that beside it, named alike.")
    if kind == "image":
        raise InputError(
            "it is a single image. Give a folder of frames that are numbered in order."
        )
    if kind is None:
        raise InputError(
            "this is not a video that Cilia reads. Give a .cine, AVI, MP4, MOV, MKV, TIFF, ND2, "
            "CZI, MRAW, .seq, DICOM or .npy file, or move it out of the folder if it is no video."
        )
    module = import_module(f"{__name__}.{_MODULES.get(kind, kind)}")
    reader: Callable[..., Video] = getattr(module, f"read_{kind}")
    return reader(source if kind in _WITH_POSITIONS else file.path)


def _settle_rate(video: Video, given_fps: float | None) -> Video:
    if given_fps is None:
        if video.fps_source is FpsSource.CONTAINER and round(video.fps or 0) <= MAX_PLAYBACK_FPS:
            return replace(video, fps=None, fps_source=None)
        return video
    stated = video.fps_source is FpsSource.CAMERA_HEADER and (video.fps or 0) > MAX_PLAYBACK_FPS
    if video.fps and (stated or video.fps_source is FpsSource.FRAME_TIMES):
        if math.isclose(given_fps, video.fps, rel_tol=0.01):
            return video
        raise InputError(
            f"--fps {given_fps:g} contradicts the camera's own timing, "
            f"which gives {video.fps:.5g} fps. Leave --fps out."
        )
    return replace(video, fps=float(given_fps), fps_source=FpsSource.USER)
