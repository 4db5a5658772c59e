"""The whole field of one video: read it window by window, hold it still, and measure its tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

from cilia.v1.experiment_pb2 import FieldVideo
from cilia.v1.field_pb2 import Field, FieldMaps
from cilia.v1.report_pb2 import Worker
from cilia_core.errors import InputError
from cilia_core.pool import Spread
from cilia_core.video import Video
from cilia_core.video.readers import open_timed_video
from cilia_core.video.sources import Roi, Source
from cilia_gateway.workers import MotionAnalyzer
from cilia_imaging.field.steadying import steady_window
from cilia_imaging.field.summary import FieldSums
from cilia_imaging.field.tiles import Area, box_area, cut_tiles
from cilia_imaging.field.windows import (
    Unmeasurable,
    Window,
    bin_px,
    check_measurable,
    read_windows,
)
from cilia_imaging.footage import chosen_frames
from cilia_imaging.rois import check_rois

_TILES_AT_ONCE = 4
"""A tile takes about 100 MB while it is measured. With this limit, more cores take no more."""


@dataclass(frozen=True)
class FieldAnalysis:
    field: Field
    maps: FieldMaps
    workers: tuple[Worker, ...]


def measure_source(
    source: Source, motion: MotionAnalyzer, spread: Spread
) -> tuple[FieldVideo, FieldAnalysis]:
    """The field of the part of a video that the user chose, with the user's boxes."""
    video = open_timed_video(source)
    check_rois(source, video)
    frames = chosen_frames(source, video)
    try:
        found = measure_field(video, frames, motion, spread, source.rois)
    except Unmeasurable as error:
        raise InputError(f"{source.name}: {error}") from None
    described = FieldVideo(
        name=source.name,
        width=video.width,
        height=video.height,
        frames=video.frames,
        fps=video.fps or 0,
        fps_source=video.fps_source or "",
        pixel_size_um=video.pixel_size_um,
        first_frame=frames[0],
        last_frame=frames[-1],
        field=found.field,
    )
    return described, found


def measure_field(
    video: Video,
    frames: range,
    motion: MotionAnalyzer,
    spread: Spread = map,
    rois: Sequence[Roi] = (),
) -> FieldAnalysis:
    """`frames` are consecutive frames of the video, and may span minutes. Raises Unmeasurable."""
    assert video.fps is not None
    check_measurable(video, frames)
    boxes = [box_area(roi, bin_px(video)) for roi in rois]
    sums: FieldSums | None = None
    workers: list[Worker] = []
    for window in read_windows(video, frames, spread):
        sums = sums or FieldSums(window, len(frames) / video.fps, bin_px(video), rois)
        for worker in _add_window(sums, window, boxes, motion, spread):
            if worker not in workers:
                workers.append(worker)
        del window  # or two would be in memory while the next is read
    assert sums is not None
    return FieldAnalysis(sums.result(video.pixel_size_um), sums.maps(), tuple(workers))


def _add_window(
    sums: FieldSums, window: Window, boxes: Sequence[Area], motion: MotionAnalyzer, spread: Spread
) -> Sequence[Worker]:
    steadied = steady_window(window)
    cut = cut_tiles(steadied.frames, window.fps, boxes, steadied.path, steadied.flicker)
    areas, tiles = zip(*cut, strict=True)
    batches = (tiles[at : at + _TILES_AT_ONCE] for at in range(0, len(tiles), _TILES_AT_ONCE))
    answers = [answer for batch in batches for answer in spread(motion.analyze_field, batch)]
    results, workers = zip(*answers, strict=True)
    sums.add(window, steadied, list(zip(areas, results, strict=True)))
    return workers
