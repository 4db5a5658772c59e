"""Photron MRAW, which is bare pixels, and the .cih or .cihx header that describes a recording."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import cv2

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.binary import read_at, unpack_bits
from cilia_core.video.sources import Part
from cilia_core.vocabulary import FpsSource

_MAX_HEADER_BYTES = 16 << 20
_CIHX_PATHS = {
    "Record Rate(fps)": "recordInfo/recordRate",
    "Total Frame": "frameInfo/totalFrame",
    "Original Total Frame": "frameInfo/recordedFrame",
    "Save Step": "frameInfo/skipFrame",
    "Image Width": "imageDataInfo/resolution/width",
    "Image Height": "imageDataInfo/resolution/height",
    "Color Type": "imageDataInfo/colorInfo/type",
    "Color Bit": "imageDataInfo/colorInfo/bit",
}
"""Where the XML of a .cihx has each line of the older .cih."""
_SAMPLE_BITS = {8: 8, 10: 10, 12: 12, 16: 16, 24: 8, 36: 12, 48: 16}
"""By the bits of a pixel. Those from 24 up are in colour."""


@dataclass(frozen=True)
class _Header:
    width: int
    height: int
    frames: int
    fps: float
    bits: int
    bayer: bool


def read_mraw(path: Path, header: Part) -> Video:
    said = _parse(header)
    check_size(said.width, said.height, said.frames)
    if not (sample_bits := _SAMPLE_BITS.get(said.bits)):
        raise InputError(f"pixels of {said.bits} bits are not supported. Save it with 8 or 16.")
    shape = said.height, said.width, said.bits // sample_bits
    frame_bytes = math.ceil(said.width * said.height * said.bits / 8)
    if (spare := path.stat().st_size - said.frames * frame_bytes) < 0:
        raise truncated()
    if spare >= frame_bytes:
        raise InputError(f"it is longer than {header.name} describes. Save both again.")

    def read(indices: range) -> Iterator[Array]:
        with path.open("rb") as file:
            for index in indices:
                raw = read_at(file, index * frame_bytes, frame_bytes)
                packed = sample_bits % 8
                pixels = (
                    unpack_bits(raw, sample_bits) if packed else raw.view(f"<u{sample_bits // 8}")
                )
                image = pixels[: math.prod(shape)].reshape(shape)
                yield cv2.blur(image, (2, 2), anchor=(0, 0)) if said.bayer else image

    frames = said.frames
    return Video(*shape[1::-1], frames, said.fps, FpsSource.CAMERA_HEADER, range(frames), read)


def with_cih(export: Video, header: Part) -> Video:
    """An exported movie or folder, with the rate from the camera's header beside it."""
    said = _parse(header)
    if said.frames != export.frames:
        raise InputError(
            f"it has {export.frames} frames and {header.name} describes {said.frames}. "
            "Export both again, or move the header away and give --fps."
        )
    return replace(export, fps=said.fps, fps_source=FpsSource.CAMERA_HEADER)


def _parse(header: Part) -> _Header:
    with header.path.open("rb") as file:
        text = file.read(_MAX_HEADER_BYTES).decode("latin-1")  # all that is needed is ASCII
    try:
        if xml := re.search("<cih>.*</cih>", text, re.DOTALL):
            root = ElementTree.fromstring(xml[0])
            said = {key: root.findtext(path, "") for key, path in _CIHX_PATHS.items()}
        else:
            said = dict(re.findall(r"^(.+?) : (.*?)\s*$", text, re.MULTILINE))
        frames, step = int(said["Total Frame"]), int(said.get("Save Step") or 1)
        # Only every `step`th frame was saved, unless the recording is too short for that.
        recorded = int(said.get("Original Total Frame") or frames * step)
        fps = float(said["Record Rate(fps)"]) / (step if 0 < step * (frames - 1) < recorded else 1)
        if not 0 < fps < math.inf:
            raise ValueError
        width, height, bits = (int(said[k]) for k in ("Image Width", "Image Height", "Color Bit"))
    except (KeyError, ValueError, ElementTree.ParseError):
        raise InputError(f"{header.name} is damaged. Copy it again.") from None
    bayer = bits <= 16 and (said.get("Color Type") or "mono").lower() != "mono"
    return _Header(width, height, frames, fps, bits, bayer)
