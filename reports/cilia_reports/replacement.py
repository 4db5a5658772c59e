"""Replaces a set of files in a folder as one: a failure leaves the old set or the new one.

The new files are first written aside. Where the system can exchange two folders in one step, that
step puts them in place. Elsewhere they are moved in one by one, while the old set is kept whole in
a hidden folder, from which `recover` restores it after an error or a kill.
"""

import ctypes
import filecmp
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from re import Pattern

from cilia_core.files import make_folder, sync_names, write_atomically

_NEW, _PREVIOUS, _SCRATCH = ".new-report", ".previous-report", ".scratch"
_AT_FDCWD, _EXCHANGE = -100, 2


def replace_set(
    folder: Path, files: Mapping[str, bytes], members: Pattern[str], bookkeeping: Pattern[str]
) -> None:
    """Make `files` the only ones in `folder` whose names match `members`. They go in in order.

    A folder is exchanged only if all else in it is `bookkeeping`. One that holds anything of the
    user's must stay the same folder.
    """
    make_folder(folder)
    try:
        make_folder(new := folder / _NEW)
        for name, content in files.items():
            write_atomically(new / name, content)
        others = [p for p in folder.iterdir() if p != new and not members.fullmatch(p.name)]
        if all(bookkeeping.fullmatch(p.name) for p in others) and _exchanged(folder, others):
            for path in _beside(folder).iterdir():  # whatever arrived in the last instant
                if not (members.fullmatch(path.name) or bookkeeping.fullmatch(path.name)):
                    path.rename(folder / path.name)
            return
        copy_set(_named(folder, members), folder / _PREVIOUS)
        _move_in(folder, files, members)
        (folder / _PREVIOUS).rename(folder / _SCRATCH)
    finally:
        recover(folder, members)


def copy_set(files: Iterable[Path], destination: Path) -> None:
    """Copy files into a new folder, which appears only once it has them all."""
    make_folder(scratch := destination.with_name(_SCRATCH))
    for file in files:
        _link_or_copy(file, scratch / file.name)
    sync_names(scratch)
    scratch.rename(destination)
    sync_names(destination.parent)


def recover(folder: Path, members: Pattern[str]) -> None:
    """Undo a replacement that was interrupted, and clear away what it had written."""
    for leftover in folder / _NEW, folder / _SCRATCH, _beside(folder):
        shutil.rmtree(leftover, ignore_errors=True)
    if not (previous := folder / _PREVIOUS).is_dir():
        return
    make_folder(folder / _NEW)
    names = [file.name for file in previous.iterdir()]
    for name in names:
        if not ((folder / name).exists() and filecmp.cmp(folder / name, previous / name, False)):
            _link_or_copy(previous / name, folder / _NEW / name)
    _move_in(folder, names, members)
    previous.rename(folder / _SCRATCH)
    recover(folder, members)


def _move_in(folder: Path, names: Iterable[str], members: Pattern[str]) -> None:
    for stale in _named(folder, members):
        if stale.name not in names:
            stale.unlink()
    for name in names:
        if (folder / _NEW / name).exists():
            (folder / _NEW / name).replace(folder / name)
    sync_names(folder)


def _exchanged(folder: Path, others: Iterable[Path]) -> bool:
    """Whether the new files' folder, with a copy of `others`, could take the place of `folder`."""
    if sys.platform != "linux":
        return False
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    real, new, beside = folder.resolve(), folder / _NEW, _beside(folder)
    with suppress(OSError):
        status, own = real.stat(), new.stat()
        same_owner = (status.st_uid, status.st_gid) == (own.st_uid, own.st_gid)
        if not exchange or not same_owner or Path.cwd().is_relative_to(real):
            return False
        for other in others:
            if other.is_dir():
                shutil.copytree(other, new / other.name, symlinks=True, copy_function=os.link)
            else:
                os.link(other, new / other.name)
        shutil.copystat(real, new)
        sync_names(new)
        new.rename(beside)
    if not beside.exists():
        return False
    if exchange and exchange(_AT_FDCWD, bytes(beside), _AT_FDCWD, bytes(real), _EXCHANGE) == 0:
        sync_names(real.parent)
        return True
    beside.rename(new)  # a network share, or a folder that is mounted
    return False


def _beside(folder: Path) -> Path:
    real = Path(os.path.realpath(folder))
    return real.parent / f".{real.name}{_SCRATCH}"


def _named(folder: Path, members: Pattern[str]) -> list[Path]:
    return [path for path in folder.iterdir() if members.fullmatch(path.name)]


def _link_or_copy(file: Path, copy: Path) -> None:
    try:
        os.link(file, copy)
    except OSError:
        write_atomically(copy, file.read_bytes())
