"""The studies that the node has received, on disk until their reports are delivered and old."""

import hashlib
import json
import shutil
import threading
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydicom import Dataset, dcmread

from cilia_client.queue import Outcome, Queue, file_state
from cilia_core.cohorts import Patient
from cilia_core.errors import InputError
from cilia_core.files import replacing, sync_names, write_atomically
from cilia_core.patients import stated
from cilia_core.sources import Part, Source
from cilia_integrations.dicom.pacs import Pacs
from cilia_reports.dicom import SR


@dataclass
class _Ledger:
    """Outlives its study, and so holds only digests and Cilia's own UIDs."""

    reported: list[str] = field(default_factory=list)
    """The videos of the last report that the PACS has in full."""
    delivered: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    keep_s: float
    fps: float | None
    pixel_size_um: float | None


class Studies:
    """An Inbox. Folders and files are named by digests, so no sender's text becomes a path."""

    def __init__(self, store: Path, queue: Queue, pacs: Pacs, settings: Settings) -> None:
        self._studies, self._ledgers = store / "studies", store / "ledgers"
        for folder in self._studies, self._ledgers:
            folder.mkdir(mode=0o700, exist_ok=True)
        sync_names(store)
        self._queue, self._pacs, self._settings = queue, pacs, settings
        self._changing = threading.Lock()
        self.arriving: dict[object, str] = {}
        """The study that each open association last sent to."""

    def add(self, file: Path, header: Dataset) -> str:
        """The study's key, once the video would survive a power cut."""
        # A sender may reuse a study's UID for another patient.
        key = _digest(header, "StudyInstanceUID", "PatientID", "IssuerOfPatientID")
        videos = self.folder(key) / "videos"
        path = videos / f"{_digest(header, 'SOPInstanceUID')}.dcm"
        with self._changing:
            # Until it is in a report, a video can be corrected by sending it again.
            if not (path.exists() and path.name in self._ledger(key).reported):
                videos.mkdir(parents=True, exist_ok=True)
                with file.open("rb") as received, replacing(path) as kept:
                    shutil.copyfileobj(received, kept)
                for folder in videos, videos.parent, self._studies:
                    sync_names(folder)
        return key

    def keys(self) -> list[str]:
        return [folder.name for folder in self._studies.iterdir() if folder.is_dir()]

    def state(self, key: str) -> object:
        if key in list(self.arriving.values()):  # a large video takes longer than the quiet time
            return object()
        return {path: file_state(path) for path in self._videos(key)} or None

    def process(self, key: str) -> Outcome:
        videos, ledger = self._videos(key), self._ledger(key)
        names = {path.name for path in videos}
        if names <= set(ledger.reported):
            return Outcome(key, reused=True)
        if missing := set(ledger.reported) - names:
            raise InputError(
                f"A video came after {len(missing)} of this study's had expired. "
                "Send the whole study again, so that the new report rests on all of them."
            )
        self._queue.analyze(Patient("", sources=self._sources(videos)), self.folder(key))

        # The structured report goes last, so that what it cites is there before it.
        files = sorted(self.folder(key).glob("*.dcm"), key=lambda path: path.name == SR)
        results = [r for r in map(dcmread, files) if r.SOPInstanceUID not in ledger.delivered]
        for result in self._pacs.store(results):
            ledger.delivered.append(result.SOPInstanceUID)
            self._save(key, ledger)
        ledger.reported = sorted(names)
        self._save(key, ledger)
        return Outcome(key)

    def folder(self, key: str) -> Path:
        return self._studies / key

    def tidy(self, outcomes: Mapping[str, Outcome]) -> None:
        """Delete the studies whose delivery is old. One that has failed stays."""
        for key in (key for key, outcome in outcomes.items() if not outcome.error):
            if time.time() - (self._ledgers / key).stat().st_mtime >= self._settings.keep_s:
                self._expire(key)

    def _expire(self, key: str) -> None:
        with self._changing:
            if {path.name for path in self._videos(key)} <= set(self._ledger(key).reported):
                # The videos go last, so that a restart after a kill still finds the study.
                results = [path for path in self.folder(key).glob("*") if path.name != "videos"]
                for path in results:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                shutil.rmtree(self.folder(key), ignore_errors=True)

    def _videos(self, key: str) -> list[Path]:
        return list(self.folder(key).glob("videos/*.dcm"))

    def _sources(self, videos: list[Path]) -> list[Source]:
        numbered = sorted((_numbers(dcmread(p, stop_before_pixels=True)), p) for p in videos)
        given = self._settings.fps, self._settings.pixel_size_um
        return [
            Source(f"series {series}, instance {instance}", (Part(path.name, path),), *given)
            for (series, instance), path in numbered
        ]

    def _ledger(self, key: str) -> _Ledger:
        path = self._ledgers / key
        return _Ledger(**json.loads(path.read_bytes())) if path.exists() else _Ledger()

    def _save(self, key: str, ledger: _Ledger) -> None:
        write_atomically(self._ledgers / key, json.dumps(asdict(ledger)).encode())
        sync_names(self._ledgers)


def _digest(header: Dataset, *keywords: str) -> str:
    values = [stated(header, keyword) for keyword in keywords]
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def _numbers(header: Dataset) -> tuple[int, ...]:
    texts = stated(header, "SeriesNumber"), stated(header, "InstanceNumber")
    return tuple(int(text) if text.isdecimal() else 0 for text in texts)
