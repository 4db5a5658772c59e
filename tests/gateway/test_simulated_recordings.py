"""Whole analyses of simulated video, whose truth is known. No seed here was trained on."""

import edits
import numpy as np
import pytest

from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate
from cilia_training.simulator.tissue import View


@pytest.mark.parametrize("seed", [1001, 1002, 1003])
@pytest.mark.parametrize(
    ("pattern", "verdict"),
    [(Pattern.NORMAL, "normal"), (Pattern.STIFF, "abnormal"), (Pattern.WAVY, "abnormal")],
)
def test_the_pattern_decides_at_one_frequency(analyze, seed, pattern, verdict):
    report = analyze(simulate(Setup(seed, pattern, cbf_hz=10, frames=160)).frames)
    assert report.verdict == verdict
    assert report.cbf_hz == pytest.approx(10, abs=0.6)


def test_immotile_cilia_are_abnormal_and_have_no_frequency(analyze):
    report = analyze(simulate(Setup(1001, Pattern.IMMOTILE, frames=100)).frames)
    assert (report.verdict, report.pattern) == ("abnormal", "immotile")
    assert report.immotile_fraction > 0.95
    assert not report.videos[0].HasField("cbf_hz")


def test_a_fast_small_beat_is_hyperkinetic(analyze):
    report = analyze(simulate(Setup(1002, Pattern.HYPERKINETIC, cbf_hz=26, frames=120)).frames)
    assert (report.verdict, report.pattern) == ("abnormal", "hyperkinetic")
    assert report.cbf_hz == pytest.approx(26, rel=0.05)


@pytest.mark.parametrize("view", [View.EMPTY, View.BARE, None])
def test_a_field_without_cilia_is_insufficient_and_has_no_frequency(analyze, view):
    grey = edits.with_noise(np.full((100, 200, 300), 120))
    report = analyze(simulate(Setup(1001, view=view, frames=100)).frames if view else grey)
    assert report.verdict == "insufficient"
    assert not report.HasField("cbf_hz")
    assert not report.videos[0].HasField("cbf_hz")


def test_a_view_from_above_gives_only_its_frequency(analyze):
    report = analyze(simulate(Setup(1001, view=View.TOP, frames=120, length_px=20)).frames)
    assert (report.verdict, edits.codes(report)) == ("insufficient", {"top-view"})
    assert report.cbf_hz == pytest.approx(10, abs=0.5)
    (video,) = report.videos
    assert (video.view, video.field.cbf_hz) == ("top", video.cbf_hz)
    assert video.field.active_fraction > 0.4


def test_frames_that_a_file_holds_twice_leave_its_time_true(analyze, healthy):
    report = analyze(healthy.frames.repeat(2, axis=0)[:300], 300)
    assert (report.verdict, edits.codes(report)) == ("normal", {"doubled-frames"})
    assert report.cbf_hz == pytest.approx(healthy.cbf_hz * 150 / 200, rel=0.03)


def test_circling_cilia_are_inconclusive(analyze):
    setup = Setup(1001, Pattern.CIRCULAR, view=View.TOP, frames=120, length_px=20)
    report = analyze(simulate(setup).frames)
    assert (report.verdict, report.videos[0].pattern) == ("inconclusive", "circular")


@pytest.mark.parametrize(
    ("edit", "fps", "code"),
    [
        (lambda frames: frames[:40], 200, "too-short"),
        (lambda frames: frames[::4], 50, "low-frame-rate"),
        (lambda frames: frames[:, :8], 200, "too-small"),
        (lambda frames: edits.frozen(frames[0]), 200, "frozen-frames"),
    ],
)
def test_a_poor_video_is_set_aside_with_its_reason(analyze, healthy, edit, fps, code):
    report = analyze(edit(healthy.frames), fps)
    assert (report.verdict, edits.codes(report)) == ("insufficient", {code})
    assert report.provenance.bundle.id


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (edits.flickering, "flicker"),
        (lambda frames: edits.drifting(frames, 25), "tissue-motion"),
        (lambda frames: edits.shaking(frames, 8, 0.03), "tissue-motion"),
    ],
)
def test_a_nuisance_is_reported_and_changes_nothing(analyze, healthy, edit, code):
    clean, report = analyze(healthy.frames), analyze(edit(healthy.frames))
    assert (report.verdict, edits.codes(report)) == ("normal", {code})
    assert report.cbf_hz == pytest.approx(clean.cbf_hz, rel=0.02)
    assert report.measures.stroke_amplitude == pytest.approx(
        clean.measures.stroke_amplitude, rel=0.2
    )


@pytest.mark.parametrize(
    ("artefact", "verdict", "code"),
    [({"flicker": 0.05}, "normal", "flicker"), ({"defocus_px": 4}, "insufficient", "poor-focus")],
)
def test_an_artefact_of_the_microscope_is_found(analyze, artefact, verdict, code):
    report = analyze(simulate(Setup(frames=100, **artefact)).frames)
    assert report.verdict == verdict
    assert code in edits.codes(report)


def test_slow_residual_motion_is_abnormal(analyze):
    report = analyze(simulate(Setup(1002, Pattern.SLOW, Pattern.SLOW.usual_hz)).frames)
    assert (report.verdict, report.cbf_hz) == ("abnormal", pytest.approx(3, abs=0.3))


def test_other_videos_count_beside_one_that_is_set_aside(client, healthy, healthy_cine, tmp_path):
    write_cine(tmp_path / "short.cine", healthy.frames[:10], 200)
    report = client.analyze([tmp_path / "short.cine", healthy_cine])
    assert report.verdict == "normal"
    assert [video.set_aside for video in report.videos] == [True, False]


def test_bit_depth_does_not_matter(analyze, healthy):
    narrow, wide = analyze(healthy.frames), analyze(np.uint16(healthy.frames) * 16)
    assert wide.cbf_hz == pytest.approx(narrow.cbf_hz, abs=0.01)
    assert wide.measures.stroke_amplitude == pytest.approx(
        narrow.measures.stroke_amplitude, rel=0.01
    )


def test_of_a_long_fast_recording_the_analysed_part_is_named(analyze):
    frames = simulate(Setup(1001, fps=500, frames=1200, width=128, height=128)).frames
    video = analyze(frames, 500).videos[0]
    assert (video.frames, video.first_frame, video.last_frame) == (1200, 0, 998)
    assert video.cbf_hz == pytest.approx(10, abs=0.5)


def test_lengths_are_in_micrometres_only_with_a_pixel_size(analyze, healthy):
    assert not analyze(healthy.frames).measures.HasField("wavelength_um")
    # The simulated cilia are 32 px long, and their wave 1.2 to 3.3 times that.
    assert 7 < analyze(healthy.frames, pixel_size_um=6 / 32).measures.wavelength_um < 20


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"flicker": 0.1}, "flicker"),
        ({"defocus_px": 7}, "poor-focus"),
        ({"exposure": 2.2}, "saturation"),
    ],
)
def test_a_simulated_fault_is_named_and_never_makes_health_abnormal(analyze, fault, code):
    report = analyze(simulate(Setup(seed=1, frames=100, **fault)).frames)
    assert code in edits.codes(report)
    assert report.verdict != "abnormal"
