"""What the segmenter sees of a video, and what its mask says of the scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array


@dataclass(frozen=True)
class Still:
    """A key frame and its motion map, both (height, width). A map of zeros withholds motion."""

    image: Array
    motion: Array


@dataclass(frozen=True)
class CiliumLength:
    """The length of a cilium as measured in an image."""

    px: float
    log_sd: float
    """The standard deviation of its natural logarithm: 0.1 means about 10%."""


@dataclass(frozen=True)
class Segmentation:
    """What the segmenter found in a still."""

    mask: Array
    """(height, width), true on cilia."""
    length: CiliumLength | None = None
    """None where the image does not show it, or the bundle's network does not measure it."""


def motion_map(variance: Array) -> Array:
    """Grade each pixel's variance in time: 1 above the image's mean, 2 above the mean plus one SD.

    The top percentile is capped first, or a burned-in clock would lift both levels past the cilia.
    """
    capped = np.minimum(variance, np.percentile(variance[::3, ::3], 99))
    mean, sd = capped.mean(), capped.std()
    levels: Array = (capped > mean).astype(np.uint8) + (capped > mean + sd)
    return levels


def fringe_width_px(mask: Array) -> float:
    """The typical thickness of a mask: twice the depth of its ridge, as a median by area."""
    if not mask.any():
        return 0.0
    depth = cv2.distanceTransform(np.pad(mask.astype(np.uint8), 1), cv2.DIST_L2, 5)
    ridge = np.sort(depth[(depth > 0) & (depth >= cv2.dilate(depth, np.ones((3, 3))) - 0.3)])
    area = np.cumsum(ridge)
    return 2 * float(ridge[np.searchsorted(area, area[-1] / 2)])
