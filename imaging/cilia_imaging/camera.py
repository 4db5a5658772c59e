"""What the camera and the codec have done to the pixels: noise, clipping and compression."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from cilia_core.arrays import Array

_CLIPPED = 0.05
"""How near to the darkest or the brightest level, as a share of their distance."""
_BLOCK_PX = 8
"""The side of the blocks in which JPEG and the MPEG codecs work."""


def clipped_pixels(frames: Iterator[Array], *, flickering: bool) -> Array:
    """Pixels that stay black or white: saturated, or drawn by the capture software."""
    lowest = next(frames).copy()
    highest = lowest.copy()
    for frame in frames:
        np.minimum(lowest, frame, out=lowest)
        np.maximum(highest, frame, out=highest)
    black, white = float(lowest.min()), float(highest.max())
    margin = _CLIPPED * (white - black)
    stuck = (highest < black + margin) | (lowest > white - margin)
    if flickering:  # a pixel that saturates whenever the lamp is bright cannot be steadied
        stuck |= highest == white
    return cv2.dilate(stuck.astype(np.uint8), np.ones((5, 5))) > 0


def noise_variance(frames: Array) -> float:
    """The variance of the noise in consecutive frames, (frames, ...).

    Noise is new in each frame, so its second difference in time has six times its variance, while
    smooth motion has little. The median over the pixels keeps the beating ones out.
    """
    if len(frames) < 3:
        return 0.0
    jitter = np.square(np.diff(frames, 2, axis=0)).mean(axis=0) / 6
    return float(np.median(jitter[jitter > 0])) if jitter.any() else 0.0


def held_share(frames: Sequence[Array]) -> Array:
    """For each block, the share of consecutive frames in which not one of its pixels changes.

    A sensor's noise stirs some pixel of every block. A codec that is short of bits copies whole
    blocks from the frame before, and the beat within them is lost.
    """
    height, width = (max(1, side // _BLOCK_PX) for side in frames[0].shape)
    held = np.zeros((height, width), np.float32)
    for before, after in pairwise(frames):
        changed = cv2.compare(before, after, cv2.CMP_NE)[: height * _BLOCK_PX, : width * _BLOCK_PX]
        held += cv2.resize(changed, (width, height), interpolation=cv2.INTER_AREA) == 0
    return held / max(1, len(frames) - 1)


def blockiness(image: Array) -> float:
    """How much larger the steps in grey are at the edges of blocks than within them: 0 for none."""
    if min(image.shape) <= 3 * _BLOCK_PX:
        return 0.0
    ratios = []
    for axis in 0, 1:
        steps = np.abs(np.diff(image.astype(np.float32), axis=axis)).mean(axis=1 - axis)
        whole = steps[: len(steps) // _BLOCK_PX * _BLOCK_PX].reshape(-1, _BLOCK_PX)
        # The median over the blocks is blind to a few straight edges, such as a burned-in box.
        phases = np.median(whole / (whole.mean(axis=1, keepdims=True) + 1e-6), axis=0)
        # One place in eight stands out. In an enlarged image, several would.
        ratios.append(phases.max() / (np.sort(phases)[-2] + 1e-6) - 1)
    return max(0.0, float(min(ratios)))
