"""The length of a video's cilia in pixels, from the image and from any stated pixel size."""

import math

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.clips import CILIUM_LENGTH_PX
from cilia_imaging.stills import CiliumLength, Segmentation, fringe_width_px

CILIUM_LENGTH_UM, _CILIUM_LOG_SD = 6.0, 0.12
"""Healthy nasal cilia are 5.5 to 7 µm long."""
_MAX_SURPRISE = 2.2
"""In SDs. A pixel size that is further out is that of another objective, or of another binning."""
_MASK_WIDTH, _BAND_WIDTH = 1.45, 0.9
"""In cilium lengths: a mask reaches beyond tips and roots, and the roots hardly move."""
_WIDTH_LOG_SD = 0.15
_MIN_BAND_SHARE = 0.3
_CARPET = 0.85
"""A mask that covers this much is a carpet of cilia seen from above, which has no width."""


def seen_length(found: Segmentation, motion: Array) -> CiliumLength:
    """As the segmenter measured it, or else, more roughly, from the width of the fringe."""
    if found.length:
        return found.length
    length_px = fringe_width_px(found.mask) / _MASK_WIDTH
    if found.mask.mean() > _CARPET:
        return CiliumLength(min(length_px, max(CILIUM_LENGTH_PX, motion.size**0.5 / 20)), 1)
    # How loosely a mask is drawn varies from lab to lab. The band that moves is a truer measure.
    size = 1 + 2 * round(length_px / 4)
    band = found.mask & (cv2.blur((motion > 0).astype(np.float32), (size, size)) > 0.5)
    if band.sum() > _MIN_BAND_SHARE * found.mask.sum():
        by_band_px = fringe_width_px(band) / _BAND_WIDTH
        length_px = float(np.clip(by_band_px, 0.8 * length_px, 1.1 * length_px))
    return CiliumLength(length_px, _WIDTH_LOG_SD)


def with_pixel_size(seen: CiliumLength, pixel_size_um: float) -> CiliumLength | None:
    """The length given that cilia are about 6 µm long. None if the two cannot both be right."""
    offset = math.log(CILIUM_LENGTH_UM / pixel_size_um / seen.px)
    variance = seen.log_sd**2 + _CILIUM_LOG_SD**2
    # Where the two disagree by more than they should, both are less sure than they claim.
    if (surprise := max(1, abs(offset) / math.sqrt(variance))) > _MAX_SURPRISE:
        return None
    return CiliumLength(
        seen.px * math.exp(offset * seen.log_sd**2 / variance),
        surprise * seen.log_sd * _CILIUM_LOG_SD / math.sqrt(variance),
    )
