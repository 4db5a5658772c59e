"""Which of a clip's cilia move, judged from its grey levels alone."""

from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array, blur
from cilia_imaging.clips import CILIUM_LENGTH_PX, Clip

_DETAIL_PX = 2.0
"""Structure coarser than this is cell and lighting, not cilia. Dropping it also drops flicker."""
_GREY_SD = 40
"""The contrast that the flow is given, whatever the recording's."""
MIN_MOTILITY = 0.05


@dataclass(frozen=True)
class Activity:
    """Maps are (height, width)."""

    detail: Array
    """(frames, height, width): the fine structure, at an even contrast."""
    motility: Array
    """The share of the local structure that changes in time, noise aside: from 0 to 1."""
    renewal: Array
    """The share that is new from one frame to the next."""
    moving: Array
    """The cilia that move."""
    variation: Array
    """Each pixel's SD in time, before its contrast was evened."""


def find_activity(clip: Clip) -> Activity:
    detail = np.stack([frame - blur(frame, _DETAIL_PX) for frame in clip.frames])
    still = detail.mean(axis=0)
    variance = detail.var(axis=0)
    # Noise is white, so the second difference in time has six times its variance. Most of a clip
    # is not cilia, which keeps the beat out of the median.
    jitter = np.square(np.diff(detail[:34], 2, axis=0)).mean(axis=0) / 6
    noise = float(np.median(jitter[jitter > 0])) if jitter.any() else 0.0

    energy = blur(still**2 + variance, 1.2)
    typical = float(np.median(energy[clip.mask])) + 1e-12
    motility = np.maximum(blur(variance, 1.2) - noise, 0) / (energy + 0.1 * typical)

    steps = np.square(np.diff(detail[:100], axis=0)).mean(axis=0) / 2
    renewal = np.maximum(blur(steps, 1.2) - noise, 0) / (energy + 0.1 * typical)

    # Roots barely move even in health, so a pixel is judged with the shaft that it belongs to.
    reach_px = 0.2 * CILIUM_LENGTH_PX
    nearby = blur(motility * clip.mask, reach_px) / np.maximum(blur(clip.mask, reach_px), 1e-3)
    moving = clip.mask & (nearby > MIN_MOTILITY)

    # The bright rim of a cell would otherwise hold the flow still for a window's width around it.
    detail *= _GREY_SD / np.sqrt(cv2.GaussianBlur(energy, (0, 0), 1) + 0.5 * typical)
    return Activity(detail, motility, renewal, moving, np.sqrt(variance))
