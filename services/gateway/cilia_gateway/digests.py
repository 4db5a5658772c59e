"""The SHA-256 of each of a patient's videos, and which of them are copies."""

import zlib
from collections.abc import Callable
from functools import cache, partial

from cilia_core.background import Background
from cilia_core.pool import Pool
from cilia_core.video.sources import Source
from cilia_core.workload import workload

_LONG_BYTES = 300 << 20


class Digests:
    """Hashing runs beside the analysis, which waits for it only if a video looks like a copy."""

    def __init__(self, background: Background, pool: Pool) -> None:
        self._background, self._pool = background, pool
        self._outlines: list[object] = []
        """What two copies of a video have in common, short of their hash."""
        self._starts: list[Callable[[], Callable[[], str]]] = []

    def add(self, source: Source) -> None:
        """Hashing a long file outlasts its analysis, so that begins at once."""
        size = sum(part.path.stat().st_size for part in source.parts)
        _, chunks = next(source.contents())
        self._outlines.append((size, source.identity_within_file, zlib.crc32(next(chunks, b""))))
        start = cache(lambda: self._background.begin(self._pool, partial(_sha256, source)))
        self._starts.append(start)
        if size > _LONG_BYTES:
            start()

    def begin(self, index: int) -> None:
        self._starts[index]()

    def of(self, index: int) -> str:
        result = self._starts[index]()
        return result()

    def original_of(self, index: int) -> int | None:
        """The first video of which this one is a copy, if any."""
        alike = (at for at in range(index) if self._outlines[at] == self._outlines[index])
        return next((at for at in alike if self.of(at) == self.of(index)), None)


def _sha256(source: Source) -> str:
    with workload().task():
        return source.sha256()
