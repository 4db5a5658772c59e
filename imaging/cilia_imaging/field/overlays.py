"""Finds a clock that the capture software drew on the frames, whose digits have a rhythm too."""

from collections.abc import Sequence

import cv2
import numpy as np

from cilia_core.arrays import Array

_SAMPLES, _SPAN_S = 24, 1.2
_MIN_CONTRAST = 1 / 3
"""Lettering differs from its ground by at least this share of the picture's range of grey."""
_AT_LEVEL = 0.2
"""A pixel is at its lowest or its highest level if within this share of their distance."""
_MIN_TWO_LEVEL = 0.9
"""The share of the time that a drawn pixel spends at those levels. For a sine it is 0.59."""
_MIN_SWITCHES = 4
"""A particle that passes makes two."""
_DIGIT_PX, _MIN_DIGIT_PIXELS = 15, 10
"""So many pixels must switch within a square of this side."""
_MAX_CLOCK_SHARE = 0.05
"""What covers more of the frame is no clock."""


def sample_numbers(numbers: range, fps: float) -> list[int]:
    """Early frames at uneven intervals, so that no beat is always seen at the same phases."""
    span = numbers[: round(_SPAN_S * fps)]
    chosen = np.random.default_rng(0).permutation(len(span))[:_SAMPLES]
    return [span[position] for position in np.sort(chosen)]


def clock_pixels(samples: Sequence[Array]) -> Array:
    """Where pixels jump to and fro between two far grey levels, which light never does."""
    lowest, highest = samples[0].copy(), samples[0].copy()
    for frame in samples[1:]:
        np.minimum(lowest, frame, out=lowest)
        np.maximum(highest, frame, out=highest)
    black, white = np.percentile(lowest[::4, ::4], 0.1), np.percentile(highest[::4, ::4], 99.9)
    swing = highest - lowest
    where = np.flatnonzero(swing > _MIN_CONTRAST * float(white - black))

    traces = np.stack([frame.ravel()[where] for frame in samples]).astype(np.float32)
    levels = (traces - lowest.ravel()[where]) / swing.ravel()[where]
    two_level = (np.abs(levels - 0.5) > 0.5 - _AT_LEVEL).mean(axis=0) >= _MIN_TWO_LEVEL
    switching = np.diff(levels > 0.5, axis=0).sum(axis=0) >= _MIN_SWITCHES
    drawn = np.zeros(swing.shape, np.uint8)
    drawn.ravel()[where[two_level & switching]] = 1
    if drawn.sum() >= _MIN_DIGIT_PIXELS:
        crowd = cv2.boxFilter(drawn, -1, (_DIGIT_PX, _DIGIT_PX), normalize=False)
        drawn &= crowd >= _MIN_DIGIT_PIXELS
        # The slower digits, and a codec's ringing, lie beside those that were caught.
        clock = cv2.dilate(drawn, np.ones((_DIGIT_PX + 2, 5 * _DIGIT_PX), np.uint8)) > 0
        if clock.mean() <= _MAX_CLOCK_SHARE:
            return clock
    return np.zeros(swing.shape, bool)
