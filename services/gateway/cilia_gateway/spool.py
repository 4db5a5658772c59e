"""A private place for uploads, which outlives neither its analysis nor, for long, a crash."""

import shutil
import tempfile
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
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        self._lock = FileLock(self._folder / _LOCK, thread_local=False)
        self._lock.acquire()

    def place(self) -> "tempfile.TemporaryDirectory[str]":
        # A cleaner of temporary files may have taken the folder of a server that was long idle.
        self._folder.mkdir(0o700, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=self._folder)

    def close(self) -> None:
        self._lock.release()
        shutil.rmtree(self._folder, ignore_errors=True)
