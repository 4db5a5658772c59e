"""The shipped front end against OpenCV and against closed forms."""

import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from cilia_core.model.bundle import Bundle
from cilia_core.model.runtime import load_graph
from cilia_core.vocabulary import Device
from cilia_motion.sharing import SharedFlow

INNER = np.s_[..., 16:-16, 16:-16]


@pytest.fixture(scope="module")
def front_end():
    return load_graph(Bundle.load(), "flow", Device.CPU)


def warped(gradient):
    """Two frames of a texture, the second moved by the linear flow with this 2×2 gradient."""
    rng = np.random.default_rng(0)
    waves = rng.uniform(0.3, 0.8, 60) * np.exp(2j * np.pi * rng.random(60))
    phases = rng.uniform(0, 2 * np.pi, 60)
    points = np.stack(np.meshgrid(np.arange(64) - 31.5, np.arange(64) - 31.5), axis=-1)
    before = points @ np.linalg.inv(np.eye(2) + gradient).T
    wavevectors = np.stack([waves.real, waves.imag])
    return np.float32(
        [128 + 8 * np.cos(p @ wavevectors + phases).sum(-1) for p in (points, before)]
    )


def test_flow_equals_opencvs_farneback(front_end, healthy):
    rows, columns = (int(np.median(axis)) for axis in np.nonzero(healthy.cilia))
    frames = np.float32(healthy.frames[:6, rows - 32 : rows + 32, columns - 32 : columns + 32])
    flow = Bundle.load().classifier.training["flow"]
    settings = flow["window"], 1, flow["poly_n"], flow["poly_sigma"], cv2.OPTFLOW_FARNEBACK_GAUSSIAN
    expected = np.stack(
        [
            cv2.calcOpticalFlowFarneback(*frames[t : t + 2], None, 0.5, 0, *settings)
            for t in range(5)
        ]
    )
    actual = front_end(frames=frames)
    assert np.abs(expected).max() > 0.5
    np.testing.assert_allclose(actual["u"][INNER], expected[..., 0][INNER], atol=1e-3)
    np.testing.assert_allclose(actual["v"][INNER], expected[..., 1][INNER], atol=1e-3)


@pytest.mark.parametrize(
    ("gradient", "rotation", "deformation", "divergence"),
    [
        ([[0, -0.02], [0.02, 0]], 0.04, 0, 0),
        ([[0, 0.02], [0.02, 0]], 0, 0.04, 0),
        ([[0.02, 0], [0, -0.02]], 0, 0.04, 0),
        ([[0, 0.03], [0, 0]], -0.03, 0.03, 0),
        ([[0.02, 0], [0, 0.02]], 0, 0, 0.04),
    ],
    ids=["rotation", "pure shear", "stretch", "simple shear", "expansion"],
)
def test_invariants_match_their_closed_forms(
    front_end, gradient, rotation, deformation, divergence
):
    fields = {
        k: np.median(v[INNER]) for k, v in front_end(frames=warped(np.array(gradient))).items()
    }
    assert fields["rotation"] == pytest.approx(rotation, abs=0.003)
    assert fields["divergence"] == pytest.approx(divergence, abs=0.003)
    if deformation:
        assert fields["deformation"] == pytest.approx(deformation, abs=0.003)
    else:  # the window's error on a random texture has no sign to cancel in a magnitude
        assert fields["deformation"] < 0.04 / 3


def test_clips_that_share_a_batch_each_get_their_own_flow(front_end):
    rng = np.random.default_rng(0)
    clips = [255 * rng.random((count, 64, 64), np.float32) for count in (40, 2, 133, 90, 250)]
    sizes = []

    def device(frames):
        sizes.append(len(frames))
        time.sleep(0.5)  # the others arrive meanwhile
        return front_end(frames=frames)

    device.provider = "any"
    shared = SharedFlow(device)
    with ThreadPoolExecutor(len(clips)) as pool:
        flows = list(pool.map(lambda frames: shared(frames=frames), clips))
    for clip, flow in zip(clips, flows, strict=True):
        assert np.allclose(flow["rotation"], front_end(frames=clip)["rotation"], atol=1e-5)
    assert len(sizes) < len(clips)
    assert all(size % 128 == 0 for size in sizes)
