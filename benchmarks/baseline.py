"""The papers' method as they wrote it, to be timed: Li 2023, and Quinn et al. 2015."""

import time
from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np
import torch
from scipy import ndimage, signal

from cilia_core.arrays import Array, stretch
from cilia_training.segmenter.networks import ThesisUNet


def stage_seconds(frames: Array, fps: float, cilia: Array) -> dict[str, float]:
    """The U-Net has random weights, which cost the same, so the mask `cilia` is given."""
    network, seconds = ThesisUNet(gabor=25, width=64).eval(), {}
    started = time.perf_counter()
    for stage in _stages(network, frames, fps, cilia):
        seconds[stage], started = time.perf_counter() - started, time.perf_counter()
    return seconds


def _stages(network: ThesisUNet, frames: Array, fps: float, cilia: Array) -> Iterator[str]:
    """Yields each name as its stage ends."""
    image = np.pad(stretch(frames[0]), [(0, -side % 16) for side in cilia.shape])
    with torch.no_grad():
        network(torch.from_numpy(image)[None, None])
    yield "U-Net"

    x, y, width, height = cv2.boundingRect(cilia.astype(np.uint8))
    box = np.s_[..., y : y + height, x : x + width]
    lab = 0.5, 3, 30, 10, 7, 1.5, cv2.OPTFLOW_FARNEBACK_GAUSSIAN
    blank = np.empty((height, width, 2), np.float32)
    flow = [
        cv2.calcOpticalFlowFarneback(a, b, blank.copy(), *lab) for a, b in pairwise(frames[box])
    ]
    yield "flow"

    (u_y, u_x), (v_y, v_x) = (
        [ndimage.gaussian_filter(field, 1, order, axes=(1, 2)) for order in ((1, 0), (0, 1))]
        for field in np.moveaxis(np.array(flow), -1, 0)
    )
    for field in v_x - u_y, np.hypot(u_x - v_y, u_y + v_x):
        traces = field[:, cilia[box]]
        np.histogram(ndimage.gaussian_filter1d(traces, 2.5, axis=0), 100)
        hz, power = signal.welch(traces, fps, nperseg=len(traces) // 2, axis=0)
        np.histogram(hz[power.argmax(axis=0)], 20)
        states = np.linalg.svd(field[:, :15, :15].reshape(len(field), -1), False)[0][:, :10]
        np.linalg.lstsq(np.hstack([states[1:-1], states[:-2]]), states[2:])
    yield "features"
