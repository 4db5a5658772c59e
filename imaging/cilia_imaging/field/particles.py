"""The velocities of beads and debris, by OpenCV's pyramidal Lucas-Kanade tracker."""

import math

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.field.tiles import Area

_PICTURES, _MAX_RATE_HZ = 15, 24
"""Particles are sought in so many pictures, which follow each other at this rate at most."""
_EXPOSURE_S = 0.04
"""Of each picture, where nothing beats."""
_HARMONICS, _MIN_EXPOSED_FRAMES = 3, 7
"""Each harmonic that a picture cancels takes two of its frames."""
_LAPSE_EXPOSURE_S, _MAX_LAPSE_S = 0.6, 0.75
"""Of each picture of a time lapse, and between two of them."""
_MIN_CONTRAST = 7
"""A particle stands out from its spot's usual grey by this many SDs of that grey."""
_MAX_PARTICLES = 100
_MAX_BEND = 0.25
"""Two steps in a row differ by less than this share of their length."""
_MIN_TRAVEL = 4
"""In bins, over all pictures. What moves less is still partly in the background."""
_TRACKER_WINDOW = 9, 9


def particle_velocities(frames: Array, fps: float, cbf_hz: float | None, core: Area) -> Array:
    """(sightings, 2): x and y in bins a second, of the particles within `core`."""
    return _track(*_without_beat(frames, fps, cbf_hz), core)


class TimeLapse:
    """Pictures from the first seconds of a video, for particles that hardly move in one window."""

    def __init__(self, start_s: float, duration_s: float) -> None:
        room_s = duration_s - _LAPSE_EXPOSURE_S
        self._start_s, self._interval_s = start_s, min(room_s / _PICTURES, _MAX_LAPSE_S)
        self._pictures: list[Array] = []

    def add(self, frames: Array, fps: float, start_s: float) -> None:
        """Takes each window in turn. A tapered mean holds nothing of the beat."""
        taper = np.hanning(round(_LAPSE_EXPOSURE_S * fps)).astype(np.float32)
        while len(self._pictures) < _PICTURES and self._interval_s > 0:
            due_s = self._start_s + len(self._pictures) * self._interval_s
            first = round((due_s - start_s) * fps)
            if not 0 <= first <= len(frames) - len(taper):
                return
            exposed = frames[first : first + len(taper)]
            self._pictures.append(np.tensordot(taper / taper.sum(), exposed, 1))

    def velocities(self) -> Array:
        """As `particle_velocities`."""
        return _track(np.array(self._pictures), self._interval_s, np.s_[:, :])


def _track(pictures: Array, interval_s: float, core: Area) -> Array:
    if len(pictures) < 7 or min(pictures.shape[1:]) < _TRACKER_WINDOW[0]:
        return np.zeros((0, 2))
    pictures -= _median(pictures)
    size = np.abs(pictures)
    usual = cv2.blur(_median(size), (5, 5))
    noise = 1.4826 * np.maximum(usual, np.median(usual[::3, ::3])) + 1e-4 * size.max() + 1e-20
    standing_out = size > _MIN_CONTRAST * noise
    if standing_out.sum() < len(pictures):
        return np.zeros((0, 2))
    gain = 100 / np.percentile(size[standing_out], 95)
    greys = (128 + gain * pictures).clip(0, 255).astype(np.uint8)
    counted = np.zeros(pictures.shape[1:], bool)
    counted[core] = True

    steps = [np.zeros((0, 2))]
    for at in range(2, len(pictures) - 2):
        summits = size[at] >= cv2.dilate(size[at], np.ones((5, 5), np.uint8))
        rows, columns = np.nonzero(summits & standing_out[at] & counted)
        strongest = np.argsort(-size[at, rows, columns])[:_MAX_PARTICLES]
        if len(strongest):
            points = np.column_stack([columns, rows])[strongest].astype(np.float32)
            steps.append(
                _steady_steps(greys[at - 2 : at + 3], standing_out[at - 2 : at + 3], points)
            )
    found = np.concatenate(steps)
    return np.asarray(found[np.hypot(*found.T) * len(pictures) > _MIN_TRAVEL] / interval_s)


def _without_beat(frames: Array, fps: float, cbf_hz: float | None) -> tuple[Array, float]:
    """Pictures that each average whole beats, and the time between them."""
    shutter = _blind_to(fps / cbf_hz) if cbf_hz else np.ones(math.ceil(_EXPOSURE_S * fps))
    room = len(frames) - len(shutter)
    interval = max(math.ceil(fps / _MAX_RATE_HZ), room // (_PICTURES - 1))
    weights = [np.pad(shutter, (start, room - start)) for start in range(0, room + 1, interval)]
    shares = np.array(weights, np.float32).reshape(-1, len(frames)) / np.float32(shutter.sum())
    return np.tensordot(shares, frames, 1), interval / fps


def _blind_to(period: float) -> Array:
    """The evenest weights of frames that cancel a beat of so many frames, and its harmonics."""
    count = max(math.ceil(period), _MIN_EXPOSED_FRAMES)
    rates = np.arange(1, _HARMONICS + 1) / period
    # A harmonic at nearly the frame rate looks constant, and cannot be cancelled.
    rates = rates[np.abs(rates - rates.round()) > 0.6 / count]
    waves = np.cos(2 * np.pi * np.outer(np.arange(count) - (count - 1) / 2, rates))
    return np.asarray(1 - waves @ np.linalg.lstsq(waves, np.ones(count), rcond=0.02)[0])


def _median(pictures: Array) -> Array:
    """Over time. Sorting short rows is several times faster than np.median."""
    return np.sort(np.moveaxis(pictures, 0, -1))[..., len(pictures) // 2].copy()


def _steady_steps(greys: Array, standing_out: Array, points: Array) -> Array:
    """The mean step of the points in the middle of five pictures that go straight through all."""
    path, followed = {2: points}, np.ones(len(points), bool)
    for start, end in (2, 3), (3, 4), (2, 1), (1, 0):
        path[end], found, _ = cv2.calcOpticalFlowPyrLK(
            greys[start], greys[end], path[start], path[start].copy(), winSize=_TRACKER_WINDOW
        )
        x, y = path[end].round().astype(int).T
        height, width = greys.shape[1:]
        followed &= (found.ravel() > 0) & (x > 0) & (x < width - 1) & (y > 0) & (y < height - 1)
        followed &= standing_out[end, y.clip(0, height - 1), x.clip(0, width - 1)]
    steps = np.diff([path[at] for at in range(5)], axis=0)
    mean = steps.mean(axis=0)
    bend = np.linalg.norm(steps - mean, axis=2).max(axis=0)
    return np.asarray(mean[followed & (bend < _MAX_BEND * np.linalg.norm(mean, axis=1))])
