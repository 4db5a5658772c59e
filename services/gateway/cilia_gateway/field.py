"""The whole field of one video: read it window by window, hold it still, and measure its tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

from cilia.v1.field_pb2 import Field, FieldMaps
from cilia.v1.report_pb2 import Worker
from cilia_core.pool import Spread
from cilia_core.video import Video
from cilia_core.video.sources import Roi
from cilia_gateway.workers import MotionAnalyzer
from cilia_imaging.field.steadying import steady_window
from cilia_imaging.field.summary import FieldSums
from cilia_imaging.field.tiles import box_area, cut_tiles
from cilia_imaging.field.windows import bin_px, check_length, read_windows


@dataclass(frozen=True)
class FieldAnalysis:
    field: Field
    maps: FieldMaps
    workers: tuple[Worker, ...]


def measure_field(
    video: Video,
    frames: range,
    motion: MotionAnalyzer,
    spread: Spread = map,
    rois: Sequence[Roi] = (),
) -> FieldAnalysis:
    """`frames` are consecutive frames of the video, and may span minutes."""
    check_length(video, frames)
    boxes = [box_area(roi, bin_px(video)) for roi in rois]
    sums: FieldSums | None = None
    workers: list[Worker] = []
    for window in read_windows(video, frames, spread):
        sums = sums or FieldSums(window, bin_px(video), rois)
        steadied = steady_window(window)
        tiles = cut_tiles(steadied.frames, window.fps, boxes, steadied.path, steadied.flicker)
        answers = spread(motion.analyze_field, [tile for _, tile in tiles])
        results = []
        for (area, _), (result, worker) in zip(tiles, answers, strict=True):
            results.append((area, result))
            if worker not in workers:
                workers.append(worker)
        sums.add(window, steadied.in_view, results)
    assert sums is not None
    return FieldAnalysis(sums.result(video.pixel_size_um), sums.maps(), tuple(workers))
