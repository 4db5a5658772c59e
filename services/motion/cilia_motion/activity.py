"""Which of a clip's cilia move, judged from its grey levels alone."""

from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array, blur, blur_each
from cilia_imaging.camera import noise_variance
from cilia_imaging.clips import CILIUM_LENGTH_PX, Clip
from cilia_imaging.stabilise import calmest_change

_DETAIL_PX = 2.0
"""Structure coarser than this is cell and lighting, not cilia."""
_MIN_MOTILITY = 0.05
"""Cilia move if this share of their structure changes, as it does in a sweep of about 3°."""
_SHAFT_PX = 0.2 * CILIUM_LENGTH_PX
_BESIDE_PX = 15
_MIN_SAY = 0.6
"""Cilia are seen to be still only where their structure is half as strong again as the noise."""
_NOISE_FRAMES = 48
_MAX_NOISE_RATIO = 3
"""Bright pixels are noisier than dark ones, but by no more than this factor in variance."""
_NOISE_ERROR = 0.1
"""A measured noise variance is trusted to within this share."""


@dataclass(frozen=True)
class Activity:
    """Maps are (height, width)."""

    detail: Array
    """(frames, height, width): the fine structure."""
    noise: float
    """The variance of the noise in `detail`."""
    structure: Array
    """The local mean square of `detail`, noise aside."""
    motility: Array
    """The share of that structure that changes in time: from 0 to 1."""
    tissue_motility: float
    """The same share for the tissue. Shake, flicker and codecs stir it as much as the cilia."""
    moving: Array
    """The cilia that change more than noise and the tissue explain."""
    still: Array
    """The cilia that stand out of the noise and do not change. At its rim, `moving` overlaps it."""
    variation: Array
    """Each pixel's SD in time."""


def find_activity(clip: Clip) -> Activity:
    detail = clip.frames - blur_each(clip.frames, _DETAIL_PX)
    variance = detail.var(axis=0)
    noise = noise_variance(detail[:_NOISE_FRAMES])
    # White noise has 70 times its variance in the fourth difference, and a beat has next to none.
    jitter = np.square(np.diff(detail[:_NOISE_FRAMES], 4, axis=0)).mean(axis=0) / 70
    local_noise = blur(jitter, 3).clip(noise, _MAX_NOISE_RATIO * noise)

    change = blur(variance, 1.2) - local_noise
    structure = np.maximum(blur(detail.mean(axis=0) ** 2, 1.2) + change, 0)
    floor = 0.1 * float(np.median(structure[clip.mask])) + _NOISE_ERROR * noise + 1e-12
    motility = np.maximum(change, 0) / (structure + floor)
    tissue_motility = 0.0
    if clip.tissue is not None:
        tissue_motility = calmest_change(change, structure + floor, clip.tissue)

    # Roots barely move even in health, so a pixel is judged with the shaft that it belongs to.
    # Each pixel has a say by how far its structure stands out of the noise.
    say = clip.mask * structure / (structure + local_noise + 1e-12)
    certain = (change - _NOISE_ERROR * local_noise) / (structure + floor)
    says = blur(say, _SHAFT_PX) + 1e-6
    nearby = blur(certain * say, _SHAFT_PX) / says
    least = _MIN_MOTILITY + 1.5 * tissue_motility
    moving = clip.mask & (nearby > least)
    still = clip.mask & ~moving & (says > _MIN_SAY * blur(clip.mask, _SHAFT_PX))
    # A beat spreads, in `nearby`, over the first still cilia beside it. They are given back.
    seeds = still if clip.fringe is None else still & clip.fringe
    beside = cv2.dilate(seeds.view(np.uint8), np.ones((_BESIDE_PX, _BESIDE_PX))) > 0
    still |= beside & (say > _MIN_SAY) & (motility < least / 2)
    return Activity(
        detail, noise, structure, motility, tissue_motility, moving, still, np.sqrt(variance)
    )
