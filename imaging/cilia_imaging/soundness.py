"""Which frames of a recording are fit to analyse: lit, in focus, and of a field at rest.

Only the picture's quality counts here. Were the beat to count, the liveliest stretch would be
chosen, and an ill patient would look better than they are.
"""

import cv2
import numpy as np

from cilia_core.arrays import Array

_SOFT = 0.75
"""A frame with less than this share of the usual detail is out of focus. The beat itself and a
codec's key frames move that share by a few hundredths."""
_LIGHT = 1.8
"""A frame this many times darker or brighter than is usual is spoilt. Mains ripple stays within."""
_JOLT = 0.5
"""The picture has jumped if its likeness to the one before falls this far below the usual."""
_REPEAT = 0.1
"""A frame is a repeat if it changes by less than this share of what frames near it do."""
MAX_REPEATS = 12
"""More repeats in a row are a stalled camera, and no conversion of the rate."""
_CATCHING_UP = 1.5
"""Smooth motion makes frames four times as unlike in twice the time, and noise not at all."""
_MAX_GAP = 3
"""So many spoilt frames in a row are bridged. More end a stretch."""
_MEAN_OF_TWO = np.full(2, 0.5, np.float32)


def picture_traits(thumbnails: Array) -> Array:
    """A row for each thumbnail but the first: its brightness, its detail relative to that, its
    likeness to the one before, and its merit.

    The merit is the detail that is neither noise nor lost in white, in grey levels.
    """
    details, later = _details(thumbnails).reshape(len(thumbnails), -1), thumbnails[1:]
    brightness = np.maximum(later.mean(axis=(1, 2)), 1e-6)
    sizes = np.sqrt(np.vecdot(details, details))
    likeness = np.vecdot(details[1:], details[:-1]) / (sizes[1:] * sizes[:-1] + 1e-9)
    below_white = (later[:, ::2, ::2] < later.max(axis=(1, 2), keepdims=True)).mean(axis=(1, 2))
    merit = sizes[1:] * likeness.clip(0) * below_white**2
    return np.column_stack([brightness, sizes[1:] / brightness, likeness, merit])


def find_repeats(changes: Array, lamp_changes: Array | float = 0) -> Array:
    """For each frame, whether it only repeats the one before while others near it differ.

    Of each frame but the first: its mean change in grey, and the change in its mean.
    """
    if not len(changes):
        return np.zeros(1, bool)
    moves = np.maximum(changes - np.abs(lamp_changes), 0)
    near = np.lib.stride_tricks.sliding_window_view(np.pad(moves, 15, mode="reflect"), 31)
    # The fifth largest of 31 changes is a real one even after a sixfold rate conversion, and is
    # not the jump at a codec's key frame.
    return np.append(False, changes <= _REPEAT * np.sort(near, axis=1)[:, -5])


def sound_positions(traits: Array, repeats: Array) -> Array:
    """The longest stretch of sound frames, as positions, from the `picture_traits` of each frame.

    Repeats are left out. A few spoilt frames within the stretch give way to the one before them.
    """
    brightness, detail, likeness, merit = traits.T
    # What is usual is judged on the best frames, since most of a recording may be spoilt.
    best = ~repeats & (merit >= np.percentile(merit[~repeats], 75))
    lit = np.abs(np.log(brightness / np.median(brightness[best]))) < np.log(_LIGHT)
    usual = np.percentile(detail[best], 25)
    sound = lit & (detail >= _SOFT * usual) & (detail * _SOFT**2 <= usual)
    for run in _runs(repeats):
        sound[run] &= len(run) <= MAX_REPEATS
    jolts = likeness < np.median(likeness[~repeats]) - _JOLT
    jolts &= sound & np.append(False, sound[:-1])
    bridged = sound.copy()
    for run in _runs(~sound):
        bridged[run] = len(run) <= _MAX_GAP
    longest = max(_runs(bridged & ~jolts), key=len, default=np.arange(0))
    # The first frame is the one that is segmented, so it must be as sharp as most.
    sharp = longest[sound[longest] & (detail[longest] >= np.sqrt(_SOFT) * usual)]
    if not len(sharp):
        return np.flatnonzero(~repeats)
    positions = np.arange(sharp[0], longest[sound[longest]][-1] + 1)
    positions = positions[~repeats[positions] | (positions == sharp[0])]
    # A spoilt frame becomes 0, and the running maximum puts the last sound one in its place.
    return np.maximum.accumulate(positions * sound[positions])


def fill_gaps(traits: Array, repeats: Array) -> bool:
    """Whether repeats stand in for lost frames, and were not added by a conversion of the rate.

    After a lost frame the picture has twice as far to catch up.
    """
    unlike, follows = 1 - traits[:, 2], np.append(False, repeats[:-1])
    after, elsewhere = unlike[~repeats & follows], unlike[~repeats & ~follows]
    if min(len(after), len(elsewhere)) < 5:
        return False
    return bool(np.median(after) > _CATCHING_UP * np.median(elsewhere))


def best_start(traits: Array, width: int) -> int:
    """The first of `width` probes in a row that are together the sharpest and the steadiest.

    `traits` are the `picture_traits` of probes along a recording. An earlier stretch wins unless a
    later one is clearly better.
    """
    merit = traits[:, 3]
    worst = np.lib.stride_tricks.sliding_window_view(merit, min(width, len(merit))).min(axis=1)
    return int(np.argmax(worst >= np.sqrt(_SOFT) * worst.max()))


def _details(thumbnails: Array) -> Array:
    """The fine structure of each, less three rows at its top and its bottom.

    Cameras write their clocks there. Nothing else mixes with a neighbour when all the thumbnails
    are filtered as one tall image.
    """
    _, height, width = thumbnails.shape
    tall = cv2.sepFilter2D(thumbnails.reshape(-1, width), -1, _MEAN_OF_TWO, _MEAN_OF_TWO)
    edge = min(3, (height - 1) // 2)
    return cv2.Laplacian(tall, cv2.CV_32F).reshape(thumbnails.shape)[:, edge : height - edge]


def _runs(flags: Array) -> list[Array]:
    """The positions of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [np.arange(start, stop) for start, stop in edges.reshape(-1, 2)]
