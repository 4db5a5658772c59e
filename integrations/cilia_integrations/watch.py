"""A folder into which a microscope's computer drops a folder for each patient. It is only read."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cilia_client.batch import Batch, folder_name
from cilia_client.queue import Outcome, Queue, file_state
from cilia_core.cohorts import patient_id, read_patient
from cilia_core.errors import InputError
from cilia_core.sources import IMAGE_SUFFIXES, VIDEO_SUFFIXES, entries

_SUFFIXES = "|".join(map(re.escape, VIDEO_SUFFIXES | IMAGE_SUFFIXES))
_UNFINISHED = re.compile(
    rf".*({_SUFFIXES})\.(part|partial|filepart|crdownload|tmp)|\..*({_SUFFIXES})\.\w{{6}}",
    re.IGNORECASE,
)
"""What browsers, WinSCP and rsync call a recording until they have all of it."""


class WatchedFolder:
    def __init__(
        self, inbox: Path, out: Path, queue: Queue, fps: float | None, pixel_size_um: float | None
    ) -> None:
        if not inbox.is_dir():
            raise InputError(f"{inbox}: no such folder. Check the path.")
        here, there = inbox.resolve(), out.resolve()
        if there.is_relative_to(here) or here.is_relative_to(there):
            raise InputError(f"One of {inbox} and {out} holds the other. Choose another --out.")
        self._inbox, self._out, self._fps, self._pixel_size_um = inbox, out, fps, pixel_size_um
        self._batch = Batch(queue, out)
        self._summarised: list[Outcome] = []

    def keys(self) -> list[str]:
        found = entries(self._inbox)
        return [e.name for e in found if e.suffix.lower() in VIDEO_SUFFIXES or e.is_dir()]

    def state(self, key: str) -> int | None:
        states = []
        for path in _files(self._inbox / key):
            with suppress(OSError):  # it was renamed just now, or its analysis will say why not
                states.append((path, file_state(path)))
        return hash(frozenset(states)) if states else None

    def process(self, key: str) -> Outcome:
        path = self._inbox / key
        if not path.is_dir():
            raise InputError(f"{path} is in no patient's folder. Move it into one.")
        patient = read_patient(path, self._fps, self._pixel_size_um)
        for file in _files(path):
            if _UNFINISHED.fullmatch(file.name):
                patient.problem = InputError(f"{file} is an unfinished copy. Finish or remove it.")
        return self._batch.analyze(patient)

    def folder(self, key: str) -> Path:
        return self._out / folder_name(patient_id(self._inbox / key))

    def tidy(self, outcomes: Mapping[str, Outcome]) -> None:
        if (listed := list(outcomes.values())) != self._summarised:
            self._batch.summarise(listed)
            self._summarised = listed


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, _, names in os.walk(path, followlinks=True):
        yield from (Path(folder, name) for name in names)
