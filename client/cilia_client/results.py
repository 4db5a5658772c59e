"""What the Python API gives back: a Report, fresh or stored, and the pictures behind it."""

from typing import TYPE_CHECKING, NamedTuple

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.report_pb2 import Report
from cilia_client.arguments import StrPath, path_of
from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_reports.json_form import from_json
from cilia_reports.rendering import REPORT

if TYPE_CHECKING:
    from cilia_reports.pictures import Pictures


class Analysis(NamedTuple):
    """A Report with its Evidence. Videos are counted from 0, as in `report.videos`."""

    report: Report
    evidence: list[Evidence]

    def mask(self, video: int = 0) -> Array:
        """(height, width) of bool: where the cilia are."""
        return self._pictures(video).mask() > 0

    def frequency_map(self, video: int = 0) -> Array:
        """(height, width) of float32, in Hz, and NaN where no beat was measured."""
        return self._pictures(video).frequency_map()

    def _pictures(self, video: int) -> "Pictures":
        from cilia_reports.pictures import by_video

        pictures = by_video(self.report.videos, self.evidence)
        if video not in pictures:
            raise InputError(f"There is no video {video!r}. Give 0 to {len(pictures) - 1}.")
        return pictures[video]


def open_report(path: StrPath) -> Report:
    """A stored report.json, or the one in a folder of results, from this or an earlier version."""
    file = path_of("path", path)
    try:
        file = file / REPORT if file.is_dir() else file
        return from_json(file.read_bytes())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Check the path.") from None
    except ValueError:
        raise InputError(f"{file}: it is not a Report. Give a {REPORT} that Cilia wrote.") from None
