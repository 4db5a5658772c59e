"""The studies that the node has received, on disk until their reports are delivered and old."""

import hashlib
import io
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmread

from cilia_cases.case import Status
from cilia_cases.errors import Conflict, Missing
from cilia_client.casework import signed_dossier
from cilia_client.filing import Filing
from cilia_client.queue import Outcome, Queue
from cilia_core.cohort.identity import stated
from cilia_core.cohort.reading import Patient
from cilia_core.errors import InputError
from cilia_core.files import make_folder, replacing, sync_names
from cilia_core.rpc import telemetry
from cilia_core.video.readers.dicom import read_header
from cilia_core.video.sources import Part, Source, VideoOptions, file_state
from cilia_integrations.dicom.ledger import Ledger
from cilia_integrations.dicom.pacs import Pacs
from cilia_integrations.dicom.pixels import is_readable, is_same_recording, pixel_digest
from cilia_reports.dicom import SR
from cilia_reports.rendering import Format, render

_CORRECTABLE = (
    *("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("NumberOfFrames", "FrameTime", "FrameTimeVector", "CineRate"),
)
"""A video that comes again with any of these corrected gets a new report."""


@dataclass(frozen=True)
class Settings:
    keep_s: float
    videos: VideoOptions
    hold: bool = False
    """Whether only signed reports go to the PACS."""


class Studies:
    """An Inbox of STUDY-PATIENT/videos/INSTANCE.VERSION.dcm. Each of those names is a digest."""

    has_anonymous_keys = True

    def __init__(self, filing: Filing, queue: Queue, pacs: Pacs, settings: Settings) -> None:
        self._filing, store = filing, filing.store.folder
        self._studies, self._ledgers = store / "studies", store / "ledgers"
        for folder in self._studies, self._ledgers:
            folder.mkdir(mode=0o700, exist_ok=True)
        sync_names(store)
        self._queue, self._pacs, self._settings = queue, pacs, settings
        self._changing = threading.RLock()
        self.arriving: dict[object, str] = {}
        """The study that each open association last sent to."""
        self._signed: dict[str, int] = {}
        """The latest signed version of each study's case, as of the last look."""
        self._sent: dict[str, int] = {}
        """What each ledger says of that, to spare reading it at every look."""

    def add(self, file: Path, header: Dataset) -> str:
        """Keep a video so that it would survive a power cut, and return its study's key."""
        study, instance = _digest(header, "StudyInstanceUID"), _digest(header, "SOPInstanceUID")
        # The patient is part of the key, since a sender may reuse a study's UID. The UID is hashed
        # along with the ID, which alone could be guessed from its digest.
        key = f"{study}-{_digest(header, 'StudyInstanceUID', 'PatientID', 'IssuerOfPatientID')}"
        pixels = pixel_digest(file)
        details = _digest(header, "SOPInstanceUID", *_CORRECTABLE)
        with self._changing:
            copies = self._copies(f"{study}-*/videos/{instance}*.dcm", file, key)
            if own := next((copy for copy in copies if copy.parents[1].name == key), None):
                ((instance, version),) = _versions([own]).items()
                reported = self._ledger(key).reported.get(instance) == version
                if reported and version.startswith(details) and copies[own]:
                    return key
            elif instance in _versions(self._videos(key)):  # another recording has its UID
                instance = f"{instance}-{pixels}"
            path = self.folder(key) / "videos" / f"{instance}.{details}{pixels}.dcm"
            make_folder(path.parent)
            with file.open("rb") as received, replacing(path) as kept:
                shutil.copyfileobj(received, kept)
            for folder in path.parents[:3]:
                sync_names(folder)
            for earlier in copies:
                if earlier.parent != path.parent:
                    self._withdraw(earlier.parents[1].name, earlier)
                elif earlier == own != path:
                    earlier.unlink()
        return key

    def keys(self) -> list[str]:
        self._signed = self._filing.store.signed_versions(self._filing.origin)
        present = {folder.name for folder in self._studies.iterdir() if folder.is_dir()}
        return [*present.union(filter(self._has_unsent_signature, self._signed))]

    def state(self, key: str) -> object:
        if key in list(self.arriving.values()):  # a large video takes longer than the quiet time
            return object()
        files = {path: file_state(path) for path in self._videos(key)}
        return (files, self._signed.get(key)) if files or self._has_unsent_signature(key) else None

    def process(self, key: str) -> Outcome:
        with self._changing:
            videos, ledger = self._videos(key), self._ledger(key)
        # What a person has signed goes out even if a later video then fails.
        sent = self._deliver_signed(key, ledger)
        if (versions := _versions(videos)).items() <= ledger.reported.items():
            return Outcome(key, reused=not sent)
        if missing := ledger.reported.keys() - versions.keys():
            raise InputError(
                f"A video came after {len(missing)} of this study's had expired. "
                "Send the whole study again, so that the new report rests on all of them."
            )
        folder = self.folder(key)
        patient = Patient("", sources=self._sources(videos))
        if (outcome := self._queue.analyze(patient, folder, owned=True, key=key)).error:
            return outcome
        case = self._filing.latest(key)
        if not (case and case.status is Status.SIGNED and ledger.signed == len(case.signed)):
            if self._settings.hold:
                telemetry.log("held", study=key)
                return Outcome(key, reused=True)
            self._deliver(
                key, ledger, {path.name: path.read_bytes() for path in folder.glob("*.dcm")}
            )
        ledger.reported = versions
        ledger.save(self._ledgers / key)
        return Outcome(key)

    def folder(self, key: str) -> Path:
        return self._studies / key

    def forget(self, key: str) -> None:
        """Delete a study, unless it holds a video that is in no delivered report.

        Its case goes with it, unless a person has worked on that.
        """
        with self._changing:
            if _versions(self._videos(key)).items() <= self._ledger(key).reported.items():
                if (case := self._filing.latest(key)) and self._filing.is_untouched(case):
                    with suppress(Conflict, Missing):  # a person has just got to it
                        self._filing.store.delete(case.id, self._filing.actor, case.revision)
                shutil.rmtree(self.folder(key), ignore_errors=True)

    def tidy(self, outcomes: Mapping[str, Outcome]) -> None:
        for key in (key for key, outcome in outcomes.items() if not outcome.error):
            ledger = self._ledgers / key
            if ledger.exists() and time.time() - ledger.stat().st_mtime >= self._settings.keep_s:
                self.forget(key)

    def _has_unsent_signature(self, key: str) -> bool:
        if self._signed.get(key, 0) > self._sent.get(key, 0):
            self._sent[key] = self._ledger(key).signed
        return self._signed.get(key, 0) > self._sent.get(key, 0)

    def _deliver_signed(self, key: str, ledger: Ledger) -> bool:
        """Whether there was a signed version that the PACS lacked."""
        if not (case := self._filing.latest(key)) or len(case.signed) <= ledger.signed:
            return False
        for version in range(ledger.signed + 1, len(case.signed) + 1):
            dossier = signed_dossier(self._filing.store, case, version, {Format.DICOM})
            self._deliver(key, ledger, dict(render(dossier, {Format.DICOM})))
            ledger.signed = version
            ledger.save(self._ledgers / key)
        return True

    def _deliver(self, key: str, ledger: Ledger, files: Mapping[str, bytes]) -> None:
        # The structured report goes last, so that what it cites is there before it.
        names = [*(name for name in files if name.endswith(".dcm") and name != SR), SR]
        results = [dcmread(io.BytesIO(files[name])) for name in names]
        ledger.cite_latest(structured := results[-1])
        unsent = [result for result in results if result.SOPInstanceUID not in ledger.delivered]
        for result in self._pacs.store(unsent):
            ledger.delivered.append(result.SOPInstanceUID)
            ledger.save(self._ledgers / key)
        ledger.latest = [structured.SeriesInstanceUID, structured.SOPInstanceUID]

    def _copies(self, pattern: str, file: Path, key: str) -> dict[Path, bool]:
        """The stored videos that `file` supersedes, and whether each is surely the same recording.

        Those that are come first. One that cannot be read is superseded within its own study.
        """
        same = {path: is_same_recording(path, file) for path in self._studies.glob(pattern)}
        copies = {path: True for path in same if same[path]}
        own = (path for path in same if same[path] is None and path.parents[1].name == key)
        return copies | {path: False for path in own if not is_readable(path)}

    def _withdraw(self, key: str, video: Path) -> None:
        """Take away a video that has turned out to be another patient's."""
        ledger = self._ledger(key)
        (instance,) = _versions([video])
        if reported := ledger.reported.pop(instance, None) is not None:
            ledger.reported = dict.fromkeys(ledger.reported, "")  # the rest needs a new report
            ledger.save(self._ledgers / key)
        if self._videos(key) == [video]:
            self._filing.withdraw(key, "It has turned out to be another patient's.")
        video.unlink()
        telemetry.log("withdrawn", study=key, was_reported=reported)

    def _videos(self, key: str) -> list[Path]:
        return list(self.folder(key).glob("videos/*.*.dcm"))

    def _sources(self, videos: list[Path]) -> list[Source]:
        numbered = sorted((_numbers(read_header(p)), p) for p in videos)
        given = self._settings.videos
        return [
            Source(f"series {series}, instance {instance}", (Part(path.name, path),), **given)
            for (series, instance), path in numbered
        ]

    def _ledger(self, key: str) -> Ledger:
        return Ledger.load(self._ledgers / key)


def _digest(header: Dataset, *keywords: str) -> str:
    values = [stated(header, keyword) for keyword in keywords]
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def _versions(videos: list[Path]) -> dict[str, str]:
    return {path.stem.partition(".")[0]: path.stem.partition(".")[2] for path in videos}


def _numbers(header: Dataset) -> tuple[int, ...]:
    texts = stated(header, "SeriesNumber"), stated(header, "InstanceNumber")
    return tuple(int(text) if text.isdecimal() else 0 for text in texts)
