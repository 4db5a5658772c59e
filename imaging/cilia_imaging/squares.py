"""Resamples squares that move with the field, at the clips' scale and under a steady lamp."""

from collections.abc import Sequence

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels, blur, blur_each
from cilia_core.pool import Spread
from cilia_imaging.frames import Frames
from cilia_imaging.survey import Survey
from cilia_imaging.tracking import pose, sample, zoom

_MARGIN_BINS = 3
"""The interpolation and the blur take in this much from beyond a square."""
_LEAST_BINS = 8


class Square:
    """`poses` lead from a square of `side` pixels to each frame, and magnify by `scale`."""

    def __init__(self, poses: Array, side: int, scale: float, survey: Survey) -> None:
        self.shape, self._scale = (side, side), scale
        size, middle = np.array(survey.clipped.shape[::-1]), (side - 1) / 2
        centres = (poses @ (middle, middle, 1))[:, :2]
        self._gains = survey.lamp.at(*centres[0] / size)

        # Only the part of a frame that the square visits is shrunk, in bins of `factor` pixels.
        self._factor = factor = min(max(1, int(scale + 0.25)), *survey.clipped.shape)
        reach, bins = scale * middle + _MARGIN_BINS * factor, size // factor
        start = ((centres.min(axis=0) - reach) // factor).clip(0, (bins - _LEAST_BINS).clip(0))
        stop = np.maximum((centres.max(axis=0) + reach) // factor + 1, start + _LEAST_BINS)
        (left, top), (right, bottom) = factor * np.array([start, np.minimum(stop, bins)], int)
        self._area = np.s_[top:bottom, left:right]
        self._in_area = np.linalg.inv(pose(left, top) @ zoom(factor)) @ poses

        # What is burned in is painted over, or it would seem to move once the tissue is still.
        clear = bin_pixels(survey.clipped[self._area], factor) < 0.1
        key = bin_pixels(survey.clean[self._area], factor)
        self._covered = ~clear
        self._paint = ((blur(key * clear, 3) + 1e-6 * key) / (blur(clear, 3) + 1e-6))[self._covered]

    def cut(self, frames: Array, positions: Array, out: Array) -> None:
        """Fills `out` from a stack of whole frames, which are at `positions` in the footage."""
        binned = bin_pixels(frames[:, *self._area], self._factor)
        binned /= self._gains[positions, None, None]
        binned[:, self._covered] = self._paint
        # Binning comes within a factor of two of the clip's scale; the blur covers the rest.
        images = blur_each(binned, 0.5 * self._scale / self._factor)
        for image, at, square in zip(images, self._in_area[positions], out, strict=True):
            # Past the frame's edge, a repeated pixel would make stripes, whose flow has no bound.
            square[:] = sample(image, at, self.shape, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


def cut_squares(
    squares: Sequence[Square], frames: Frames, positions: Sequence[int] | Array, spread: Spread
) -> list[Array]:
    """For each square, its stack from the frames at some positions. Those are read once."""
    stacks = [np.empty((len(positions), *square.shape), np.float32) for square in squares]

    def cut(start: int, run: Array) -> None:
        part = np.s_[start : start + len(run)]
        for square, stack in zip(squares, stacks, strict=True):
            square.cut(run, np.asarray(positions[part]), stack[part])

    frames.take(positions).in_runs(cut, spread)
    return stacks
