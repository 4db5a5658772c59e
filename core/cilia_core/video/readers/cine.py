"""Phantom .cine files. docs/formats.md gives the rules; all values are little-endian."""

import math
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.binary import read_at, unpack_bits
from cilia_core.video.sources import Part
from cilia_core.video.timing import regular_run
from cilia_core.vocabulary import FpsSource

HEADER = struct.Struct("<2sHHHiIiIIIIQ")
BITMAP_HEADER = struct.Struct("<IiiHHIIiiII")
BLOCK_HEADER = struct.Struct("<IHH")
TIME_BLOCK = 1002
SETUP_FIELDS = {
    "FrameRate16": (0, "<H"),
    "Mark": (140, "2s"),
    "Length": (142, "<H"),
    "FlipH": (756, "<i"),
    "FlipV": (760, "<i"),
    "FrameRate": (768, "<I"),
    "SoftwareVersion": (800, "<I"),
    "RealBPP": (896, "<I"),
    "fDecimation": (10388, "<f"),
    "dFrameRate": (10400, "<d"),
}

_JPEG, _BAYER = 1, 2
_PACKED_BITS = {256: 10, 1024: 12}
"""By biCompression: P10 and P12L."""
_MAX_BLOCKS = 256


def read_cine(path: Path) -> Video:
    with path.open("rb") as file:
        fields = HEADER.unpack(read_at(file, 0, HEADER.size).data)
        _, _, compression, version, _, _, _, count, bitmap_at, setup_at, table_at, _ = fields
        setup = _setup(file, setup_at)
        layout = _layout(read_at(file, bitmap_at, BITMAP_HEADER.size), compression, setup)
        check_size(layout.width, layout.height, count)

        entry = np.dtype("<u8" if version else "<u4")
        offsets = read_at(file, table_at, count * entry.itemsize).view(entry)
        if count * layout.frame_bytes > path.stat().st_size:
            raise truncated()
        _pixels_at(file, int(offsets.max()), layout)
        timed = _timing(file)

    def read(frames: range) -> Iterator[Array]:
        with path.open("rb") as file:
            for index in frames:
                yield layout.decode(_pixels_at(file, int(offsets[index]), layout))

    return Video(layout.width, layout.height, count, *timed, read)


def with_chd(export: Video, header: Part) -> Video:
    """An exported movie or folder, with the timing from the camera's header beside it."""
    try:
        with header.path.open("rb") as file:
            count = HEADER.unpack(read_at(file, 0, HEADER.size).data)[7]
            fps, source, regular = _timing(file)
    except InputError:
        raise InputError(f"{header.name} is damaged. Copy it again, or move it away.") from None
    if count != export.frames:
        raise InputError(
            f"it has {export.frames} frames and {header.name} describes {count}. "
            "Export both again, or move the header away and give --fps."
        )
    both = range(max(regular.start, export.regular.start), min(regular.stop, export.regular.stop))
    return replace(export, fps=fps, fps_source=source, regular=both or regular[:1])


def _timing(file: BinaryIO) -> tuple[float | None, FpsSource | None, range]:
    *_, count, _, setup_at, table_at, _ = HEADER.unpack(read_at(file, 0, HEADER.size).data)
    setup, size = _setup(file, setup_at), os.fstat(file.fileno()).st_size
    times = _frame_times(file, setup_at + setup["Length"], min(table_at, size) or size, count)
    regular, fps = regular_run(times) if times is not None else (range(count), None)
    if fps:
        return fps, FpsSource.FRAME_TIMES, regular
    fps = _header_rate(setup)
    return fps, FpsSource.CAMERA_HEADER if fps else None, regular


