"""Recordings that are worse than they should be. No seed here was trained on."""

from dataclasses import replace

import edits
import flaws
import numpy as np
import pytest

from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.compression import Compression, compress
from cilia_training.simulator.recording import Setup, simulate

SMALL = Setup(1003, frames=120, width=160, height=160, length_px=28)
FLAWS = {
    "noise": {"noise": 0.8},
    "faint": {"faintness": 4},
    "soft": {"defocus_px": 1},
    "bands": {"flicker": 0.06, "rolling_shutter": True},
    "drift": {"drift_px_s": 14},
    "h264": {"compression": Compression("libx264", 20)},
}


def analyze_setup(client, setup, **options):
    return client.analyze(simulate(setup).frames, setup.fps, **options)


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize(("angle_deg", "verdict"), [(12, "abnormal"), (75, "normal")])
def test_a_mild_flaw_leaves_the_verdict(client, flaw, angle_deg, verdict):
    report = analyze_setup(client, replace(SMALL, angle_deg=angle_deg, **FLAWS[flaw]))
    assert (report.verdict, report.cbf_hz) == (verdict, pytest.approx(10, abs=0.7))


@pytest.mark.parametrize("flaw", FLAWS)
def test_no_flaw_gives_still_cilia_a_frequency(client, flaw):
    report = analyze_setup(client, replace(SMALL, pattern=Pattern.IMMOTILE, **FLAWS[flaw]))
    assert report.verdict in ("abnormal", "insufficient")
    assert not report.videos[0].HasField("cbf_hz")


def test_the_angle_is_within_its_interval_which_noise_widens(client):
    reports = [analyze_setup(client, replace(SMALL, angle_deg=60, noise=n)) for n in (0, 1.2)]
    clean, noisy = (report.measures.intervals["beat_angle_deg"] for report in reports)
    assert clean.low < 60 < clean.high
    assert noisy.low < 60 < noisy.high
    assert noisy.high / noisy.low > clean.high / clean.low
    # A tip of 6 µm travels its arc twice in each beat.
    arc_um = 6 * np.radians(reports[0].measures.beat_angle_deg)
    assert reports[0].measures.tip_speed_um_s == pytest.approx(2 * arc_um * reports[0].cbf_hz)


@pytest.mark.parametrize("seed", [1001, 1002, 1003])
def test_half_of_a_healthy_sweep_is_not_normal(client, seed):
    report = analyze_setup(client, replace(SMALL, seed=seed, pattern=Pattern.STIFF, angle_deg=28))
    assert report.verdict in ("abnormal", "inconclusive")


def test_a_video_that_is_set_aside_shows_no_number_of_its_stroke(client):
    report = analyze_setup(client, replace(SMALL, defocus_px=2.6))
    (video,) = report.videos
    assert (report.verdict, edits.codes(report)) == ("insufficient", {"poor-focus"})
    for result in report, video, *video.regions:
        assert not result.HasField("immotile_fraction")
        assert {field.name for field, _ in result.measures.ListFields()} <= {"cbf_spread_hz"}


def test_a_starved_codec_is_named_and_gives_no_frequency(client):
    frames = compress(simulate(replace(SMALL, angle_deg=5)).frames, Compression("mpeg4", 20))
    report = client.analyze(frames, 200)
    assert (report.verdict, report.HasField("cbf_hz")) == ("insufficient", False)
    assert "without compression" in report.videos[0].findings[-1].message


def test_a_soft_first_second_costs_nothing_and_can_be_chosen(client):
    frames = simulate(replace(SMALL, frames=300)).frames
    frames[:200] = edits.with_noise(edits.blurred(frames[:200], 2.6), sd=0.5)
    best, chosen = client.analyze(frames, 200), client.analyze(frames, 200, duration_s=0.9)
    assert (best.verdict, best.videos[0].first_frame) == ("normal", 200)
    assert (chosen.verdict, chosen.videos[0].last_frame) == ("insufficient", 179)


def test_immotile_cilia_stay_immotile_under_any_plausible_pixel_size(client):
    frames = simulate(replace(SMALL, pattern=Pattern.IMMOTILE)).frames
    for length_um in 5, 7.5:
        report = client.analyze(frames, 200, pixel_size_um=length_um / 28)
        assert (report.verdict, report.pattern) == ("abnormal", "immotile")


@pytest.mark.parametrize(
    ("clip", "rungs"),
    [
        ("small-edge.cine", ["dark-start", "noise", "ripple", "frozen-drift", "frozen-mjpeg"]),
        ("dyskinetic-b.mov", ["soft-start", "noise", "faint", "frozen-drift", "frozen-ripple"]),
    ],
)
def test_some_rungs_of_the_ladder(data, clip, rungs):
    ladder = flaws.load_ladder(data)
    counts = ladder.climb(data / "videos" / "ladder.csv", [clip], only=rungs)
    assert sum(counts[group] for group in ladder.RUNGS) == len(rungs)
    faults = "wrong", "unsure", "invented frequency", "wrong frequency", "no frequency"
    assert not [fault for fault in faults if counts[fault]]


def test_immotile_edges_that_a_codec_has_frozen_are_not_outvoted(client):
    coded = replace(SMALL, compression=Compression("libx264", 20))
    setups = [coded, *(replace(coded, seed=seed, pattern=Pattern.IMMOTILE) for seed in (1, 2))]
    report = client.analyze([simulate(setup).frames for setup in setups], 200)
    assert not report.videos[0].set_aside
    assert report.verdict == "inconclusive"


def test_doubled_frames_of_a_wide_beat_are_no_jolts(client):
    frames = simulate(replace(SMALL, width=128, height=128, angle_deg=80)).frames
    report = client.analyze(frames.repeat(2, axis=0), 200)
    assert (report.verdict, edits.codes(report)) == ("normal", {"doubled-frames"})
