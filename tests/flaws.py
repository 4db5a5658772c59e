"""Labelled real clips, saved again in worse ways, by the ladder that comes with the real data."""

import importlib.util
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest


def load_ladder(data):
    path = data.parent / "tools" / "ladder.py"
    if not path.is_file():
        pytest.skip("tools/ladder.py is missing beside the real data")
    spec = importlib.util.spec_from_file_location("ladder", path)
    sys.modules["ladder"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def further_rungs(ladder):
    """Kinds of flaw that the ladder lacks, in its form."""
    each, chain, noise = ladder.each, ladder.chain, ladder.noise

    def seeded(time_s):
        return np.random.default_rng(round(time_s * 1e6))

    def shot_noise(frame, time_s, _):
        return seeded(time_s).poisson(6 * frame) / 6

    def tremor(frame, time_s, clip):
        reach = 0.08 * clip.length_px * np.sin(2 * np.pi * 17 * time_s)
        move = np.array([[1, 0, reach], [0, 1, 0.5 * reach]])
        return cv2.warpAffine(frame, move, frame.shape[::-1], None, 2, cv2.BORDER_REFLECT)

    def row_noise(frame, time_s, _):
        return frame + 3 * seeded(time_s).standard_normal((len(frame), 1))

    def vignette(frame, *_):
        return frame * np.linspace(0.4, 1, frame.shape[1])

    def long_exposure(clip):
        frames = clip.frames.astype(np.uint16)
        return replace(clip, frames=((frames[1:] + frames[:-1]) // 2).astype(np.uint8))

    def doubled(clip):
        return replace(clip, frames=clip.frames[np.arange(len(clip.frames) * 3 // 2) * 2 // 3])

    def stalled_start(clip):
        return replace(clip, frames=np.concatenate([clip.frames[:1].repeat(30, 0), clip.frames]))

    def flash(frame, time_s, clip):
        return frame * (2.5 if round(time_s * clip.fps) == 40 else 1)

    h264 = {"preset": "veryfast"}
    return {
        "same": {
            "doubled": doubled,
            "stalled-start": stalled_start,
            "flash": each(flash),
            "gamma": each(lambda frame, *_: 255 * (frame / 255) ** 0.6),
            "long-cilia": ladder.calibrated(7),
            "short-cilia": ladder.calibrated(5),
        },
        "mild": {
            "shot-noise": each(shot_noise),
            "tremor": each(tremor),
            "row-noise": each(row_noise),
            "vignette": each(vignette),
            "long-exposure": long_exposure,
            "mjpeg": ladder.coded("mjpeg", qmin="6", qmax="6"),
        },
        "harsh": {
            "h264-28": ladder.coded("libx264", crf="28", **h264),
            "h264-35": ladder.coded("libx264", crf="35", **h264),
            "overexposed": each(lambda frame, *_: 1.9 * frame),
            "very-faint": chain(each(lambda frame, *_: frame / 10 + 100), noise(2)),
        },
        "frozen": {
            "frozen-tremor": chain(ladder.freeze, each(tremor)),
            "frozen-h264": chain(ladder.freeze, noise(3), ladder.coded("libx264", g="24", **h264)),
            "frozen-rows": chain(ladder.freeze, each(row_noise)),
        },
    }
