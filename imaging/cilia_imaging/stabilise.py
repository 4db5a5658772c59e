"""Holds a region still against the tissue under its cilia, and leaves the beat alone."""

from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array, blur
from cilia_imaging.clips import CLIP_SIZE_PX
from cilia_imaging.tracking import Tracker, pose, sample

BORDER_PX = 12
"""Tissue around a clip, which is tracked too, and into which the clip may move."""
CONTEXT_PX = CLIP_SIZE_PX + 2 * BORDER_PX
INSET = pose(BORDER_PX, BORDER_PX)
_INNER = np.s_[..., BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX]
_CLIP = CLIP_SIZE_PX, CLIP_SIZE_PX
_MIDDLE = np.array([CONTEXT_PX / 2, CONTEXT_PX / 2, 1])
_SAMPLES = 16
_AT_REST_PX = 0.1


@dataclass(frozen=True)
class Stabilised:
    frames: Array
    poses: Array
    """(frames, 3, 3): from the clip to each frame of its context."""
    unrest: float
    """The share of the tissue's structure that still changes."""


def stabilise(context: Array, tissue: Array) -> Stabilised:
    """From frames of CONTEXT_PX a side that already follow the whole field."""
    some = np.unique((len(context) * np.linspace(0, 0.999, _SAMPLES) ** 1.3).astype(int))
    frames, poses = context[_INNER], np.tile(INSET, (len(context), 1, 1))
    change, energy = _change(frames[some])

    tracker = Tracker(context[0], tissue)
    if np.abs([tracker.step(frame) for frame in context[some]]).max() > _AT_REST_PX:
        tracked = _track(tracker, context) @ INSET
        tried = _change(_resample(context[some], tracked[some]))
        # With little tissue in view the tracker chases shadows, and would add motion of its own.
        if tried[0].sum() < change.sum():
            frames, poses, (change, energy) = _resample(context, tracked), tracked, tried

    still = tissue[_INNER]
    unrest = float(change[still].sum() / (energy[still].sum() + 0.1 * energy.sum() + 1e-9))
    return Stabilised(np.ascontiguousarray(frames), poses, unrest)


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
    structure = np.stack([blur(frame, 1) - blur(frame, 3) for frame in frames])
    return structure.var(axis=0), np.square(structure).mean(axis=0)
