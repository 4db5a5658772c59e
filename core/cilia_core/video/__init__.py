"""The one type behind every reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.limits import MAX_FRAMES, MAX_SIDE_PX
from cilia_core.vocabulary import FpsSource

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True)
class Video:
    """A recording whose pixels are read only on demand."""

    width: int
    height: int
    frames: int
    fps: float | None
    fps_source: FpsSource | None
    regular: range
    """The longest run of frames that are evenly spaced in time."""
    read: Callable[[range], Iterator[Array]]
    """Yields the frames of a rising range, each (height, width) of uint8, uint16 or float32."""
    pixel_size_um: float | None = None
    positions: int = 1
    """Stage positions in the file, unless one was chosen. `each_position` makes each a video."""
    seeks: bool = True
    """Whether a late frame costs no more to read than an early one."""
    dicom: "Dataset | None" = field(default=None, repr=False)
    """The header of a DICOM file, which names its patient and study."""


def check_size(width: int, height: int, frames: int) -> None:
    """Refuse a size that a header claims, before anything is allocated for it."""
    if frames < 1:
        raise InputError("it holds no frames. Save the recording again.")
    if not (0 < width <= MAX_SIDE_PX and 0 < height <= MAX_SIDE_PX):
        raise InputError(
            f"its frames are {width}×{height} pixels, and each side must be 1 to {MAX_SIDE_PX}. "
            "Crop the recording, or save it again if it is damaged."
        )
    if frames > MAX_FRAMES:
        raise InputError(f"it has {frames} frames, over the limit of {MAX_FRAMES}. Trim it.")


def truncated() -> InputError:
    return InputError("the file is truncated: it ends before its header says. Copy it again.")
