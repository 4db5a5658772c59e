"""A folder that holds the results of an experiment. No name in it comes from the user."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cilia.v1.experiment_pb2 import FieldReport
from cilia.v1.field_pb2 import FieldMaps
from cilia_core.errors import InputError
from cilia_core.video.formats import FIELD_MAPS
from cilia_reports.json_form import to_json
from cilia_reports.replacement import recover, replace_set

RESULTS, PAGE = "field.json", "field.html"
_TABLES = "videos|wells|conditions|timeline|distribution|boxes|traces|spectra"
MEMBERS = re.compile(rf"field\.(json|html)|field-({_TABLES})\.csv|{FIELD_MAPS.pattern}")
_NOTHING_ELSE = re.compile("")


def field_json(report: FieldReport) -> str:
    """With the sheet's columns in its own order, which a protobuf map does not keep."""
    content = json.loads(to_json(report))
    for video in content["videos"]:
        video["columns"] = {heading: video["columns"][heading] for heading in report.columns}
    return json.dumps(content, indent=2)


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse to replace the results of videos that are not among those with these names."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for --out.")
    recover(folder, MEMBERS)
    if not any(MEMBERS.fullmatch(path.name) for path in folder.glob("field*")):
        return
    try:
        stored = json.loads((folder / RESULTS).read_bytes())["videos"]
        if {video["name"] for video in stored} <= set(names):
            return
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(
        f"{folder} already holds the results of other videos. "
        "Choose another folder, or move those away."
    )


def write_folder(folder: Path, report: FieldReport, maps: Sequence[FieldMaps]) -> None:
    replace_set(folder, dict(_render(report, maps)), MEMBERS, _NOTHING_ELSE)


def _render(report: FieldReport, maps: Sequence[FieldMaps]) -> Iterator[tuple[str, bytes]]:
    from cilia_reports.field.maps import full_size
    from cilia_reports.field.page import field_page
    from cilia_reports.field.tables import field_tables
    from cilia_reports.field.wells import compare
    from cilia_reports.fiji import to_tiff

    comparison = compare(report)
    yield PAGE, field_page(report, maps, comparison).encode()
    yield from field_tables(report, comparison)
    for number, (video, own) in enumerate(zip(report.videos, maps, strict=True), 1):
        for name, image in ("frequency", own.frequency), ("activity", own.activity):
            whole = full_size(image, own, video)
            yield f"field-{number}-{name}.tif", to_tiff(whole, video.pixel_size_um)
    yield RESULTS, f"{field_json(report)}\n".encode()
