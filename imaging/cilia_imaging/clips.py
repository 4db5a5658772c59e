"""What the gateway hands to the motion service, and what it gets back."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class ClipResult:
    region: Region
    spectrum: Array
    """Pooled power at `spectra.FREQUENCIES_HZ`."""
    frequency_map: Array
    """In Hz; NaN off the moving cilia."""
