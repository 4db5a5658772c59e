"""The SHA-256 of each of a patient's videos, and which of them are copies."""

import zlib
from collections.abc import Callable
from functools import partial

from cilia_core.background import Background
from cilia_core.pool import Pool
from cilia_core.video.sources import Source
from cilia_core.workload import workload


class Digests:
    """Hashing runs beside the analysis, which waits for it only if a video looks like a copy."""

    def __init__(self, background: Background, pool: Pool) -> None:
        self._background, self._pool = background, pool
        self._outlines: list[object] = []
        self._digests: list[Callable[[], str]] = []

    def begin(self, source: Source) -> None:
        """Start on the next video."""
        self._outlines.append(_outline(source))
        self._digests.append(self._background.begin(self._pool, partial(_sha256, source)))

    def of(self, index: int) -> str:
        return self._digests[index]()

    def original_of(self, index: int) -> int | None:
        """The first video of which this one is a copy, if any."""
        alike = (at for at in range(index) if self._outlines[at] == self._outlines[index])
        return next((at for at in alike if self.of(at) == self.of(index)), None)


def _sha256(source: Source) -> str:
    with workload().task():
        return source.sha256()


def _outline(source: Source) -> object:
    """What two copies of a video have in common, short of their hash."""
    size = sum(part.path.stat().st_size for part in source.parts)
    _, chunks = next(source.contents())
    return size, source.identity_within_file, zlib.crc32(next(chunks, b""))
