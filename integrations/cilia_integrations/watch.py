"""A folder into which a microscope's computer drops a folder for each patient. It is only read."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cilia_client.batch import Batch, folder_name
from cilia_client.queue import Outcome, Queue, file_state
from cilia_core.cohort.reading import LABELS, loose_video, patient_id, read_patient
from cilia_core.errors import InputError
from cilia_core.video.collecting import IMAGE_SUFFIXES, VIDEO_SUFFIXES, entries
from cilia_core.video.sources import VideoOptions
from cilia_integrations.following import explain
from cilia_reports.folder import ReportFolder

_SUFFIXES = "|".join(map(re.escape, VIDEO_SUFFIXES | IMAGE_SUFFIXES))
_UNFINISHED = re.compile(
    rf".*({_SUFFIXES})\.(part|partial|filepart|crdownload|tmp)|\..*({_SUFFIXES})\.\w{{6}}",
    re.IGNORECASE,
)
"""What browsers, WinSCP and rsync call a recording until they have all of it."""


class WatchedFolder:
    """An Inbox."""

    has_anonymous_keys = False

    def __init__(self, inbox: Path, out: Path, queue: Queue, options: VideoOptions) -> None:
        if not inbox.is_dir():
            raise InputError(f"{inbox}: no such folder. Check the path.")
        here, there = inbox.resolve(), out.resolve()
        if there.is_relative_to(here) or here.is_relative_to(there):
            raise InputError(f"One of {inbox} and {out} holds the other. Choose another --out.")
        self._inbox, self._out, self._options = inbox, out, options
        self._queue, self._batch = queue, Batch(queue, out)
        self._summarised: list[Outcome] = []
        self._owners: dict[str, str] = {}
        """The key under which each video was last analysed, by its SHA-256."""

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
            raise loose_video(path)
        if key.lower() in LABELS:
            raise InputError(f"{path} is named for a group. Move its patients into {self._inbox}.")
        patient = read_patient(path, self._options)
        for file in _files(path):
            if _UNFINISHED.fullmatch(file.name):
                patient.problem = InputError(f"{file} is an unfinished copy. Finish or remove it.")
        return self._queue.analyze(patient, self.folder(key), owned=True)

    def folder(self, key: str) -> Path:
        return self._out / folder_name(patient_id(self._inbox / key))

    def forget(self, key: str) -> None:
        explain(self.folder(key), "")
        with suppress(OSError):
            self.folder(key).rmdir()

    def tidy(self, outcomes: Mapping[str, Outcome]) -> None:
        if (listed := list(outcomes.values())) == self._summarised:
            return
        for key, outcome in outcomes.items():
            for video in outcome.report.videos if outcome.report else ():
                # The folder was renamed, as a mistyped ID is: its verdict must not stay under that.
                old = self._owners.get(video.sha256, key)
                if old != key and not (self._inbox / old).exists():
                    ReportFolder(self.folder(old), set()).retire()
                self._owners[video.sha256] = key
        self._batch.summarise(listed)
        self._summarised = listed


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, _, names in os.walk(path, followlinks=True):
        yield from (Path(folder, name) for name in names)
