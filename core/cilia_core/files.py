"""Writes patients' files: for their owner alone, and whole even after a kill or a power cut."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cilia_core.errors import InputError


def make_folder(folder: Path) -> None:
    """Create a folder and those above it, where they are missing."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o770 if _is_shared(folder.parent) else 0o700, exist_ok=True)


def file_mode(folder: Path) -> int:
    """The permissions of a new file in a folder."""
    return 0o660 if _is_shared(folder) else 0o600


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended without an error."""
    # Always the same name, so that the next write clears away what a killed one left.
    partial = path.with_name(f".{path.name}.partial")
    mode = file_mode(path.parent)
    try:
        partial.unlink(missing_ok=True)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sync_names(folder: Path) -> None:
    """Put a folder's entries on disk. Windows cannot open a folder, and journals them itself."""
    with suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """A folder, for this process alone. The system frees the lock however the process ends."""
    from filelock import FileLock, Timeout

    make_folder(folder)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another cilia-bridge or batch is using {folder}. Stop it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _is_shared(folder: Path) -> bool:
    """Whether its owner has opened it to a group, with `chmod g+s`."""
    return bool(folder.stat().st_mode & stat.S_ISGID)
