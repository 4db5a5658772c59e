"""A folder into which a microscope's computer drops a folder for each patient. It is only read."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from cilia_client.batch import Batch
from cilia_client.queue import Outcome, Queue, digests_of, known_places
from cilia_core.cohort.folders import LABELS, lay_out, loose_video, patient_id, same_id
from cilia_core.cohort.reading import Patient
from cilia_core.errors import InputError
from cilia_core.video.collecting import Ignored, real_path
from cilia_core.video.sources import VideoOptions, file_state
from cilia_integrations.following import explain
from cilia_reports.folder import ReportFolder


class WatchedFolder:
    """An Inbox, whose keys are the patients' folders within it."""

    has_anonymous_keys = False

    def __init__(
        self, inbox: Path, out: Path, queue: Queue, options: VideoOptions, level: int | None
    ) -> None:
        if not inbox.is_dir():
            raise InputError(f"{inbox}: no such folder. Check the path.")
        here, there = inbox.resolve(), out.resolve()
        if there.is_relative_to(here) or here.is_relative_to(there):
            raise InputError(f"One of {inbox} and {out} holds the other. Choose another --out.")
        self._inbox, self._options, self._level = inbox, options, level
        self._queue, self._batch = queue, Batch(queue, out)
        self._layout = lay_out(inbox, level, groups=False)
        self._summarised: object = [], []
        self._empty: set[str] = set()
        self._refused: dict[str, set[str]] = {}
        """The digests of the videos of each patient who has no report."""

    def keys(self) -> list[str]:
        self._layout = layout = lay_out(self._inbox, self._level, groups=False)
        return [str(path.relative_to(self._inbox)) for path in (*layout.patients, *layout.loose)]

    def state(self, key: str) -> int | None:
        states = frozenset((path, file_state(path)) for path in _files(self._inbox / key))
        return hash(states) if states else None

    def process(self, key: str) -> Outcome:
        path, layout = self._inbox / key, self._layout
        if path not in layout.patients:
            raise loose_video(path)
        if key.lower() in LABELS:
            raise InputError(f"{path} is named for a group. Move its patients into {self._inbox}.")
        for other in layout.patients:
            if other != path and patient_id(other) == patient_id(path):
                raise same_id(other, path)
        # This stays the same for as long as no file in the folder is added, removed or renamed.
        generation = f"folder {path.lstat().st_mtime_ns}"
        patient = Patient.of_folder(path, layout.videos_of(path, self._options))
        self._make_room(patient, self.folder(key), generation)
        outcome = self._queue.analyze(patient, self.folder(key), owned=True, place=generation)
        self._refused[key] = digests_of(patient.sources) if outcome.refused else set()
        return outcome

    def folder(self, key: str) -> Path:
        return self._batch.folder(patient_id(self._inbox / key))

    def forget(self, key: str) -> None:
        self._refused.pop(key, None)
        self._empty.add(key)
        explain(self.folder(key), "")
        with suppress(OSError):
            self.folder(key).rmdir()

    def tidy(self, outcomes: Mapping[str, Outcome]) -> None:
        empty, self._empty = {self._inbox / key for key in self._empty}, set()
        ignored = self._layout.ignored + [
            Ignored(patient_id(path), "an empty folder")
            for path in self._layout.patients
            if path in empty
        ]
        listed = list(outcomes.values())
        if (listed, ignored) == self._summarised:
            return
        # A folder was renamed or a video moved, as after a mistyped ID: the old verdict must go.
        digests = {video.sha256 for o in listed if o.report for video in o.report.videos}
        self._batch.retire_moved(
            digests.union(*(self._refused.get(key, ()) for key in outcomes)),
            spared={
                self._batch.folder(patient_id(p)) for p in self._layout.patients.keys() - empty
            },
        )
        self._batch.summarise(listed, ignored)
        self._summarised = listed, ignored

    def _make_room(self, patient: Patient, results: Path, generation: str) -> None:
        """Move away the results of an earlier patient who had this ID and none of these videos."""
        earlier = ReportFolder(results, set()).latest()
        if not earlier or generation in known_places(results):
            return
        if digests_of(patient.sources).isdisjoint(video.sha256 for video in earlier.videos):
            names = (results.with_name(f"{results.name}~earlier-{number}") for number in count(1))
            results.rename(next(name for name in names if not name.exists()))


def _files(path: Path) -> Iterator[Path]:
    """Also links that lead nowhere, and folders that cannot be read. Each folder is walked once."""
    if not path.is_dir():
        yield from [path] * os.path.lexists(path)
        return
    failures: list[OSError] = []
    visited = {*real_path(path).parents, real_path(path)}
    for folder, folders, names in os.walk(path, onerror=failures.append, followlinks=True):
        yield from (Path(folder, name) for name in names)
        for name in list(folders):
            if (real := real_path(Path(folder, name))) in visited:
                folders.remove(name)
                yield from [Path(folder, name)] * Path(folder, name).is_symlink()
            visited.add(real)
    yield from (Path(failure.filename) for failure in failures)
