"""AVI, MP4, MOV and MKV, through PyAV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.limits import MAX_FRAMES
from cilia_core.video import Video, check_size
from cilia_core.video.timing import container_run
from cilia_core.vocabulary import FpsSource

_DURATION = re.compile(r"(\d+):(\d+):(\d+\.?\d*)")
_PYAV_MAJOR = int(av.__version__.partition(".")[0])
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV_MAJOR < 19 else {}
"""A camera's tags need not be UTF-8. PyAV allows for that from version 19, and drops the option."""


def _read_movie(container: str, path: Path) -> Video:
    with _stream(path, container) as stream:
        width, height, promised = stream.width, stream.height, stream.frames
        check_size(width, height, max(1, promised))
        deep = stream.format is not None and stream.format.components[0].bits > 8
        stored = (packet for packet in _packets(stream) if packet.size)
        packets = [
            (packet.dts if container == "avi" else packet.pts, packet.is_discard, packet.is_corrupt)
            for packet in islice(stored, MAX_FRAMES + 1)
        ]
        tick_s, nominal_fps = float(stream.time_base or 0), float(stream.average_rate or 0)
        capture_tag = stream.container.metadata.get("com.android.capture.fps", "")
        declared = _DURATION.fullmatch(stream.metadata.get("DURATION", ""))
    ticks = np.sort([tick or 0 for tick, hidden, _ in packets if not hidden])
    check_size(width, height, len(ticks))
    present = len(packets)
    if container == "avi":  # it also counts empty ticks: dropped frames, or a stream copy's padding
        present = max(present, ticks[-1] + np.ceil(np.median(np.diff(ticks[-9:], prepend=-1))))
    if container == "matroska" and declared:  # it states a duration, and no count
        hours, minutes, seconds = map(float, declared.groups())
        missing_s = 3600 * hours + 60 * minutes + seconds - ticks[-1] * tick_s
        promised = present + int(missing_s * nominal_fps) - 2
    if present < promised or packets[-1][2]:
        raise InputError(
            f"the file is truncated: it ends after {len(ticks)} of its frames. Copy it again."
        )

    def read(frames: range) -> Iterator[Array]:
        with _stream(path, container) as stream:
            stream.thread_type = "AUTO"
            decoded = (frame for packet in _packets(stream) for frame in packet.decode())
            count = 0
            for frame in islice(decoded, frames.start, frames.stop, frames.step):
                yield _grey(frame, width, height, deep=deep)
                count += 1
        if count < len(frames):
            raise InputError("some of its frames cannot be decoded. Save the recording again.")

    regular, fps = container_run(ticks * tick_s)
    # Matroska stamps to the millisecond; its nominal rate is exact wherever the two agree.
    if fps is None or abs(fps - nominal_fps) * len(regular) <= fps**2 * tick_s < fps:
        fps = nominal_fps or None
    # A phone slows its slow motion down for playback, and notes the true rate.
    if re.fullmatch(r"\d{1,5}(\.\d*)?", capture_tag) and float(capture_tag) > 1.5 * (fps or 0):
        fps = float(capture_tag)
    return Video(width, height, len(ticks), fps, FpsSource.CONTAINER, regular, read, seeks=False)


# FFmpeg is told its demuxer. Left to probe, it would also follow playlists to other files.
read_avi = partial(_read_movie, "avi")
read_quicktime = partial(_read_movie, "mov")
read_matroska = partial(_read_movie, "matroska")


def _grey(frame: av.VideoFrame, width: int, height: int, *, deep: bool) -> Array:
    if (frame.width, frame.height) != (width, height):
        raise InputError("its frames change in size. Save the recording again at one size.")
    if frame.format.has_palette or (frame.format.is_rgb and not deep):
        return frame.to_ndarray(format="rgb24")  # every reader then weighs the colours alike
    return frame.to_ndarray(format="gray16le" if deep else "gray")


def _packets(stream: av.VideoStream) -> Iterator["av.Packet[av.VideoStream]"]:
    assert isinstance(stream.container, av.container.InputContainer)
    return stream.container.demux(stream)


@contextmanager
def _stream(path: Path, container: str) -> Iterator[av.VideoStream]:
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container, **_ANY_TAGS) as movie,
        ):
            if not movie.streams.video:
                raise InputError("it holds no video track. Check the file.")
            if not movie.streams.video[0].codec_context:
                raise InputError("its codec is not supported. Export it as uncompressed AVI.")
            yield movie.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(
            f"the movie is damaged or truncated ({error.strerror}). Copy or save it again."
        ) from None
