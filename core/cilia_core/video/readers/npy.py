"""NumPy arrays of (frames, height, width), with or without a last axis of colour."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.binary import BoundedFile, parsing, read_at

_BATCH_BYTES = 64 << 20


def read_array(array: Array) -> Video:
    frames, height, width = _checked(array.shape, array.dtype)

    def read(indices: range) -> Iterator[Array]:
        return (np.array(array[index]) for index in indices)

    return Video(width, height, frames, None, None, range(frames), read)


def read_npy(path: Path) -> Video:
    with BoundedFile(path) as file, parsing(".npy"):
        short = npy_format.read_magic(file) == (1, 0)
        parse = npy_format.read_array_header_1_0 if short else npy_format.read_array_header_2_0
        shape, fortran_order, dtype = parse(file)
        start = file.tell()
    frames, height, width = _checked(shape, dtype)
    frame_bytes = math.prod(shape[1:]) * dtype.itemsize
    if start + frames * frame_bytes > path.stat().st_size:
        raise truncated()

    def gathered(file: BinaryIO, indices: range) -> Array:
        """In Fortran order, as from MATLAB, each pixel's values through time lie together."""
        pixels, series_bytes = math.prod(shape[1:]), frames * dtype.itemsize
        batch, step = np.empty((pixels, len(indices)), dtype), _BATCH_BYTES // series_bytes
        for first in range(0, pixels, step):
            size = min(step, pixels - first) * series_bytes
            series = read_at(file, start + first * series_bytes, size).view(dtype)
            batch[first : first + step] = series.reshape(-1, frames)[:, indices]
        return batch.reshape(*shape[:0:-1], -1).T

    def read(indices: range) -> Iterator[Array]:
        with path.open("rb") as file:
            if fortran_order:
                step = max(1, _BATCH_BYTES // frame_bytes)
                for first in range(0, len(indices), step):
                    yield from gathered(file, indices[first : first + step])
                return
            for index in indices:
                stored = read_at(file, start + index * frame_bytes, frame_bytes)
                yield stored.view(dtype).reshape(shape[1:])

    return Video(width, height, frames, None, None, range(frames), read, seeks=not fortran_order)


def _checked(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, int, int]:
    if dtype.kind not in "uif" or len(shape) < 3 or shape[3:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"it holds {dtype} of shape {shape}. Give it as (frames, rows, columns).")
    frames, height, width = shape[:3]
    if len(shape) == 3 and width in (3, 4):
        raise InputError("it is a single colour image. Give it as (frames, rows, columns).")
    check_size(width, height, frames)
    return frames, height, width
