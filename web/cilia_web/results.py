"""A Report and its Evidence as the page shows them, and the user's edits as the Report does."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Region, RegionEdit, Report
from cilia_reports import wording
from cilia_reports.pictures import Pictures, png
from cilia_web import schemas

_SIDES = "x", "y", "width", "height"


def edits(found: Sequence[Region], chosen: Sequence[schemas.Region]) -> Iterator[RegionEdit]:
    remaining = dict(enumerate(found))
    for region in chosen:
        box = Box(**region.model_dump(include=set(_SIDES)))
        if region.origin is None or (old := remaining.pop(region.origin, None)) is None:
            yield RegionEdit(after=box)
        elif old.box != box:
            yield RegionEdit(before=old.box, label_before=old.label, after=box)
    yield from (RegionEdit(before=old.box, label_before=old.label) for old in remaining.values())


def result(report: Report, files: Sequence[Path]) -> schemas.Result:
    return schemas.Result(
        verdict=report.verdict,
        reasons=list(report.reasons),
        measurements=wording.measurements(report),
        notes=[wording.DISCLAIMER, report.provenance.bundle.validation],
        downloads=[file.name for file in files],
    )


def video_result(shown: Pictures, chosen: Sequence[schemas.Region] | None) -> schemas.VideoResult:
    video = shown.video
    return schemas.VideoResult(
        summary=f"Regions: {wording.tally(video)}. Frequency: {wording.frequency(video)}.",
        findings=[*(finding.message for finding in video.findings), *wording.edits(video)],
        set_aside=video.set_aside,
        fps=video.fps,
        first_frame=video.first_frame,
        last_frame=video.last_frame,
        frequency_range_hz=shown.frequency_range_hz(),
        regions=[
            schemas.RegionResult(
                **{side: getattr(region.box, side) for side in _SIDES},
                origin=chosen[index].origin if chosen else index,
                label=region.label,
                measurements=wording.measurements(region),
            )
            for index, region in enumerate(video.regions)
        ],
    )


def layers(shown: Pictures) -> Iterator[tuple[str, bytes]]:
    yield "mask", png(shown.mask_layer())
    if span := shown.frequency_range_hz():
        yield "frequency", png(shown.frequency_layer(*span))
