"""The pictures that lie over a video: its cilia mask, its frequency map and its field's maps."""

from dataclasses import dataclass

import numpy as np

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.experiment_pb2 import FieldVideo
from cilia.v1.field_pb2 import FieldMaps
from cilia.v1.report_pb2 import VideoResult
from cilia_cases.analysing import load_evidence
from cilia_cases.case import AnalysisKey
from cilia_cases.errors import Missing
from cilia_cases.store import Store
from cilia_core.arrays import Array
from cilia_core.rpc.wire import unpack
from cilia_reports.field.maps import common_scale_hz, full_size
from cilia_reports.pictures import by_video, coloured, png, scale_ends_hz


@dataclass(frozen=True)
class Outline:
    """What the pictures of one analysis offer."""

    frequency_range_hz: tuple[int, int] | None
    """The ends of the frequency layer's colours."""
    layers: tuple[str, ...]


def outline(store: Store, case_id: str, key: AnalysisKey) -> Outline:
    return _outline(load_evidence(store.database, case_id, [key]))


def layer(name: str, video: VideoResult, evidence: list[Evidence]) -> bytes:
    """A PNG file with an alpha channel."""
    offered = _outline(evidence)
    if name not in offered.layers:
        raise Missing("This video has no such map.")
    shown, maps = by_video([video], evidence)[0], _field_maps(evidence)
    if name == "mask":
        return png(shown.mask_layer())
    low, high = offered.frequency_range_hz or (0, 1)
    if maps is None:
        return png(shown.frequency_layer(low, high))
    size = FieldVideo(width=video.width, height=video.height)
    if name == "activity":
        shares = full_size(maps.activity, maps, size).astype(np.float32)
        return png(_see_through(np.where(shares > 0, shares, np.nan)))
    return png(_see_through((full_size(maps.frequency, maps, size) - low) / (high - low)))


def _outline(evidence: list[Evidence]) -> Outline:
    tiles = [unpack(tile.map) for picture in evidence for tile in picture.overview.frequencies]
    maps = _field_maps(evidence)
    span = common_scale_hz([maps]) if maps else scale_ends_hz(tiles)
    offered = {"mask": True, "frequency": span, "activity": maps}
    return Outline(span, tuple(name for name in offered if offered[name]))


def _field_maps(evidence: list[Evidence]) -> FieldMaps | None:
    return next((picture.field for picture in evidence if picture.HasField("field")), None)


def _see_through(shares: Array) -> Array:
    """In colour, and clear where it is NaN."""
    return np.dstack([coloured(np.nan_to_num(shares)), np.uint8(255) * np.isfinite(shares)])
