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
_AT_REST_PX = 0.1
_REACH_PX = 1.0
"""The tracker finds a move of this size without the frames in between."""


@dataclass(frozen=True)
class Stabilised:
    frames: Array
    poses: Array
    """(frames, 3, 3): from the clip to each frame of its context."""
    unrest: float
    """The share of the tissue's structure that still changes, noise aside."""


def trial_positions(count: int) -> Array:
    """The frames that a `Trial` needs: some from all along, and the last few for their noise."""
    return np.union1d(_sampled(count), range(count)[-_NOISE_FRAMES:])


class Trial:
    """What a few frames show of a region's tissue. Most tissue is at rest, and needs no more.

    `contexts` are the frames at `trial_positions`. They are CONTEXT_PX a side, and already follow
    the whole field.
    """

    def __init__(self, contexts: Array, count: int, tissue: Array) -> None:
        self._some, self._tissue = _sampled(count), tissue[_INNER]
        self._samples = contexts[np.isin(trial_positions(count), self._some)]
        self._noise = noise_variance(_structure(contexts[-_NOISE_FRAMES:][_INNER]))
        self._as_filmed = _change(self._samples[_INNER])
        self._tracker = Tracker(contexts[0], tissue)
        self.may_move = self._tracking_could_help()

    def at_rest(self, frames: Array) -> Stabilised:
        """From all frames of the clip, without their context."""
        return Stabilised(
            frames, np.tile(INSET, (len(frames), 1, 1)), self._unrest(*self._as_filmed)
        )

    def stabilise(self, contexts: Array) -> Stabilised:
        """From all frames of the context."""
        tracked = _track(self._tracker, contexts)
        if not (calmer := self._calmed(tracked[self._some])):
            return self.at_rest(np.ascontiguousarray(contexts[_INNER]))
        poses = tracked @ INSET
        return Stabilised(_resample(contexts, poses), poses, self._unrest(*calmer))

    def _tracking_could_help(self) -> bool:
        """Small moves can be tried on the samples alone."""
        moved_px = np.abs([self._tracker.step(frame) for frame in self._samples]).max()
        if moved_px > _REACH_PX:
            return True
        return moved_px > _AT_REST_PX and bool(self._calmed(_track(self._tracker, self._samples)))

    def _calmed(self, tracked: Array) -> tuple[Array, Array] | None:
        """With little tissue in view the tracker chases shadows or noise, and adds motion."""
        change, energy = _change(_resample(self._samples, tracked @ INSET))
        calmer = change.mean() < self._as_filmed[0].mean() - 0.1 * self._noise
        return (change, energy) if calmer else None

    def _unrest(self, change: Array, energy: Array) -> float:
        return calmest_change(change - self._noise, energy, self._tissue)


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


def _sampled(count: int) -> Array:
    return np.unique((count * np.linspace(0, 0.999, _SAMPLES) ** 1.3).astype(int))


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
