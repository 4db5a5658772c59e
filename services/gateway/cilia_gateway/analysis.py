"""All that the machine found in one video, as a frozen value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Finding, Worker
from cilia_core.vocabulary import View
from cilia_imaging.clips import ClipResult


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
    cilia_fraction: float = 0.0
    length_px: float | None = None
    sha256: str = ""
    workers: tuple[Worker, ...] = ()
    timings_s: Mapping[str, float] = field(default_factory=dict)
    evidence: tuple[Evidence, ...] = ()
    """Empty unless it was asked for. Its `video` is not set."""

    def with_results(self, change: Callable[[ClipResult], ClipResult]) -> Self:
        """The same analysis with each clip judged anew, as by another classifier."""
        regions = (
            replace(region, clips=tuple(replace(c, result=change(c.result)) for c in region.clips))
            for region in self.regions
        )
        return replace(self, regions=tuple(regions))
