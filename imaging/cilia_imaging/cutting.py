"""Cuts the clip of each region out of the frames, at the clips' common scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels, blur, blur_each
from cilia_core.model.calibration import QualityLimits
from cilia_core.pool import Spread
from cilia_imaging.clips import CILIUM_LENGTH_PX, CLIP_SIZE_PX, Clip
from cilia_imaging.footage import Footage
from cilia_imaging.regions import Patch, fringe_proper
from cilia_imaging.stabilise import CONTEXT_PX, stabilise
from cilia_imaging.survey import Survey
from cilia_imaging.tracking import pose, sample, zoom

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
    cutters = [_Cutter(patch, length_px / CILIUM_LENGTH_PX, survey) for patch in patches]

    def add(start: int, frames: Array) -> None:
        for cutter in cutters:
            cutter.add(start, frames)

    footage.frames.in_runs(add, spread)
    finished = spread(lambda cutter: cutter.finish(tissue, fringe, footage.fps), cutters)
    cuts = zip(patches, finished, strict=True)
    least_px = _MIN_VISIBLE_AREA * CILIUM_LENGTH_PX**2
    return {patch: cut for patch, cut in cuts if cut.clip.mask.sum() >= least_px}


class _Cutter:
    """One region and the tissue around it, a frame at a time, following the whole field."""

    def __init__(self, patch: Patch, scale: float, survey: Survey) -> None:
        self._patch, self._scale, self._visible = patch, scale, ~survey.clipped
        box, middle = patch.box, (CONTEXT_PX - 1) / 2
        centre = box.x + (box.width - 1) / 2, box.y + (box.height - 1) / 2
        self._poses = survey.poses @ pose(*centre, scale=scale) @ pose(-middle, -middle)
        self._gains = survey.lamp.at(*np.divide(centre, survey.clipped.shape[::-1]))
        self._context = np.empty((len(survey.poses), *_CONTEXT), np.float32)

        # Only the part of a frame that the region visits is shrunk.
        self._factor = min(max(1, int(scale + 0.25)), *survey.clipped.shape)
        centres = (self._poses @ (middle, middle, 1))[:, :2]
        least, size = 8 * self._factor, np.array(survey.clipped.shape[::-1])
        start = (centres.min(axis=0) - scale * middle).clip(0, np.maximum(0, size - least))
        stop = np.maximum(centres.max(axis=0) + scale * (middle + 2), start + least)
        left, top = corner = start.astype(int)
        width, height = (np.minimum(stop.astype(int), size) - corner) // self._factor * self._factor
        self._area = np.s_[top : top + height, left : left + width]
        self._in_area = np.linalg.inv(pose(left, top) @ zoom(self._factor)) @ self._poses

        # What is burned in is painted over, or it would seem to move once the tissue is still.
        clear = bin_pixels(survey.clipped[self._area], self._factor) < 0.1
        key = bin_pixels(survey.clean[self._area], self._factor)
        self._covered = ~clear
        self._paint = ((blur(key * clear, 3) + 1e-6 * key) / (blur(clear, 3) + 1e-6))[self._covered]

    def add(self, start: int, frames: Array) -> None:
        binned = bin_pixels(frames[:, *self._area], self._factor)
        binned /= self._gains[start : start + len(frames), None, None]
        binned[:, self._covered] = self._paint
        # Binning comes within a factor of two of the clip's scale; the blur covers the rest.
        images = blur_each(binned, 0.5 * self._scale / self._factor)
        for index, image in enumerate(images, start):
            # Past the frame's edge, a repeated pixel would make stripes, whose flow has no bound.
            at = self._in_area[index]
            self._context[index] = sample(image, at, _CONTEXT, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)

    def finish(self, tissue: Array, fringe: Array, fps: float) -> Cut:
        to_box = pose(-self._patch.box.x, -self._patch.box.y)
        # The cilia of a region that the user drew may be missing from the whole frame's mask.
        own = _carry(self._patch.mask, to_box @ self._poses[0], _CONTEXT)
        held = stabilise(self._context, _carry(tissue, self._poses[0], _CONTEXT) & ~own)
        del self._context
        poses = self._poses @ held.poses
        # Pixels count only where they stay in view, and clear of what is burned in, throughout.
        some = poses[np.linspace(0, len(poses) - 1, 9).astype(int)]
        visible = np.all([_carry(self._visible, at, _CLIP) for at in some], axis=0)
        mask = visible & _carry(self._patch.mask, to_box @ poses[0], _CLIP)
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
