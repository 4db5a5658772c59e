"""A video as a reader looks at it: single frames, a kymograph, or a clip to take away."""

import io
import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import cv2
import numpy as np

from cilia_core.arrays import Array, rescale, stretch
from cilia_core.errors import InputError
from cilia_core.video import Video
from cilia_core.video.readers import open_video
from cilia_core.video.sources import Roi, Source
from cilia_reports.pictures import jpeg, png

MAX_REPLAYED = 700
MAX_SPAN = 2000
"""Frames in a kymograph or a clip."""
_SHOWN_SIDE_PX, _TRACKED_SIDE_PX = 960, 256
_PAST_BLANK_FRAMES = 11


@dataclass(frozen=True)
class Look:
    """Which frames, and how they are shown."""

    start: int = 0
    stop: int | None = None
    reference: int | None = None
    """The frame that sets the tone curve, and on which a steady replay holds the tissue."""
    steady: bool = False
    box: Roi | None = None
    full_size: bool = False


def replay(source: Source, look: Look) -> tuple[str, Iterator[bytes]]:
    """A multipart form, each part named by its frame's number: its media type and its content."""
    video = _opened(source)
    chosen = _chosen(source, video, look, MAX_REPLAYED)
    chosen = chosen[:: math.ceil(len(chosen) / MAX_REPLAYED)]
    zoom = 1 if look.full_size else min(1, _SHOWN_SIDE_PX / max(video.width, video.height))
    frames, boundary = _shown(video, chosen, look), secrets.token_hex(16)
    first = next(frames)  # a file that cannot be read is refused before the answer begins

    def parts() -> Iterator[bytes]:
        for number, frame in zip(chosen, chain([first], frames), strict=True):
            head = (
                f"--{boundary}\r\nContent-Type: image/jpeg\r\n"
                f'Content-Disposition: form-data; name="{number}"; filename="{number}.jpg"\r\n\r\n'
            )
            yield head.encode() + jpeg(rescale(frame, zoom)) + b"\r\n"
        yield f"--{boundary}--\r\n".encode()

    return f"multipart/form-data; boundary={boundary}", parts()


def kymograph(source: Source, look: Look, line: tuple[int, int, int, int]) -> bytes:
    """A PNG file with a column for each frame, and a row for each pixel from the line's start."""
    video, (x0, y0, x1, y1) = _opened(source), line
    if max(x0, x1) > video.width or max(y0, y1) > video.height:
        raise InputError("The line must lie within the frame.")
    count = max(2, round(math.hypot(x1 - x0, y1 - y0)) + 1)
    xs, ys = (np.linspace(*ends, count, dtype=np.float32)[:, None] for ends in ((x0, x1), (y0, y1)))
    columns = [
        cv2.remap(frame, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for frame in _shown(video, _span(source, video, look), replace(look, box=None))
    ]
    levels = stretch(np.hstack(columns).astype(np.float32))
    return png(np.asarray(255 * levels.clip(0, 1), np.uint8))


def clip(source: Source, look: Look, replay_fps: int) -> bytes:
    """An MP4 file that plays every frame at `replay_fps`."""
    import av

    video, file = _opened(source), io.BytesIO()
    width, height = look.box[2:] if look.box else (video.width, video.height)
    with av.open(file, "w", "mp4") as movie:
        stream = movie.add_stream("libx264", replay_fps, {"crf": "16", "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = width + width % 2, height + height % 2  # as H.264 needs
        for frame in _shown(video, _span(source, video, look), look):
            even = np.pad(frame, ((0, height % 2), (0, width % 2)), "edge")
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(even, "gray")))
        movie.mux(stream.encode())
    return file.getvalue()


def _opened(source: Source) -> Video:
    """A rate that the user has got wrong is no reason to show nothing."""
    return open_video(replace(source, fps=None))


def _chosen(source: Source, video: Video, look: Look, usual: int) -> range:
    if not (chosen := range(video.frames)[look.start : look.stop or look.start + usual]):
        raise InputError(f"{source.name} has only {video.frames} frames.")
    return chosen


def _span(source: Source, video: Video, look: Look) -> range:
    if len(chosen := _chosen(source, video, look, MAX_SPAN)) > MAX_SPAN:
        raise InputError(f"That is {len(chosen)} frames. Choose {MAX_SPAN} at most.")
    return chosen


def _shown(video: Video, chosen: range, look: Look) -> Iterator[Array]:
    """In 8 bits, by one tone curve for all."""
    x, y, width, height = look.box or (0, 0, video.width, video.height)
    if not (0 < width <= video.width - x and 0 < height <= video.height - y):
        raise InputError("The box must lie within the frame.")
    window = np.s_[y : y + height, x : x + width]
    usual = look.start + _PAST_BLANK_FRAMES
    at = min(usual if look.reference is None else look.reference, video.frames - 1)
    (reference,) = video.read(range(at, at + 1))
    low, high = np.percentile(reference[window], (0.2, 99.8))
    gain, target = 255 / (high - low or 1), _tracked(reference)
    for frame in video.read(chosen):
        held = (_held_still(frame, target) if look.steady else frame)[window]
        yield cv2.addWeighted(held, gain, held, 0, -gain * low, dtype=cv2.CV_8U)


def _tracked(frame: Array) -> Array:
    small = rescale(frame.astype(np.float32), min(1, _TRACKED_SIDE_PX / max(frame.shape)))
    return np.asarray(small - small.mean())


def _held_still(frame: Array, target: Array) -> Array:
    """Shifted so that the picture as a whole lies as in the reference frame."""
    if min(target.shape) < 2:
        return frame
    taper = cv2.createHanningWindow(target.shape[::-1], cv2.CV_32F)
    shift, _ = cv2.phaseCorrelate(target * taper, _tracked(frame) * taper)
    back = np.column_stack([np.eye(2), -np.array(shift) * frame.shape[1] / target.shape[1]])
    return cv2.warpAffine(frame, back, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
