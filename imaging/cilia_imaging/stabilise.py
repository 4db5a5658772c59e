"""Holds a region still against the tissue under its cilia, and leaves the beat alone."""

from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array, blur, blur_each, weighted_quantile
from cilia_imaging.camera import noise_variance
from cilia_imaging.clips import CLIP_SIZE_PX
from cilia_imaging.tracking import Tracker, pose, sample

BORDER_PX = 12
"""Tissue around a clip, which is tracked too, and into which the clip may move."""
CONTEXT_PX = CLIP_SIZE_PX + 2 * BORDER_PX
INSET = pose(BORDER_PX, BORDER_PX)
_INNER = np.s_[..., BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX]
_CLIP = CLIP_SIZE_PX, CLIP_SIZE_PX
_MIDDLE = np.array([CONTEXT_PX / 2, CONTEXT_PX / 2, 1])
_SAMPLES, _NOISE_FRAMES = 16, 8
_CALMER = 0.4
"""The quantile of the tissue that is taken for the whole."""
_AT_REST_PX, _REACH_PX = 0.1, 1.0


@dataclass(frozen=True)
class Stabilised:
    frames: Array
    poses: Array
    """(frames, 3, 3): from the clip to each frame of its context."""
    unrest: float
    """The share of the tissue's structure that still changes, noise aside."""


def stabilise(context: Array, tissue: Array) -> Stabilised:
    """From frames of CONTEXT_PX a side that already follow the whole field."""
    some = np.unique((len(context) * np.linspace(0, 0.999, _SAMPLES) ** 1.3).astype(int))
    frames, poses = context[_INNER], np.tile(INSET, (len(context), 1, 1))
    noise = noise_variance(_structure(frames[-_NOISE_FRAMES:]))
    change, energy = _change(frames[some])

    def calmed(tracked: Array) -> tuple[Array, Array] | None:
        """With little tissue in view the tracker chases shadows or noise, and adds motion."""
        tried = _change(_resample(context[some], tracked @ INSET))
        return tried if tried[0].mean() < change.mean() - 0.1 * noise else None

    tracker = Tracker(context[0], tissue)
    moved_px = np.abs([tracker.step(frame) for frame in context[some]]).max()
    # Tissue that stays within the tracker's reach can be tried on the samples alone.
    if moved_px > _REACH_PX or (moved_px > _AT_REST_PX and calmed(_track(tracker, context[some]))):
        tracked = _track(tracker, context)
        if calmer := calmed(tracked[some]):
            poses, (change, energy) = tracked @ INSET, calmer
            frames = _resample(context, poses)
    unrest = calmest_change(change - noise, energy, tissue[_INNER])
    return Stabilised(np.ascontiguousarray(frames), poses, unrest)


def calmest_change(change: Array, energy: Array, tissue: Array) -> float:
    """The share of its structure that changes in the calmer part of the tissue.

    `change` and `energy` are each pixel's variance in time and its mean square. Tissue that moves
    changes everywhere. Stray cilia and debris change only some of it, and so do not count.
    """
    change, energy = blur(change, 2)[tissue], blur(energy, 2)
    if not change.size:
        return 0.0
    shares = change / (energy[tissue] + 0.1 * energy.mean() + 1e-9)
    weights = np.minimum(energy[tissue], 2 * energy.mean())
    return max(0.0, weighted_quantile(shares, _CALMER, weights))


def _track(tracker: Tracker, context: Array) -> Array:
    poses = [np.eye(3)]
    for frame in context[1:]:
        found = tracker.follow(frame, poses[-1])
        x, y, _ = (found @ _MIDDLE - _MIDDLE).tolist()
        poses.append(found if max(abs(x), abs(y)) < 2 * BORDER_PX else np.eye(3))
    return np.array(poses)


def _resample(context: Array, poses: Array) -> Array:
    pairs = zip(context, poses, strict=True)
    return np.stack([sample(frame, at, _CLIP, cv2.INTER_CUBIC) for frame, at in pairs])


def _change(frames: Array) -> tuple[Array, Array]:
    """Each pixel's variance in time and its mean square, at the scale of cell structure."""
    structure = _structure(frames)
    return structure.var(axis=0), np.square(structure).mean(axis=0)


def _structure(frames: Array) -> Array:
    return np.asarray(blur_each(frames, 1) - blur_each(frames, 3))
