"""A FieldReport as tidy CSV tables: a column for each variable, and a row for each observation."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from cilia.v1.experiment_pb2 import FieldReport, FieldVideo
from cilia.v1.field_pb2 import Field, FieldMoment
from cilia_core.rpc.wire import SPECTRUM_STEP_HZ
from cilia_reports.field.wells import MEASURES, Comparison, Group, Reading
from cilia_reports.tables import Row, to_csv

_SIDES = "x", "y", "width", "height"
_STATISTICS = "wells", "mean", "sd", "low", "high"
_OF_CHANGE = "change_wells", "change_mean", "change_sd", "change_low", "change_high"
_OF_DIFFERENCE = "difference", "difference_low", "difference_high"


def field_tables(report: FieldReport, comparison: Comparison) -> Iterator[tuple[str, bytes]]:
    facts = [name for name in _scalar_names(FieldVideo.DESCRIPTOR) if name != "name"]
    yield "field-videos.csv", _by_video(report, [*_scalar_names(Field.DESCRIPTOR), *facts], _video)
    yield "field-timeline.csv", _by_video(report, _scalar_names(FieldMoment.DESCRIPTOR), _timeline)
    yield "field-distribution.csv", _by_video(report, ["cbf_hz", "fraction"], _distribution)
    if any(video.field.boxes for video in report.videos):
        of_box = ["box", *_SIDES, "active_fraction", "cbf_hz"]
        yield "field-boxes.csv", _by_video(report, of_box, _boxes)
        yield "field-traces.csv", _by_video(report, ["box", "time_s", "grey"], _traces)
        yield "field-spectra.csv", _by_video(report, ["box", "frequency_hz", "power"], _spectra)
    of_well = ["well", "condition", "time", "videos", *MEASURES, *map(_change_of, MEASURES)]
    yield "field-wells.csv", to_csv(map(_well, comparison.readings), of_well)
    of_group = "condition", "time", "measure", *_STATISTICS, *_OF_CHANGE, *_OF_DIFFERENCE
    groups = (row for group in comparison.groups for row in _group(group))
    yield "field-conditions.csv", to_csv(groups, of_group)


def _by_video(
    report: FieldReport, columns: list[str], rows_of: Callable[[FieldVideo], Iterator[Row]]
) -> bytes:
    """Each row begins with its video and the sheet's own columns."""
    ours = {"video", *columns}
    theirs = {h: f"sheet_{h}" if h in ours else h for h in report.columns}

    def rows() -> Iterator[Row]:
        for video in report.videos:
            cells = {name: _as_written(video.columns.get(h, "")) for h, name in theirs.items()}
            yield from ({"video": video.name, **cells, **row} for row in rows_of(video))

    return to_csv(rows(), ["video", *theirs.values(), *columns])


def _as_written(text: str) -> object:
    """A negative number, such as a time before the drug, is no formula and needs no guard."""
    return Decimal(text) if re.fullmatch(r"-[0-9]+(\.[0-9]+)?", text) else text


def _scalar_names(message: Descriptor) -> list[str]:
    return [f.name for f in message.fields if not f.is_repeated and not f.message_type]


def _scalars(message: Message) -> dict[str, object]:
    fields, given = message.DESCRIPTOR.fields_by_name, {f.name for f, _ in message.ListFields()}
    names = _scalar_names(message.DESCRIPTOR)  # type: ignore[arg-type]
    return {n: getattr(message, n) for n in names if n in given or not fields[n].has_presence}


def _video(video: FieldVideo) -> Iterator[Row]:
    yield _scalars(video.field) | {k: v for k, v in _scalars(video).items() if k != "name"}


def _timeline(video: FieldVideo) -> Iterator[Row]:
    return map(_scalars, video.field.timeline)


def _distribution(video: FieldVideo) -> Iterator[Row]:
    return map(_scalars, video.field.distribution)


def _boxes(video: FieldVideo) -> Iterator[Row]:
    for number, box in enumerate(video.field.boxes, 1):
        found = {"active_fraction": box.active_fraction, "cbf_hz": box.cbf_hz or None}
        yield {"box": number, **_scalars(box.box), **found}


def _traces(video: FieldVideo) -> Iterator[Row]:
    for number, box in enumerate(video.field.boxes, 1):
        for frame, grey in enumerate(box.trace):
            time_s = round(box.trace_start_s + frame / box.trace_fps, 6)
            yield {"box": number, "time_s": str(time_s), "grey": grey}


def _spectra(video: FieldVideo) -> Iterator[Row]:
    for number, box in enumerate(video.field.boxes, 1):
        for index, power in enumerate(box.spectrum):
            yield {"box": number, "frequency_hz": index * SPECTRUM_STEP_HZ, "power": power}


def _change_of(measure: str) -> str:
    return f"change_{measure}"


def _well(reading: Reading) -> Row:
    return {
        "well": reading.well,
        "condition": reading.condition,
        "time": _as_written(reading.time),
        "videos": len(reading.videos),
        **reading.values,
        **{_change_of(name): change for name, change in reading.changes.items()},
    }


def _group(group: Group) -> Iterator[Row]:
    for name in group.means:
        row = {"condition": group.condition, "time": _as_written(group.time), "measure": name}
        for columns, means in (_STATISTICS, group.means), (_OF_CHANGE, group.changes):
            if mean := means.get(name):
                values = mean.wells, mean.value, mean.sd, *(mean.interval or ())
                row |= dict(zip(columns, values, strict=False))
        if apart := group.differences.get(name):
            row |= dict(zip(_OF_DIFFERENCE, (apart.value, *(apart.interval or ())), strict=False))
        yield row
