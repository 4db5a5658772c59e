"""One video as the user gave it: where its frames are, and what the user says of it."""

import hashlib
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path, PurePosixPath
from typing import TypedDict

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.rpc.calls import checkpoint

CHUNK_BYTES = 1 << 20
HEADER_FIELDS = "fps", "pixel_size_um", "start_s", "duration_s", "channel", "position"
"""The optional fields that `Source` and the gateway's VideoHeader share."""

Roi = tuple[int, int, int, int]
"""x, y, width and height."""


class VideoOptions(TypedDict, total=False):
    """What a user may say of several videos at once. Each key is a field of `Source`."""

    fps: float | None
    pixel_size_um: float | None
    rois: Sequence[Roi]
    start_s: float | None
    duration_s: float | None
    channel: str | None


@dataclass(frozen=True)
class Part:
    """A file, and the name that its owner knows it by. On a server the two are unrelated."""

    name: str
    path: Path

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()


@dataclass(frozen=True)
class Source:
    """One video: its files in order, and what the user says of it."""

    name: str
    parts: tuple[Part, ...]
    fps: float | None = None
    pixel_size_um: float | None = None
    rois: Sequence[Roi] = ()
    start_s: float | None = None
    """Where to begin, from the first frame. By default the best stretch is chosen."""
    duration_s: float | None = None
    channel: str | None = None
    """Its name or its number from 1, for a file that has several."""
    position: int | None = None
    """The stage position or scene, counted from 0, in a file that has several."""
    array: Array | None = field(default=None, repr=False, compare=False)
    """Frames that the caller holds in memory, in place of `parts`."""

    def __post_init__(self) -> None:
        positive = {
            "frame rate": self.fps,
            "pixel size": self.pixel_size_um,
            "duration": self.duration_s,
        }
        for what, value in positive.items():
            if value is not None and not (_is_finite(value) and value > 0):
                raise self._error(f"the {what} must be a positive number, not {value!r}.")
        if self.start_s is not None and not (_is_finite(self.start_s) and self.start_s >= 0):
            raise self._error(f"the start must be 0 or more seconds, not {self.start_s!r}.")
        try:
            rois = tuple((x, y, width, height) for x, y, width, height in self.rois)
        except (TypeError, ValueError):
            raise self._error("give the regions as a list of (x, y, width, height).") from None
        if not all(isinstance(n, Integral) and 0 <= n < 2**31 for roi in rois for n in roi):
            raise self._error("--roi must lie within the frame, in whole pixels.")
        object.__setattr__(self, "rois", rois)  # a tuple, so that the source can be hashed

    @property
    def identity_within_file(self) -> tuple[int, str | None]:
        """What tells apart the videos that one file holds."""
        return self.position or 0, self.channel

    def contents(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """The name and the bytes of each of its files. An array counts as one .npy file."""
        if self.array is not None:
            yield "array.npy", _as_npy(self.array)
        for part in self.parts:
            yield part.name, _chunks(part.path)

    def sha256(self) -> str:
        """Of its files, end to end."""
        digest = hashlib.sha256()
        for _, chunks in self.contents():
            for chunk in chunks:
                checkpoint()
                digest.update(chunk)
        return digest.hexdigest()

    def state(self) -> list[tuple[int, ...] | None]:
        """Differs whenever one of its files has been changed, replaced or removed."""
        return [file_state(part.path) for part in self.parts]

    def _error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")


@contextmanager
def unchanged(sources: Sequence[Source]) -> Iterator[None]:
    """Refuse whatever comes of the block, a result or an error, if a file changes meanwhile."""
    before = [source.state() for source in sources]

    def check() -> None:
        for source, state in zip(sources, before, strict=True):
            if source.state() != state:
                raise InputError(
                    f"{source.name}: it changed while it was being read. "
                    "Analyse it again once it is complete."
                ) from None

    try:
        yield
    except Exception:
        check()
        raise
    check()


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def file_state(path: Path) -> tuple[int, ...] | None:
    """A file counts as changed when its size or times do, as in make and rsync. None if missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def _as_npy(array: Array) -> Iterator[bytes]:
    """What `numpy.save` writes for an array in C order, without a copy of the whole."""
    header = io.BytesIO()
    facts = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
    np.lib.format.write_array_header_1_0(header, facts)
    yield header.getvalue()
    for frame in array:
        pixels = frame.tobytes()
        yield from (pixels[at : at + CHUNK_BYTES] for at in range(0, len(pixels), CHUNK_BYTES))
