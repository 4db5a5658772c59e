"""Opens a source with the reader that its content calls for, and settles its frame rate."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video
from cilia_core.video.collecting import HEADER_SUFFIX
from cilia_core.video.readers.cine import with_chd
from cilia_core.video.readers.grey import to_grey
from cilia_core.video.sources import Source
from cilia_core.vocabulary import FpsSource

MAX_PLAYBACK_FPS = 60
"""A container at this rate or below was saved for slow replay, and says nothing of the capture."""

_READERS = (
    (rb"CI", "cine", "read_cine"),
    (rb".{128}DICM", "dicom", "read_dicom"),  # before TIFF, which its preamble may imitate
    (rb"II[*+]\0|MM\0[*+]", "tiff", "read_tiff"),
    (rb"RIFF....AVI ", "movie", "read_avi"),
    (rb"....(ftyp|moov|mdat|wide|free|skip)", "movie", "read_quicktime"),
    (rb"\x1a\x45\xdf\xa3", "movie", "read_matroska"),
    (rb"\xda\xce\xbe\x0a", "nikon", "read_nd2"),
    (rb"\x93NUMPY", "npy", "read_npy"),
)
"""By a file's first bytes. A reader, and so its library, is imported only when it is needed."""


def open_video(source: Source) -> Video:
    """Read a video's header. Its `fps` is None where neither the file nor the user gives one."""
    with _naming(source):
        video = _settle_rate(_open(source), source.fps)

    def read(frames: range) -> Iterator[Array]:
        with _naming(source):
            yield from map(to_grey, video.read(frames))

    return replace(video, read=read, pixel_size_um=source.pixel_size_um or video.pixel_size_um)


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


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    """Readers say what is wrong; this adds with which video."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None
    except OSError as error:
        raise InputError(f"{source.name}: {error.strerror}. Check that it can be read.") from None


def _open(source: Source) -> Video:
    if source.array is not None:
        from cilia_core.video.readers.npy import read_array

        return read_array(source.array)
    parts = source.parts
    if len(parts) > 1 and parts[-1].suffix == HEADER_SUFFIX:
        return with_chd(_open(replace(source, parts=parts[:-1])), parts[-1])
    if not parts:
        raise InputError("no file was sent for this video.")
    if len(parts) > 1:
        from cilia_core.video.readers.frames import read_frames

        return read_frames(parts)

    path = parts[0].path
    with path.open("rb") as file:
        start = file.read(132)
    if not start:
        raise InputError("the file is empty. Copy or save the recording again.")
    for signature, module, reader in _READERS:
        if re.match(signature, start, re.DOTALL):
            video: Video = getattr(import_module(f"{__name__}.{module}"), reader)(path)
            return video
    raise InputError(
        "this is not a video that Cilia reads. Give a .cine, AVI, MP4, MOV, MKV, TIFF, ND2, "
        "DICOM or .npy file, or a folder of numbered frames."
    )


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
    return replace(video, fps=given_fps, fps_source=FpsSource.USER)
