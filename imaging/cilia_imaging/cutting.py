"""Cuts the clip of each region out of the frames, at the clips' common scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.model.calibration import QualityLimits
from cilia_core.pool import Spread
from cilia_imaging.clips import CILIUM_LENGTH_PX, CLIP_SIZE_PX, Clip
from cilia_imaging.footage import Footage
from cilia_imaging.regions import Patch, fringe_proper
from cilia_imaging.squares import Square, cut_squares
from cilia_imaging.stabilise import CONTEXT_PX, INSET, Stabilised, Trial, trial_positions
from cilia_imaging.survey import Survey
from cilia_imaging.tracking import pose

_CLIP, _CONTEXT = (CLIP_SIZE_PX, CLIP_SIZE_PX), (CONTEXT_PX, CONTEXT_PX)
_MIN_VISIBLE_AREA = 0.4
"""In square cilium lengths."""


@dataclass(frozen=True)
class Cut:
    clip: Clip
    pose: Array
    """From the clip to the first frame."""
    area_px: int
    """Of the cilia that stay in view, in the video's pixels."""
    travel: float
    """The furthest that the tissue moved, in cilium lengths."""
    unrest: float
    """The share of the tissue's structure that still changes after stabilising."""

    def is_steady(self, limits: QualityLimits) -> bool:
        return self.unrest <= limits.max_unrest


def cut_clips(
    footage: Footage,
    survey: Survey,
    cilia: Array,
    patches: Sequence[Patch],
    length_px: float,
    spread: Spread = map,
) -> dict[Patch, Cut]:
    """The clip of each patch, unless too few of its cilia stay in view."""
    # The beat must not steer the tracker, so it sees no cilia, nor the reach of their tips.
    clearance_px = cv2.distanceTransform((~cilia).astype(np.uint8), cv2.DIST_L2, 3)
    tissue = (clearance_px > 0.1 * length_px) & ~survey.clipped
    fringe = fringe_proper(cilia, length_px)
    scale, count = length_px / CILIUM_LENGTH_PX, len(footage.frames)
    regions = [_Region(patch, scale, survey) for patch in patches]

    contexts = [Square(region.poses, CONTEXT_PX, scale, survey) for region in regions]
    tried = cut_squares(contexts, footage.frames, trial_positions(count), spread)

    def try_out(index: int) -> Trial:
        return Trial(tried[index], count, regions[index].tissue_in_context(tissue))

    trials = list(spread(try_out, range(len(regions))))
    squares = [
        context if trial.may_move else Square(region.poses @ INSET, CLIP_SIZE_PX, scale, survey)
        for region, context, trial in zip(regions, contexts, trials, strict=True)
    ]
    stacks = dict(enumerate(cut_squares(squares, footage.frames, range(count), spread)))

    def finish(index: int) -> Cut:
        trial, frames = trials[index], stacks.pop(index)
        held = trial.stabilise(frames) if trial.may_move else trial.at_rest(frames)
        return regions[index].cut(held, tissue, fringe, footage.fps)

    cuts = zip(patches, spread(finish, range(len(patches))), strict=True)
    least_px = _MIN_VISIBLE_AREA * CILIUM_LENGTH_PX**2
    return {patch: cut for patch, cut in cuts if cut.clip.mask.sum() >= least_px}


class _Region:
    """A patch and the tissue around it, following the whole field."""

    def __init__(self, patch: Patch, scale: float, survey: Survey) -> None:
        self._patch, self._scale, self._visible = patch, scale, ~survey.clipped
        box, middle = patch.box, (CONTEXT_PX - 1) / 2
        centre = box.x + (box.width - 1) / 2, box.y + (box.height - 1) / 2
        self.poses = survey.poses @ pose(*centre, scale=scale) @ pose(-middle, -middle)
        """From its context to each frame."""
        self._to_box = pose(-box.x, -box.y)

    def tissue_in_context(self, tissue: Array) -> Array:
        # The cilia of a region that the user drew may be missing from the whole frame's mask.
        own = _carry(self._patch.mask, self._to_box @ self.poses[0], _CONTEXT)
        return np.asarray(_carry(tissue, self.poses[0], _CONTEXT) & ~own)

    def cut(self, held: Stabilised, tissue: Array, fringe: Array, fps: float) -> Cut:
        poses = self.poses @ held.poses
        # Pixels count only where they stay in view, and clear of what is burned in, throughout.
        some = poses[np.linspace(0, len(poses) - 1, 9).astype(int)]
        visible = np.all([_carry(self._visible, at, _CLIP) for at in some], axis=0)
        mask = visible & _carry(self._patch.mask, self._to_box @ poses[0], _CLIP)
        centres = (poses @ (CLIP_SIZE_PX / 2, CLIP_SIZE_PX / 2, 1))[:, :2]
        path = ((centres - centres[0]) / self._scale).astype(np.float32)
        return Cut(
            Clip(
                held.frames,
                mask,
                fps,
                fringe=mask & _carry(fringe, poses[0], _CLIP),
                tissue=visible & ~mask & _carry(tissue, poses[0], _CLIP),
                path=path,
            ),
            poses[0],
            area_px=max(1, round(mask.sum() * self._scale**2)),
            travel=float(np.linalg.norm(path, axis=1).max()) / CILIUM_LENGTH_PX,
            unrest=held.unrest,
        )


def _carry(mask: Array, at: Array, shape: tuple[int, int]) -> Array:
    """A mask in a patch's coordinates; false beyond its edge."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(mask.view(np.uint8), at[:2], shape, None, flags) > 0
