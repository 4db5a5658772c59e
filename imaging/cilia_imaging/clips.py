"""What the gateway hands to the motion service, and what it gets back."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from cilia.v1.motion_pb2 import ClipTraits
from cilia.v1.report_pb2 import Region
from cilia_core.arrays import Array

CLIP_SIZE_PX = 64
CILIUM_LENGTH_PX = 20
"""Every clip is brought to this scale, so that no feature depends on the magnification."""
MIN_CLIP_FRAMES, MAX_CLIP_FRAMES = 32, 512
MIN_FPS = 89
"""Below this, a healthy stroke at 37 °C takes two frames, which no flow can follow."""


@dataclass(frozen=True)
class Clip:
    frames: Array
    """(frames, CLIP_SIZE_PX, CLIP_SIZE_PX), float32, stabilised, at any gain."""
    mask: Array
    """The cilia to measure."""
    fps: float
    fringe: Array | None = None
    """The part of the mask that is surely cilia, if that is known."""
    tissue: Array | None = None
    """What has no cilia and should be still, if that is known."""
    path: Array | None = None
    """(frames, 2): how the tissue moved before it was stabilised, in the clip's pixels."""


@dataclass(frozen=True)
class ClipResult:
    region: Region
    spectrum: Array
    """Pooled power at `spectra.FREQUENCIES_HZ`."""
    frequency_map: Array
    """In Hz; NaN off the moving cilia."""
    traits: ClipTraits


def mean_traits(clips: Iterable[tuple[ClipResult, int]]) -> ClipTraits:
    """Of some results with their areas. Each trait is a mean over the clips that have it."""
    known: dict[str, list[tuple[float, int]]] = {}
    for result, area_px in clips:
        for field, value in result.traits.ListFields():
            known.setdefault(field.name, []).append((value, area_px))
    return ClipTraits(**{name: fmean(*zip(*pairs, strict=True)) for name, pairs in known.items()})
