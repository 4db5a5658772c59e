"""Tells a video that is sent again from another recording under the same instance UID."""

import hashlib
from pathlib import Path

import numpy as np

from cilia_core.errors import InputError
from cilia_core.video import Video
from cilia_core.video.readers import open_video
from cilia_core.video.readers.dicom import stored_pixels
from cilia_core.video.sources import Part, Source


def pixel_digest(path: Path) -> str:
    digest = hashlib.sha256()
    for chunk in stored_pixels(path):
        digest.update(chunk)
    return digest.hexdigest()[:20]


def is_same_recording(earlier: Path, later: Path) -> bool | None:
    """Also in another transfer syntax, or cut shorter. None if either cannot be read."""
    try:
        if pixel_digest(earlier) == pixel_digest(later):
            return True
        videos = _opened(earlier), _opened(later)
        shared = range(min(video.frames for video in videos))
        return all(map(np.array_equal, *(video.read(shared) for video in videos)))
    except InputError:
        return None


def is_readable(path: Path) -> bool:
    try:
        video = _opened(path)
        return sum(1 for _ in video.read(range(video.frames))) == video.frames
    except InputError:
        return False


def _opened(path: Path) -> Video:
    return open_video(Source("", (Part("", path),)))
