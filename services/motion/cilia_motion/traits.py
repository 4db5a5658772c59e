"""How well a clip shows its cilia, and what the estimate of their angle needs beside the stroke."""

import math

import cv2
import numpy as np

from cilia.v1.motion_pb2 import ClipTraits
from cilia_core.arrays import Array, blur, weighted_quantile
from cilia_imaging.clips import CILIUM_LENGTH_PX, CLIP_SIZE_PX, Clip
from cilia_motion.activity import Activity
from cilia_motion.flow import Flow
from cilia_motion.rhythm import at_beat, detrend
from cilia_motion.stroke import beat_velocities

_WINDOW_PX = 2.5
_WINDOW = cv2.GaussianBlur(np.eye(CLIP_SIZE_PX, dtype="f4"), (1, 0), 0, sigmaY=_WINDOW_PX)[::2]
"""As a matrix: a blur along one axis that keeps every second pixel."""
_TURN_FRAMES_PER_BEAT, _TURN_FRAMES = 10, 64
_CLEARANCE_PX = 0.3 * CILIUM_LENGTH_PX
"""Nearer to the cilia, the flow's window takes their motion for the tissue's."""
_MIN_TISSUE_PX = CILIUM_LENGTH_PX**2 // 2
_JITTER_PER_DRIFT = 0.15
"""Fine lines jitter as they drift from one pixel to the next, and no stabilising undoes that. In
frozen real clips it reached this share of the distance drifted."""


def clarity(clean: Array, activity: Activity, cilia: Array) -> ClipTraits:
    """The noise and the sharpness of some `cilia`, from their denoised detail."""
    some = clean[:: math.ceil(len(clean) / 8)]
    slopes, energy = (
        blur(squares.mean(axis=0), _WINDOW_PX)[cilia]
        for squares in (np.square(np.gradient(some, axis=(1, 2))).sum(axis=0), np.square(some))
    )
    structure = float(np.median(activity.structure[cilia]))
    return ClipTraits(
        noise=math.sqrt(activity.noise / (structure + 0.01 * activity.noise + 1e-12)),
        sharpness=math.sqrt(np.median(slopes / (energy + 1e-12))),
    )


def line_turn(clean: Array, activity: Activity, frames_per_beat: float) -> float:
    """How far the moving lines turn in time with the beat.

    Unlike their travel, this needs no scale. But other structure that flickers turns too, so it
    can only confirm that a stroke is wide, and never show it alone.
    """
    step = max(1, int(frames_per_beat / _TURN_FRAMES_PER_BEAT))
    moving = activity.moving[::2, ::2]
    if not moving.any():
        return 0.0
    down, across = np.gradient((clean - clean.mean(axis=0))[::step][:_TURN_FRAMES], axis=(1, 2))
    # The gradient as a complex number, squared so that the two sides of a line agree.
    real, imaginary = (
        (_WINDOW @ part @ _WINDOW.T)[:, moving] for part in (across**2 - down**2, 2 * across * down)
    )
    lines = real + 1j * imaginary
    usual = lines.mean(axis=0)
    sines = (lines * usual.conj()).imag / (np.abs(usual) * np.abs(lines).mean(axis=0) + 1e-18)
    turns = np.linalg.norm(at_beat(sines, frames_per_beat / step), axis=0)
    return weighted_quantile(turns, 0.5, activity.motility[::2, ::2][moving] ** 2)


def tissue_travel(flow: Flow, clip: Clip, activity: Activity, cbf_hz: float) -> tuple[float, float]:
    """How far the tissue travels in a beat, and how far in time with it, in cilium lengths.

    Both are 0 where too little tissue is in view.
    """
    if clip.tissue is None:
        return 0.0, 0.0
    clear = cv2.distanceTransform(clip.tissue.view(np.uint8), cv2.DIST_L2, 3) > _CLEARANCE_PX
    # The flow means something only where there is structure to follow.
    clear &= activity.structure > 0.5 * np.median(activity.structure[clip.mask])
    if clear.sum() < _MIN_TISSUE_PX:
        return 0.0, 0.0
    excursions, beat = beat_velocities(flow, clear, cbf_hz)
    # A sine of velocity with this SD, in lengths a beat, sweeps √2/π times as far.
    in_time = np.linalg.norm(beat, axis=(0, 1)) * math.sqrt(2) / math.pi
    return float(np.percentile(excursions, 30)), float(np.percentile(in_time, 30))


def shake(clip: Clip, cbf_hz: float) -> float:
    """How far the tissue swung at this frequency before it was stabilised, in cilium lengths."""
    if clip.path is None:
        return 0.0
    sd_px = np.linalg.norm(at_beat(detrend(clip.path), clip.fps / cbf_hz))
    return float(2 * math.sqrt(2) * sd_px / CILIUM_LENGTH_PX)


def drift_error(clip: Clip, cbf_hz: float) -> float:
    """How far still cilia can seem to travel in a beat as the field drifts, in cilium lengths."""
    if clip.path is None:
        return 0.0
    px_per_frame = np.linalg.norm(clip.path[-1] - clip.path[0]) / (len(clip.path) - 1)
    return float(_JITTER_PER_DRIFT * px_per_frame * clip.fps / cbf_hz / CILIUM_LENGTH_PX)