@dataclass(frozen=True)
class _Layout:
    """How the bytes of a frame become an upright grey image."""

    width: int
    height: int
    bits: int
    row_bytes: int
    bayer: bool
    flip_rows: bool
    flip_columns: bool

    @property
    def frame_bytes(self) -> int:
        return (
            math.ceil(self.width * self.height * self.bits / 8)
            if self.packed
            else (self.height * self.row_bytes)
        )

    @property
    def packed(self) -> bool:
        return self.bits in _PACKED_BITS.values()

    def decode(self, raw: Array) -> Array:
        if self.packed:
            image = unpack_bits(raw, self.bits)[: self.height * self.width].reshape(self.height, -1)
            if self.bits == 10:
                image = _p10_table()[image]
        else:
            rows = raw.reshape(self.height, -1)[:, : self.width * self.bits // 8]
            image = rows.view("<u2" if self.bits in (16, 48) else np.uint8)
            if self.bits >= 24:
                image = cv2.cvtColor(image.reshape(self.height, -1, 3), cv2.COLOR_BGR2GRAY)
        if self.bayer:
            # Every 2×2 window holds one red, one blue and two greens, so the size can stay.
            image = cv2.blur(image, (2, 2), anchor=(0, 0))
        return image[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]


def _layout(bitmap_header: Array, compression: int, setup: dict[str, Any]) -> _Layout:
    _, width, height, _, bits, packing, image_bytes, *_ = BITMAP_HEADER.unpack(bitmap_header.data)
    if compression == _JPEG:
        raise InputError("a JPEG-compressed cine is not supported. Save it from PCC uncompressed.")
    if compression > _BAYER or bits not in (8, 16, 24, 48) or packing not in (0, *_PACKED_BITS):
        raise _damaged(f"its pixel format is unknown ({bits} bits, coding {compression}/{packing})")
    row_bytes = width * bits // 8
    padded_row_bytes = -(-row_bytes // 4) * 4  # as in a Windows bitmap
    return _Layout(
        width,
        height,
        bits=_PACKED_BITS.get(packing, bits),
        row_bytes=padded_row_bytes if image_bytes == height * padded_row_bytes else row_bytes,
        bayer=compression == _BAYER,
        flip_rows=bool(setup.get("FlipV")) == bool(packing),  # unpacked rows run bottom-up
        flip_columns=bool(setup.get("FlipH")),
    )


def _setup(file: BinaryIO, start: int) -> dict[str, Any]:
    """The SETUP fields that lie within its Length; older cameras wrote fewer."""
    mark, length = struct.unpack("<2sH", read_at(file, start + SETUP_FIELDS["Mark"][0], 4).data)
    if mark != b"ST" or length < 144:
        raise _damaged("its SETUP block is missing")
    block = read_at(file, start, length).data
    return {
        name: struct.unpack_from(code, block, offset)[0]
        for name, (offset, code) in SETUP_FIELDS.items()
        if offset + struct.calcsize(code) <= length
    }


def _frame_times(file: BinaryIO, start: int, end: int, count: int) -> Array | None:
    """Seconds since the first frame, from the tagged blocks between SETUP and the frame table."""
    for _ in range(_MAX_BLOCKS):
        if start + BLOCK_HEADER.size > end:
            break
        size, kind, _ = BLOCK_HEADER.unpack(read_at(file, start, BLOCK_HEADER.size).data)
        if count and kind == TIME_BLOCK and size >= BLOCK_HEADER.size + 8 * count:
            ticks = read_at(file, start + BLOCK_HEADER.size, 8 * count).view("<i8") & ~3
            times: Array = (ticks - ticks[0]) / 2**32
            return times
        start += max(size, BLOCK_HEADER.size)
    return None


def _header_rate(setup: dict[str, Any]) -> float | None:
    unsaturated = setup["FrameRate16"] % 0xFFFF
    rates = setup.get("dFrameRate", 0), setup.get("FrameRate", 0), unsaturated
    decimation = setup.get("fDecimation", 0)
    divisor = decimation if 0 < decimation < math.inf else 1
    return next((float(rate / divisor) for rate in rates if 1e-3 < rate < 1e8), None)


def _pixels_at(file: BinaryIO, offset: int, layout: _Layout) -> Array:
    annotation_bytes = int(read_at(file, offset, 4).view("<u4")[0])
    if offset < HEADER.size or annotation_bytes < 4:
        raise _damaged("its frame table points at no frame")
    return read_at(file, offset + annotation_bytes, layout.frame_bytes)


@cache
def _p10_table() -> Array:
    """The format's table from 10 companded bits to 12 linear ones."""
    return np.array((files(__package__) / "p10-table.txt").read_text().split(), np.uint16)


def _damaged(cause: str) -> InputError:
    return InputError(f"this is not a valid .cine file: {cause}. Save the recording again.")
