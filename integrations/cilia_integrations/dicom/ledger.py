"""A record of what the PACS has received for a study.

It is kept after the study is deleted, so it holds only digests and Cilia's own UIDs.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from pydicom import Dataset

from cilia_core.files import sync_names, write_atomically
from cilia_reports.dicom import cite_predecessor


@dataclass
class Ledger:
    reported: dict[str, str] = field(default_factory=dict)
    """The version of each video in the last report that the PACS has in full."""
    delivered: list[str] = field(default_factory=list)
    latest: list[str] = field(default_factory=list)
    """The series and instance UIDs of that report's structured part."""
    signed: int = 0
    """The latest signed version that the PACS has in full."""

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)).encode())
        sync_names(path.parent)

    def cite_latest(self, successor: Dataset) -> None:
        if self.latest and self.latest[1] != successor.SOPInstanceUID:
            cite_predecessor(successor, successor.StudyInstanceUID, *self.latest)
