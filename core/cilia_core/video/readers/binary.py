"""Reads the bytes of files that may be damaged, or may change meanwhile."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import CiliaError, InputError
from cilia_core.video import truncated


def read_at(file: BinaryIO, start: int, size: int) -> Array:
    """Bytes of a file. A memory map would kill the process if the file shrank meanwhile."""
    if start < 0 or size < 0 or start + size > os.fstat(file.fileno()).st_size:
        raise truncated()
    content = np.empty(size, np.uint8)
    file.seek(start)
    if file.readinto(content) < size:  # type: ignore[attr-defined]
        raise truncated()
    return content


def unpack_bits(raw: Array, bits: int) -> Array:
    """Pixels of 10 or 12 bits, most significant bit first. Each lies within two bytes."""
    group_bits = math.lcm(bits, 8)
    groups = np.pad(raw, (0, -len(raw) % (group_bits // 8))).reshape(-1, group_bits // 8)
    pixels = np.empty((len(groups), group_bits // bits), np.uint16)
    for index in range(pixels.shape[1]):
        byte, skip = divmod(index * bits, 8)
        pixels[:, index] = groups[:, byte : byte + 2].view(">u2")[:, 0] >> (16 - bits - skip)
    return np.ravel(pixels & (2**bits - 1))


class BoundedFile(io.BufferedReader):
    """Python allocates all that `read` asks for, and a damaged header can ask for gigabytes."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(os.fspath(path)))
        self._size = path.stat().st_size

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, self._size))


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around a library that meets a damaged file with errors of any class."""
    try:
        yield
    except (CiliaError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        raise InputError(
            f"this {kind} file is damaged or truncated ({type(error).__name__}). "
            "Copy or export it again."
        ) from None
