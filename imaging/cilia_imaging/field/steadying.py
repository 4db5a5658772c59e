"""Holds a field still against drift and shake, without following its wave or its particles."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels, blur, blur_each
from cilia_imaging.field.flicker import find_flicker, remove_flicker
from cilia_imaging.field.windows import DARKEST, Window
from cilia_imaging.tracking import Tracker, sample, zoom

_THUMBNAIL_BINS = 80
_PROBES = 12
_NEGLIGIBLE_BINS = 0.15
"""The motion service's local fit removes smaller shifts, with no resampling."""
_PARTICLE = np.ones((7, 7), np.uint8)
"""Where thumbnails are compared, differences that cover less than this are passed over."""
_MIN_GAIN = 0.75
"""Aligning must cut that difference to this share, which mere smoothing of the noise does not."""
_RETURNED = 0.25
"""A frame has come back if it keeps less than this share of the difference that aligning ends."""
_MAX_TRAVEL = 0.3
"""A tracker that strays by more than this share of the frame has lost the field."""
_ALIAS_BLUR_BINS = 0.7
"""Removes the finest detail, which binning has aliased and no shift can reproduce."""


@dataclass(frozen=True)
class Steadied:
    frames: Array
    in_view: Array
    """(height, width): the bins that never leave the frame."""
    path: Array
    """(frames, 2): how far each was shifted, in bins. Empty if none was."""
    flicker: float = 0
    """The SD of the flicker that was removed, as a share of the light."""


def steady_window(window: Window) -> Steadied:
    """With its clock stopped, its lamp steady and its tissue still. It changes `window`."""
    frames = window.frames
    frames[:, window.clock] = frames[len(frames) // 2, window.clock]
    # Bands of light would mislead the tracker, and a moving picture can hide them.
    if (lamp := find_flicker(frames, window.fps)) is not None:
        frames /= (1 + lamp[:, :, None]).clip(DARKEST)
    steadied = _hold_still(frames)
    if lamp is None and len(steadied.path):
        lamp = find_flicker(steadied.frames, window.fps)
    if lamp is None:
        return steadied
    # Dividing was wrong for lettering, for saturated pixels and for the camera's black level.
    remove_flicker(steadied.frames, lamp)
    return replace(steadied, flicker=float(lamp.std()))


def _hold_still(frames: Array) -> Steadied:
    shape = frames.shape[1:]
    poses = _find_poses(frames)
    if poses is None:
        return Steadied(frames, np.ones(shape, bool), np.zeros((0, 2), np.float32))
    aligned = np.empty_like(frames)
    for out, frame, pose in zip(aligned, frames, poses, strict=True):
        out[:] = sample(blur(frame, _ALIAS_BLUR_BINS), pose, shape, cv2.INTER_CUBIC)

    some = np.s_[:: math.ceil(len(frames) / 32)]
    # Dirt and lettering are still in the camera, and would only now begin to move.
    unaligned = blur_each(frames[some], _ALIAS_BLUR_BINS)
    before, after = (blur(stack.var(axis=0), 1.5) for stack in (unaligned, aligned[some]))
    fixed = (after > 2 * before).astype(np.float32)
    inside = np.pad(np.ones(np.subtract(shape, 2), np.float32), 1)
    in_view = np.minimum.reduce([sample(inside, pose, shape) for pose in poses[some]]) > 0.5
    swept = np.maximum.reduce([sample(fixed, pose, shape) for pose in poses[some]]) > 0
    blank = swept | ~in_view
    aligned[:, blank] = aligned[len(frames) // 2, blank]
    return Steadied(aligned, in_view, _shifts(poses, shape).astype(np.float32))


def _find_poses(frames: Array) -> Array | None:
    """(frames, 3, 3), from the middle of the window to each frame; None if the field is still."""
    count, height, width = frames.shape
    factor = max(1, round(math.sqrt(height * width) / _THUMBNAIL_BINS))
    if min(height, width) < 8 * factor:
        return None
    # A tapered mean holds the tissue and nothing of the beat.
    taper = np.hanning(count).astype(np.float32)
    mean = bin_pixels(np.tensordot(taper / taper.sum(), frames, 1), factor)
    usable = np.ones(mean.shape, bool)
    on_mean = Tracker(mean, usable)
    probes = np.random.default_rng(0).permutation(count)[:_PROBES]
    shifts = [on_mean.step(bin_pixels(frames[probe], factor)) for probe in probes]
    if factor * np.abs(shifts).max() < _NEGLIGIBLE_BINS:
        return None

    thumbnails, middle = bin_pixels(frames, factor), count // 2
    far = [at for at in range(count) if abs(at - middle) >= count // 4]
    step = math.ceil(len(far) / _PROBES)

    def differences(poses: Array, step: int = 1) -> Array:
        key, *others = (
            sample(thumbnails[at], poses[at], mean.shape) for at in (middle, *far[::step])
        )
        changes = (cv2.blur(np.abs(blur(other - key, 1)), (3, 3)) for other in others)
        return np.array([cv2.erode(change, _PARTICLE).mean() for change in changes])

    unaligned = differences(np.tile(np.eye(3), (count, 1, 1)))
    poses = _follow(Tracker(thumbnails[middle], usable), thumbnails)
    left = np.median(differences(poses, step))
    # One frame holds the crests of the wave, which can pass for drifting tissue. But a field that
    # comes back to how it looked has not drifted, and its mean is the better reference.
    if unaligned.min() - left < _RETURNED * (np.median(unaligned) - left):
        poses = _follow(on_mean, thumbnails)
        left = np.median(differences(poses, step))
    lost = np.any(np.abs(_shifts(poses, mean.shape)) / mean.shape[::-1] > _MAX_TRAVEL)
    if lost or not left < _MIN_GAIN * np.median(unaligned[::step]):
        return None
    return np.asarray(zoom(factor) @ poses @ np.linalg.inv(zoom(factor)))


def _shifts(poses: Array, shape: tuple[int, ...]) -> Array:
    """(frames, 2): x and y, at the centre of the frame."""
    centre = np.array([shape[1] / 2, shape[0] / 2, 1])
    return np.asarray((poses @ centre - centre)[:, :2])


def _follow(tracker: Tracker, thumbnails: Array) -> Array:
    """From the middle frame out to both ends."""
    poses, middle = np.empty((len(thumbnails), 3, 3)), len(thumbnails) // 2
    for half in range(middle, len(thumbnails)), range(middle, -1, -1):
        pose = np.eye(3)
        for at in half:
            poses[at] = pose = tracker.follow(thumbnails[at], pose)
    return poses
