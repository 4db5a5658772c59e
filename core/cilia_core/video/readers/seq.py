"""NorPix StreamPix sequences: a header, and then each frame followed by its time."""

import struct
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.binary import read_at
from cilia_core.video.timing import timing

_HEADER = struct.Struct("<28xi516xIII4xIII4xId28xI")
_STAMP = struct.Struct("<IHH")
"""Seconds, milliseconds and, from version 5, microseconds."""
_GREY, _BAYER, _BGR, _RGB, _BGRX = 100, 101, 200, 400, 500
_SAMPLES = {_GREY: 1, _BAYER: 1, _BGR: 3, _RGB: 3, _BGRX: 4}


def read_seq(path: Path) -> Video:
    with path.open("rb") as file:
        fields = _HEADER.unpack(read_at(file, 0, _HEADER.size).data)
        version, width, height, bits, image_bytes, coding, count, step, asked_fps, packed = fields
        samples = _SAMPLES.get(coding, 0)
        if packed or not samples or bits not in (8 * samples, 16 * samples):
            raise InputError(
                f"its compression or pixel format ({coding}, {bits} bits) is not supported. "
                "Export it from StreamPix uncompressed."
            )
        start = 8192 if version >= 5 else 1024
        if step < image_bytes + _STAMP.size or image_bytes < width * height * bits // 8:
            raise InputError("this .seq file's header is damaged. Copy or export it again.")
        stored = (path.stat().st_size - start - image_bytes - _STAMP.size) // step + 1
        if stored < count:
            raise truncated()
        count = count or stored  # a recording that was interrupted has no count
        check_size(width, height, count)
        stamps = [
            _STAMP.unpack(read_at(file, start + index * step + image_bytes, _STAMP.size).data)
            for index in range(count)
        ]
    since_first = np.array(stamps, float) - (stamps[0][0], 0, 0)
    times_s = since_first @ (1, 1e-3, 1e-6 if version >= 5 else 0)

    def read(indices: range) -> Iterator[Array]:
        with path.open("rb") as file:
            for index in indices:
                rows = read_at(file, start + index * step, image_bytes - image_bytes % height)
                rows = rows.reshape(height, -1)[:, : width * bits // 8]
                image = rows.view(f"<u{bits // 8 // samples}").reshape(height, width, samples)
                if coding == _BAYER:  # every 2×2 window holds each colour
                    yield cv2.blur(image, (2, 2), anchor=(0, 0))
                else:
                    yield image[..., 2::-1] if coding in (_BGR, _BGRX) else image

    return Video(width, height, count, *timing(count, times_s, asked_fps and 1 / asked_fps), read)
