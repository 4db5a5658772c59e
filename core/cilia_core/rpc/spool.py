"""A private place for uploads, which outlives neither its analysis nor, for long, a crash."""

import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX, _LOCK = "cilia-spool-", ".lock"


class Spool:
    """One server's folder. The system frees its lock however the process ends."""

    def __init__(self, parent: Path | None) -> None:
        parent = parent or Path(tempfile.gettempdir())
        for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
            with suppress(Timeout, OSError), FileLock(lock, blocking=False):
                shutil.rmtree(lock.parent, ignore_errors=True)
        self._parent, self._claiming = parent, threading.Lock()
        self._claim()

    def place(self) -> "tempfile.TemporaryDirectory[str]":
        with self._claiming:
            # A cleaner of temporary files may have been at the folder of a long idle server.
            if not (self._folder / _LOCK).exists():
                self._claim()
        return tempfile.TemporaryDirectory(dir=self._folder)

    def _claim(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=self._parent))
        self._lock = FileLock(self._folder / _LOCK, thread_local=False)
        self._lock.acquire()

    def close(self) -> None:
        self._lock.release()
        shutil.rmtree(self._folder, ignore_errors=True)
