"""A folder that holds one patient's Report, in each format that was asked for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from cilia.v1.report_pb2 import Report
from cilia_core.errors import CiliaError, InputError, needing
from cilia_core.video.formats import OUR_IMAGES
from cilia_reports.codes import content_digest
from cilia_reports.json_form import from_json
from cilia_reports.rendering import REPORT, Dossier, Format, render
from cilia_reports.replacement import copy_set, recover, replace_set

_OURS = re.compile(
    rf"report\.(json|html|pdf|fhir\.json)|(patients|videos|regions)\.csv|{OUR_IMAGES.pattern}"
)
_BOOKKEEPING = re.compile(r"outdated(-\d+)?|\.finished|error\.txt")
"""What a batch or a watched folder keeps beside a report."""


class Occupied(InputError):
    """A folder holds results that must not be replaced."""


def check_installed(formats: set[Format]) -> None:
    if Format.DICOM in formats:
        with needing("dicom"):
            import_module("highdicom")


@dataclass(frozen=True)
class ReportFolder:
    """Its files have fixed names, so no patient ID or video's name can lead outside it."""

    path: Path
    formats: set[Format]
    trusts_id: bool = True
    """Whether an equal patient ID is enough to replace a report, whatever its videos were."""
    keeps_earlier: bool = False
    """Whether a report that differs from its successor is retired rather than deleted."""

    @property
    def needs_evidence(self) -> bool:
        return bool(self.formats - {Format.CSV})

    def stored(self) -> Report | None:
        try:
            return from_json((self.path / REPORT).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    def latest(self) -> Report | None:
        """The current Report, or else the last one that was retired."""
        folders = self.path, *reversed(self._outdated())
        return next(filter(None, (replace(self, path=path).stored() for path in folders)), None)

    def holds(self, path: Path) -> bool:
        """Whether a path is among its results, or is the folder while that is empty."""
        own, real = self.path.resolve(), path.parent.resolve() / path.name
        return real == own or (real.parent == own and bool(_OURS.fullmatch(path.name)))

    def files(self) -> list[Path]:
        return sorted(path for path in self.path.glob("*.*") if _OURS.fullmatch(path.name))

    def listing(self) -> list[tuple[str, int, int]]:
        """The name, size and time of each of its files, to notice later that one has changed."""
        return [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in self.files()]

    def check(self, patient: str, report: Report | None = None) -> None:
        """Refuse to replace a report that may be another patient's.

        The IDs must be equal. Unless that is trusted, the new `report` must also have all the
        videos of the old one.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder for --out.")
        with self._writing():
            recover(self.path, _OURS)
        if not self.files():
            return
        if (old := self.stored()) and old.patient == patient:
            if (self.trusts_id and (patient or self.keeps_earlier)) or report is None:
                return
            if {video.sha256 for video in old.videos} <= {video.sha256 for video in report.videos}:
                return
        raise Occupied(
            f"{self.path} already holds a report that may be another patient's. "
            "Choose another folder, or move that report away."
        )

    def write(self, dossier: Dossier) -> None:
        """Replace the report that is there, or leave it whole."""
        files, report = dict(render(dossier, self.formats)), dossier.report
        self.check(report.patient, report)
        with self._writing():
            old = self.stored() if self.keeps_earlier else None
            if old and content_digest(old) != content_digest(report):
                self._keep_as_outdated()
            replace_set(self.path, files, _OURS, _BOOKKEEPING)

    def retire(self) -> None:
        """Move a report that no longer holds out of the way, into a folder of its own."""
        with self._writing():
            recover(self.path, _OURS)
            if self.files():
                self._keep_as_outdated()
                replace_set(self.path, {}, _OURS, _BOOKKEEPING)

    def _outdated(self) -> list[Path]:
        """The folders of the retired reports from the oldest on, and last the next one's."""
        folders = [self.path / "outdated"]
        while folders[-1].exists():
            folders.append(self.path / f"outdated-{len(folders) + 1}")
        return folders

    def _keep_as_outdated(self) -> None:
        *taken, free = self._outdated()
        # A run that was killed may have kept this very report already.
        if not (taken and replace(self, path=taken[-1]).stored() == self.stored()):
            copy_set(self.files(), free)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CiliaError(
                f"{self.path}: {error.strerror}, so nothing there was replaced. "
                "Make room, and close any of its files that another program has open."
            ) from error
