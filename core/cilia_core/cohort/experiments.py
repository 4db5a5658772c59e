"""An experiment: videos from a sheet, each with whatever the sheet's own columns say of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cilia_core.cohort.reading import videos_of_row
from cilia_core.cohort.sheets import Row, read_table
from cilia_core.video.collecting import Ignored, real_path
from cilia_core.video.sources import Source, VideoOptions

SHEET_SUFFIXES = ".csv", ".tsv", ".txt", ".xlsx", ".xlsm"
_READ = "video", "fps", "pixel_size"
"""The columns that say how to read a video. All others are the sheet's own."""


@dataclass(frozen=True)
class Experiment:
    sources: list[Source]
    ignored: list[Ignored]
    headings: list[str] = field(default_factory=list)
    """Of the sheet's own columns, as they are written."""
    cells: list[Mapping[str, str]] = field(default_factory=list)
    """Each video's text in those columns, by heading."""


def read_experiment(sheet: Path, options: VideoOptions) -> Experiment:
    """`options` hold for the videos that the sheet says nothing else of."""
    table = read_table(sheet, ["video"])
    own = {column: heading for column, heading in table.headings.items() if column not in _READ}
    ignored = [Ignored(f"tab {tab}", reason) for tab, reason in table.other_tabs.items()]
    experiment = Experiment([], ignored, list(own.values()))
    owners: dict[Path, Row] = {}
    for row in table.rows:
        found = videos_of_row(row, options)
        if found.problems:
            raise row.error(str(found.problems[0]))
        experiment.ignored.extend(found.ignored)
        for source in found.sources:
            if (first := owners.setdefault(real_path(source.parts[0].path), row)) is not row:
                raise row.error(f"{source.name} is already on {first.place}. Remove one.")
            experiment.sources.append(replace(source, name=_name(row, source)))
            experiment.cells.append({heading: row.text(name) for name, heading in own.items()})
    return experiment


def _name(row: Row, source: Source) -> str:
    """With the folders that the sheet gives, since each well's files are often named alike."""
    given = row.path("video")
    if given is None or not given.is_relative_to(row.sheet.parent):
        return source.name
    within = given.relative_to(row.sheet.parent)
    return (
        (within.parent if source.name.startswith(given.name) else within) / source.name
    ).as_posix()
