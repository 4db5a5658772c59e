"""Writes grey frames as a Phantom .cine file."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cilia_core.arrays import Array
from cilia_core.video.readers.cine import (
    BITMAP_HEADER,
    BLOCK_HEADER,
    HEADER,
    SETUP_FIELDS,
    TIME_BLOCK,
)

_SETUP_BYTES = 10412
_EXPOSURE_BLOCK = 1003
"""Cilia ignores it, but pims opens no file without one."""
_ANNOTATION = struct.Struct("<II")
"""Its own size, and that of the pixels after it."""


def write_cine(path: Path, frames: Array | Sequence[Array], fps: float) -> None:
    """Each frame is (height, width), uint8 or uint16."""
    count, (height, width) = len(frames), frames[0].shape
    bits, frame_bytes = 8 * frames[0].itemsize, frames[0].nbytes

    setup = bytearray(_SETUP_BYTES)
    for name, value in {
        "FrameRate16": min(round(fps), 0xFFFF),
        "Mark": b"ST",
        "Length": _SETUP_BYTES,
        "FrameRate": round(fps),
        "SoftwareVersion": 780,
        "RealBPP": bits,
        "fDecimation": 1,
        "dFrameRate": fps,
    }.items():
        offset, code = SETUP_FIELDS[name]
        struct.pack_into(code, setup, offset, value)
    ticks = np.round(np.arange(count) / fps * 2**32).astype("<i8") & ~3
    exposures = np.full(count, min(0.5 / fps, 0.5) * 2**32, "<u4")
    blocks = b"".join(
        BLOCK_HEADER.pack(BLOCK_HEADER.size + values.nbytes, kind, more) + values.tobytes()
        for kind, more, values in ((TIME_BLOCK, 1, ticks), (_EXPOSURE_BLOCK, 0, exposures))
    )

    setup_at = HEADER.size + BITMAP_HEADER.size
    table_at = setup_at + len(setup) + len(blocks)
    table = table_at + 8 * count + np.arange(count) * (_ANNOTATION.size + frame_bytes)
    offsets = HEADER.size, setup_at, table_at
    with path.open("wb") as file:
        file.write(HEADER.pack(b"CI", HEADER.size, 0, 1, 0, count, 0, count, *offsets, 0))
        file.write(BITMAP_HEADER.pack(40, width, height, 1, bits, 0, frame_bytes, 0, 0, 0, 0))
        file.write(setup + blocks + table.astype("<u8").tobytes())
        for frame in frames:
            file.write(_ANNOTATION.pack(_ANNOTATION.size, frame_bytes) + frame[::-1].tobytes())
