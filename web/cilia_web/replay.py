"""A video's frames as JPEG images, which any browser can show one by one and at any speed."""

import math
import secrets
from collections.abc import Iterator
from itertools import chain, islice

import cv2
import numpy as np

from cilia_core.arrays import rescale
from cilia_core.errors import InputError
from cilia_core.video.readers import open_video
from cilia_core.video.sources import Source
from cilia_reports.pictures import jpeg

MAX_REPLAYED = 700
_SHOWN_SIDE_PX = 960


def replay(source: Source, start: int, stop: int | None) -> tuple[str, Iterator[bytes]]:
    """A multipart form, each part named by its frame's number: its media type and its content."""
    video = open_video(source)
    if not (chosen := range(video.frames)[start : stop or start + MAX_REPLAYED]):
        raise InputError(f"{source.name} has only {video.frames} frames.")
    chosen = chosen[:: math.ceil(len(chosen) / MAX_REPLAYED)]
    zoom = min(1, _SHOWN_SIDE_PX / max(video.width, video.height))
    frames = (rescale(frame, zoom) for frame in video.read(chosen))
    ahead = list(islice(frames, 12))
    # One tone curve for all, from a frame past any blank ones at the start.
    low, high = np.percentile(ahead[-1], (0.2, 99.8))
    gain, boundary = 255 / (high - low or 1), secrets.token_hex(16)

    def parts() -> Iterator[bytes]:
        for number, frame in zip(chosen, chain(ahead, frames), strict=True):
            head = (
                f"--{boundary}\r\nContent-Type: image/jpeg\r\n"
                f'Content-Disposition: form-data; name="{number}"; filename="{number}.jpg"\r\n\r\n'
            )
            shown = cv2.addWeighted(frame, gain, frame, 0, -gain * low, dtype=cv2.CV_8U)
            yield head.encode() + jpeg(shown) + b"\r\n"
        yield f"--{boundary}--\r\n".encode()

    return f"multipart/form-data; boundary={boundary}", parts()
