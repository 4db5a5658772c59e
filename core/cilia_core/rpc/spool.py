"""A private place for uploads, which outlives neither its analysis nor, for long, a crash."""

import math
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cilia_core.errors import Busy

_PREFIX, _LOCK = "cilia-spool-", ".lock"


@dataclass(frozen=True)
class Room:
    """The part of a spool that one upload has."""

    folder: Path
    reserve: Callable[[int], None]
    """Takes the number of bytes about to be written, and raises Busy if they do not fit."""


class Spool:
    """One server's folder. The system frees its lock however the process ends."""

    def __init__(self, parent: Path | None, max_bytes: float = math.inf) -> None:
        parent = parent or Path(tempfile.gettempdir())
        for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
            with suppress(Timeout, OSError):
                with FileLock(lock, blocking=False):
                    shutil.rmtree(lock.parent, ignore_errors=True)
                shutil.rmtree(lock.parent, ignore_errors=True)  # Windows keeps a lock that is held
        self._parent, self._claiming = parent, threading.Lock()
        self._free_bytes, self._counting = max_bytes, threading.Lock()
        self._claim()

    def place(self) -> "tempfile.TemporaryDirectory[str]":
        with self._claiming:
            # A cleaner of temporary files may have been at the folder of a long idle server.
            if not (self._folder / _LOCK).exists():
                self._claim()
        return tempfile.TemporaryDirectory(dir=self._folder)

    @contextmanager
    def room(self) -> Iterator[Room]:
        """A place whose contents count towards `max_bytes` until they are removed."""
        reserved = 0

        def reserve(size: int) -> None:
            nonlocal reserved
            with self._counting:
                if size > self._free_bytes:
                    raise Busy("The gateway's spool is full of other uploads. Try again later.")
                self._free_bytes -= size
                reserved += size

        try:
            with self.place() as folder:
                yield Room(Path(folder), reserve)
        finally:
            with self._counting:
                self._free_bytes += reserved

    def _claim(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=self._parent))
        self._lock = FileLock(self._folder / _LOCK, thread_local=False)
        self._lock.acquire()

    def close(self) -> None:
        self._lock.release()
        shutil.rmtree(self._folder, ignore_errors=True)
