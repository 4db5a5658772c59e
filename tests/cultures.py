"""Simulated cultures for the tests of the whole field, and what microscopes do to them."""

import cv2
import numpy as np

from cilia_training.simulator.culture import Culture, film_culture

FPS = 100
SMALL = {"width": 192, "height": 160}


def film(**settings):
    return np.stack(list(film_culture(Culture(**{"fps": FPS, **SMALL, **settings}))))


def changed(frames, change, fps=FPS):
    """`change` takes a frame as floats, and its time in seconds."""
    results = [change(frame.astype(np.float32), n / fps) for n, frame in enumerate(frames)]
    return np.round(results).clip(0, 255).astype(np.uint8)


def shifted(frame, x, y):
    move = np.array([[1, 0, x], [0, 1, y]])
    size = frame.shape[::-1]
    return cv2.warpAffine(frame, move, size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


def drift(frame, time_s):
    return shifted(frame, 24 * time_s, -18 * time_s)


def shake(frame, time_s, reach_px=2):
    return shifted(frame, reach_px * np.sin(2 * np.pi * 13 * time_s), 0)


def flicker(frame, time_s):
    return frame * (1 + 0.04 * np.sin(2 * np.pi * 17 * time_s))


def ripple(frame, time_s):
    """A lamp at 120 Hz through a rolling shutter, which shows at 20 Hz and saturates a little."""
    rows_s = time_s + np.linspace(0, 0.9 / FPS, len(frame))[:, None]
    return 1.7 * frame * (1 + 0.1 * np.cos(2 * np.pi * 120 * rows_s))


def clock(frame, time_s):
    drawn = cv2.putText(frame.astype(np.uint8), f"{time_s:.2f}", (8, 22), 0, 0.5, 255, 1)
    return cv2.rectangle(drawn, (130, 140, 50, 6), 255, cv2.FILLED)


def frozen(frames):
    """The first frame again and again, with a camera's noise."""
    noise = np.random.default_rng(0).standard_normal(frames.shape, np.float32)
    return (frames[0] + noise).round().clip(0, 255).astype(np.uint8)


def degrees_apart(first, second, turn=360):
    return abs((first - second + turn / 2) % turn - turn / 2)
