"""All that the machine found in one video, as a frozen value."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.field_pb2 import Field
from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Finding, Worker
from cilia_core.vocabulary import View
from cilia_imaging.clips import ClipResult
from cilia_imaging.stills import CiliumLength


@dataclass(frozen=True)
class Recording:
    """What a video is, and which of its frames were analysed."""

    width: int
    height: int
    frames: int
    fps: float
    fps_source: str
    pixel_size_um: float | None
    first_frame: int
    last_frame: int


@dataclass(frozen=True)
class MeasuredClip:
    area_px: int
    result: ClipResult
    in_profile: bool = True

    @property
    def beats(self) -> bool:
        return self.result.region.HasField("cbf_hz")


@dataclass(frozen=True)
class MeasuredRegion:
    box: Box
    clips: tuple[MeasuredClip, ...]
    """One for a region that was found. A user's box may need several, or hold none."""


@dataclass(frozen=True)
class VideoAnalysis:
    name: str
    recording: Recording
    findings: tuple[Finding, ...]
    regions_chosen: bool
    regions: tuple[MeasuredRegion, ...] = ()
    view: View | None = None
    cilia_fraction: float | None = None
    length: CiliumLength | None = None
    held_share: float = 0.0
    """How often a codec has merely copied a block from the frame before."""
    field: Field | None = None
    """Of a top view."""
    sha256: str = ""
    workers: tuple[Worker, ...] = ()
    timings_s: Mapping[str, float] = dataclasses.field(default_factory=dict)
    evidence: tuple[Evidence, ...] = ()
    """Empty unless it was asked for. Its `video` is not set."""

    def with_results(self, change: Callable[[ClipResult], ClipResult]) -> Self:
        """The same analysis with each clip judged anew, as by another classifier."""
        regions = (
            replace(region, clips=tuple(replace(c, result=change(c.result)) for c in region.clips))
            for region in self.regions
        )
        return replace(self, regions=tuple(regions))
