"""Ways to change a recording whose effect on the truth is known."""

from functools import cache

import cv2
import numpy as np

from cilia_core.video.collecting import collect
from cilia_core.video.readers import open_video


@cache
def _load(path):
    video = open_video(collect([path])[0])
    return np.stack(list(video.read(video.regular)))


def load(path):
    frames = _load(path)
    if _load.cache_info().currsize > 2:
        _load.cache_clear()
    return frames


def with_noise(frames, sd=1.5, seed=0):
    rng = np.random.default_rng(seed)
    noisy = (frame + sd * rng.standard_normal(frame.shape, np.float32) for frame in frames)
    return np.stack([frame.round().clip(0, 255).astype(np.uint8) for frame in noisy])


def frozen(frame, count=200):
    return np.broadcast_to(frame, (count, *frame.shape))


def with_rows_frozen(frames, rows):
    edited = frames.copy()
    edited[:, rows] = with_noise(frozen(frames[0, rows], len(frames)), sd=1)
    return edited


def moved(frames, offsets):
    """Each frame shifted by its (x, y)."""
    size, flags = frames.shape[:0:-1], cv2.INTER_CUBIC
    moves = (np.array([[1.0, 0, x], [0, 1, y]]) for x, y in offsets)
    pairs = zip(frames, moves, strict=True)
    return np.stack([cv2.warpAffine(f, m, size, None, flags, cv2.BORDER_REFLECT) for f, m in pairs])


def drifting(frames, total_px):
    return moved(frames, np.linspace(0, total_px, len(frames))[:, None] * (0.8, 0.6))


def shaking(frames, reach_px, cycles_per_frame=0.045):
    swing = reach_px * np.sin(2 * np.pi * cycles_per_frame * np.arange(len(frames)))
    return moved(frames, swing[:, None] * (0.6, 0.8))


def flickering(frames, depth=0.06, cycles_per_frame=0.05):
    gains = 1 + depth * np.sin(2 * np.pi * cycles_per_frame * np.arange(len(frames)))
    return np.stack([cv2.convertScaleAbs(f, alpha=g) for f, g in zip(frames, gains, strict=True)])


def resized(frames, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return np.stack(
        [cv2.resize(f, None, fx=factor, fy=factor, interpolation=method) for f in frames]
    )


def faint(frames):
    return frames // 4 + 96


def blurred(frames, sigma_px):
    return np.stack([cv2.GaussianBlur(frame, (0, 0), sigma_px) for frame in frames])


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def codes(report):
    return {finding.code for video in report.videos for finding in video.findings}
