"""Reports as CSV tables of patients, videos and regions."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

from google.protobuf.message import Message

from cilia.v1.report_pb2 import Region, Report, VideoResult
from cilia_core.measures import MEASURES, Pooling, Result
from cilia_reports.wording import known_measures

Row = Mapping[str, object]
_CLASSIFIERS = "histograms", "ar_rotation", "ar_deformation"


def to_tables(reports: Sequence[Report]) -> Iterator[tuple[str, bytes]]:
    videos = [(report, video) for report in reports for video in report.videos]
    yield "patients.csv", to_csv(map(patient_row, reports), patient_row(Report()))
    yield (
        "videos.csv",
        to_csv((_video_row(*v) for v in videos), _video_row(Report(), VideoResult())),
    )
    regions = (
        _region_row(report, video, number, region)
        for report, video in videos
        for number, region in enumerate(video.regions, 1)
    )
    yield "regions.csv", to_csv(regions, _region_row(Report(), VideoResult(), 0, Region()))


def to_csv(rows: Iterable[Row], columns: Iterable[str]) -> bytes:
    text = io.StringIO()
    table = csv.DictWriter(text, list(columns))
    table.writerow({name: _cell(name) for name in table.fieldnames})  # a user may name columns
    table.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accents


def patient_row(report: Report) -> Row:
    return {
        "patient": report.patient,
        "verdict": report.verdict,
        **_measurements(report),
        "videos": len(report.videos),
        "videos_set_aside": sum(video.set_aside for video in report.videos),
        "reasons": " ".join(report.reasons),
        "bundle": report.provenance.bundle.id,
        **_estimates(report),
    }


def _video_row(report: Report, video: VideoResult) -> Row:
    facts = "width", "height", "frames", "fps", "fps_source", "first_frame", "last_frame"
    return {
        "patient": report.patient,
        "video": video.name,
        "set_aside": video.set_aside,
        "findings": " ".join(finding.code for finding in video.findings),
        **_measurements(video),
        "regions": len(video.regions),
        **{name: getattr(video, name) for name in facts},
        "pixel_size_um": _optional(video, "pixel_size_um"),
        "sha256": video.sha256,
        "view": video.view,
        **_estimates(video),
    }


def _region_row(report: Report, video: VideoResult, number: int, region: Region) -> Row:
    return {
        "patient": report.patient,
        "video": video.name,
        "region": number,
        **{name: getattr(region.box, name) for name in ("x", "y", "width", "height")},
        "area_px": region.area_px,
        "label": region.label,
        **_measurements(region),
        **{f"score_{name}": region.scores.get(name) for name in _CLASSIFIERS},
    }


def _measurements(result: Result) -> Row:
    known = known_measures(result)
    row: dict[str, object] = {"pattern": result.pattern}
    for measure in MEASURES:
        if measure.pooling is not Pooling.ESTIMATE:
            row[measure.field] = known.get(measure)
    return row


def _estimates(result: Report | VideoResult) -> Row:
    """Each with the ends of its interval."""
    row: dict[str, object] = {}
    for measure in MEASURES:
        if measure.pooling is Pooling.ESTIMATE:
            name, (low, high) = measure.field, measure.interval(result) or (None, None)
            row |= {name: measure.get(result), f"{name}_low": low, f"{name}_high": high}
    return row


def _optional(message: Message, name: str) -> object:
    return getattr(message, name) if message.HasField(name) else None


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r", "\n")
    ):
        return f"'{value}"
    return value
