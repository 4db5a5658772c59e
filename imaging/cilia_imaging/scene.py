"""What a video shows, judged on all its cilia: their scale, the view, and where to measure."""

from dataclasses import dataclass

from cilia_core.arrays import Array
from cilia_core.model.calibration import QualityLimits
from cilia_core.vocabulary import View
from cilia_imaging.appearance import Appearance, appearance, in_profile, sharpness, striation
from cilia_imaging.regions import Patch, cilium_length_px, split_mask
from cilia_imaging.survey import Survey


@dataclass(frozen=True)
class Scene:
    cilia: Array
    """(height, width), true on cilia."""
    length_px: float
    scale_px: float
    """The length at which clips are cut. It is larger where cilia are too small to judge."""
    patches: tuple[Patch, ...]
    profiles: tuple[Patch, ...]
    """The patches whose cilia are seen from the side."""
    view: View
    look: Appearance
    striation: float
    sharpness: float
    saturated_share: float

    def is_profile(self, patch: Patch, limits: QualityLimits) -> bool:
        return _is_profile(patch, self.look, self.striation, limits)


def judge_scene(
    seen: Survey, cilia: Array, pixel_size_um: float | None, limits: QualityLimits
) -> Scene | None:
    """None if the mask holds no patch that is large enough to measure."""
    if not cilia.any():
        return None
    length_px = cilium_length_px(cilia, seen.still.motion, pixel_size_um)
    scale_px = max(length_px, limits.min_length_px)
    if not (patches := tuple(split_mask(cilia, scale_px))):
        return None
    look = appearance(seen, cilia, scale_px)
    lines = striation(look)
    profiles = tuple(patch for patch in patches if _is_profile(patch, look, lines, limits))
    return Scene(
        cilia,
        length_px,
        scale_px,
        patches,
        profiles,
        View.TOP if len(profiles) / len(patches) < limits.min_profile_share else View.SIDE,
        look,
        lines,
        sharpness(look),
        saturated_share=float(seen.clipped[cilia].mean()),
    )


def _is_profile(patch: Patch, look: Appearance, striation: float, limits: QualityLimits) -> bool:
    return striation > limits.comb_striation or in_profile(look, patch.box)
