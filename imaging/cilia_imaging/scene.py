"""What a video shows, judged on all its cilia: their scale, the view, and where to measure."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cilia_core.arrays import Array, resize
from cilia_core.model.calibration import QualityLimits
from cilia_core.vocabulary import View
from cilia_imaging.appearance import Appearance, appearance, in_profile, striation
from cilia_imaging.regions import Patch, split_mask
from cilia_imaging.scale import seen_length, with_pixel_size
from cilia_imaging.stills import CiliumLength, Segmentation
from cilia_imaging.survey import Survey


@dataclass(frozen=True)
class Scene:
    cilia: Array
    """(height, width), true on cilia."""
    length: CiliumLength
    pixel_size_fits: bool
    """False if a pixel size was stated, and the cilia are plainly of another size."""
    scale_px: float
    """The length at which clips are cut. It is larger where cilia are too small to judge."""
    patches: tuple[Patch, ...]
    profiles: tuple[Patch, ...]
    """The patches whose cilia are seen from the side."""
    view: View
    look: Appearance
    striation: float
    saturated_share: float
    held_share: float
    """How often a codec has merely copied a block from the frame before: from 0 to 1."""
    blockiness: float

    def is_profile(self, patch: Patch, limits: QualityLimits) -> bool:
        return _is_profile(patch, self.look, self.striation, limits)


def judge_scene(
    seen: Survey, found: Segmentation, pixel_size_um: float | None, limits: QualityLimits
) -> Scene | None:
    """None if the mask holds no patch that is large enough to measure."""
    if not (cilia := found.mask).any():
        return None
    own = seen_length(found, seen.still.motion)
    length = with_pixel_size(own, pixel_size_um) if pixel_size_um else own
    scale_px = max((length or own).px, limits.min_length_px)
    if not (patches := tuple(split_mask(cilia, scale_px))):
        return None
    # What the cilia look like does not hang on what the user says of the pixel size.
    look = appearance(seen, cilia, max(own.px, limits.min_length_px))
    lines = striation(look)
    profiles = tuple(patch for patch in patches if _is_profile(patch, look, lines, limits))
    return Scene(
        cilia,
        length or own,
        length is not None,
        scale_px,
        patches,
        profiles,
        View.TOP if len(profiles) / len(patches) < limits.min_profile_share else View.SIDE,
        look,
        lines,
        saturated_share=float(seen.clipped[cilia].mean()),
        held_share=_held_share(seen, cilia),
        blockiness=seen.blockiness,
    )


def _held_share(seen: Survey, cilia: Array) -> float:
    """The mean of the cilia's share and the whole frame's.

    Beating cilia keep their blocks changing even while a codec drops their fainter motion, which
    shows in the still parts. A frame's plain background is copied even by a generous codec.
    """
    covers = (resize(part.astype(np.float32), *seen.held.shape) for part in (cilia, ~seen.clipped))
    return fmean(float(np.average(seen.held, weights=cover + 1e-9)) for cover in covers)


def _is_profile(patch: Patch, look: Appearance, striation: float, limits: QualityLimits) -> bool:
    return striation > limits.comb_striation or in_profile(look, patch.box)
