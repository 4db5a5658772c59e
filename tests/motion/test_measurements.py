import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from cilia_core.arrays import blur
from cilia_core.model.bundle import Bundle
from cilia_core.model.runtime import load_graph
from cilia_core.vocabulary import Device, Preset
from cilia_imaging.clips import Clip
from cilia_imaging.tracking import pose, sample
from cilia_motion.autoregression import ar_coefficients
from cilia_motion.features import describe
from cilia_motion.flow import Flow
from cilia_motion.histograms import paper_histograms
from cilia_motion.pruning import prune, pruning_threshold
from cilia_motion.rhythm import find_rhythm
from cilia_motion.stroke import measure_stroke
from cilia_training.simulator.tissue import texture

RNG = np.random.default_rng(0)
EVERYWHERE = np.ones((64, 64), bool)
TIMES_S = np.arange(400)[:, None] / 200
X = np.arange(64) * np.ones((64, 1))


def traces(cbf_hz, harmonics):
    rng = np.random.default_rng(0)
    waves = (
        size * np.sin(2 * np.pi * (order * cbf_hz * TIMES_S + rng.random(50)))
        for order, size in enumerate(harmonics, 1)
    )
    return np.float32(sum(waves) + 0.3 * rng.standard_normal((400, 50)))


def flow(u, v=0.0, rotation=0.0):
    u, v, rotation = (np.float32(f + np.zeros((200, 64, 64))) for f in (u, v, rotation))
    return Flow(u, v, rotation, np.abs(rotation), fps=200)


def swing(phase=0.0):
    """10 Hz at 200 fps."""
    return np.cos(2 * np.pi * (np.arange(200)[:, None, None] / 20 + phase))


@given(st.floats(2, 40))
def test_frequency_is_right_from_2_to_40_hz(cbf_hz):
    rhythm = find_rhythm(traces(cbf_hz, [1, 0.4]), 200)
    assert rhythm.cbf_hz == pytest.approx(cbf_hz, abs=0.05)
    assert np.median(rhythm.pixel_hz) == pytest.approx(cbf_hz, abs=0.1)
    assert rhythm.regularity > 0.7


@pytest.mark.parametrize("harmonics", [[0.7, 1, 0.3], [0.7, 0.5, 1]])
def test_a_stronger_harmonic_is_not_taken_for_the_beat(harmonics):
    assert find_rhythm(traces(6.3, harmonics), 200).cbf_hz == pytest.approx(6.3, abs=0.05)


def test_noise_and_drift_have_no_frequency():
    noise = RNG.standard_normal((400, 300), np.float32)
    assert find_rhythm(noise, 200).cbf_hz is None
    assert find_rhythm(noise.cumsum(axis=0), 200).cbf_hz is None


def test_amplitude_is_the_excursion_in_cilium_lengths():
    # x = 4 sin(ωt) px sweeps 8 px, and a cilium is 20 px long.
    stroke = measure_stroke(flow(4 * 2 * np.pi / 20 * swing()), EVERYWHERE, 10)
    assert stroke.amplitude == pytest.approx(0.4, rel=0.02)
    assert (stroke.coordination, stroke.wavelength) == (pytest.approx(1, abs=1e-3), None)


def test_a_metachronal_wave_has_its_wavelength():
    stroke = measure_stroke(flow(swing(X / 40)), EVERYWHERE, 10)
    assert stroke.wavelength == pytest.approx(2, rel=0.02)
    assert stroke.circularity < 0.05


def test_random_phases_are_uncoordinated():
    stroke = measure_stroke(flow(swing(RNG.random((64, 64)))), EVERYWHERE, 10)
    assert stroke.coordination < 0.1
    assert stroke.wavelength is None


def test_a_circle_is_circular():
    assert measure_stroke(flow(swing(), swing(0.25)), EVERYWHERE, 10).circularity > 0.95


def test_histograms_place_a_known_rotation():
    histograms = paper_histograms(flow(0, rotation=0.1 * swing()), EVERYWHERE, 200, 20)
    assert histograms["rotation_frequency"][10] == 1
    # A Gaussian of 2.5 frames passes exp(-(2π · 2.5 / 20)² / 2) = 0.73 of this frequency.
    centres = np.linspace(-0.297, 0.297, 100)
    sd = np.sqrt(histograms["rotation_magnitude"] @ centres**2)
    assert sd == pytest.approx(0.1 * 0.73 / np.sqrt(2), rel=0.05)


def test_pruning_takes_the_mode_of_a_gamma_and_the_mean_of_a_gaussian():
    assert pruning_threshold(stats.gamma(3, scale=2).rvs(20_000, 0)) == pytest.approx(4, abs=0.2)
    assert pruning_threshold(stats.norm(10, 3).rvs(20_000, 0).clip(0)) == pytest.approx(10, abs=0.1)


def test_pruning_keeps_only_the_largest_component():
    variation = np.ones((64, 64))
    variation[:, :28] = variation[:8, 56:] = 10
    np.testing.assert_array_equal(prune(variation, EVERYWHERE), X < 28)


def test_the_coefficients_of_an_ar_process_are_recovered():
    states = signal.lfilter([1], [1, -1.6, 0.8], RNG.standard_normal(20_000))
    basis = np.full((225, 1), 1 / 15)
    np.testing.assert_allclose(
        ar_coefficients(states[:, None] @ basis.T, basis, 2), [1.6, -0.8], atol=0.02
    )


def swaying(reach_px, noise_sd):
    """A texture that sweeps to and fro at 10 Hz, by twice `reach_px`."""
    rng = np.random.default_rng(0)
    picture = 10 * texture((64, 64), 1.2, rng)
    frames = [
        sample(picture, pose(reach_px * np.sin(np.pi * t / 10)), (64, 64)) for t in range(130)
    ]
    noise = np.stack([blur(rng.normal(0, 1.5 * noise_sd, (64, 64)), 0.5) for _ in frames])
    return Clip(np.float32(frames) + noise, np.pad(np.ones((40, 40), bool), 12), 200)


@pytest.mark.parametrize("noise_sd", [0.2, 4])
def test_noise_does_not_enlarge_a_small_stroke(noise_sd):
    graph = load_graph(Bundle.load(), "flow", Device.CPU)
    found = describe(swaying(1, noise_sd), graph, Preset.DEFAULT)
    assert found.stroke.amplitude == pytest.approx(2 / 20, rel=0.2)


@pytest.mark.parametrize("cbf_hz", [1.2, 1.5])
def test_a_beat_below_the_range_is_not_reported_at_its_harmonic(cbf_hz):
    assert find_rhythm(traces(cbf_hz, [1, 0.6]), 200).cbf_hz == pytest.approx(cbf_hz, abs=0.1)
