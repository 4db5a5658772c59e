"""Which stretch of a recording is analysed."""

import edits
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cilia_core.errors import InputError
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.vocabulary import FpsSource
from cilia_imaging.camera import blockiness, held_share, noise_variance
from cilia_imaging.footage import read_footage
from cilia_imaging.lamp import measure_lamp
from cilia_training.simulator.compression import Compression, compress
from cilia_training.simulator.tissue import texture

PICTURE = 120 + 20 * texture((64, 64), 1.5, np.random.default_rng(0))


def filmed(count, seed=0):
    return edits.with_noise(edits.frozen(PICTURE, count), seed=seed)


def footage_of(frames, *, stated=True, seeks=True, **options):
    source = FpsSource.USER if stated else FpsSource.CONTAINER
    whole = range(len(frames))
    video = Video(64, 64, len(frames), 100, source, whole, lambda at: iter(frames[at]), seeks=seeks)
    return read_footage(Source("video", (), **options), video)


@pytest.mark.parametrize("seeks", [True, False])
def test_the_sharp_stretch_of_a_long_recording_is_found(seeks):
    frames = filmed(900)
    for soft in np.s_[:420], np.s_[750:]:
        frames[soft] = edits.with_noise(edits.blurred(frames[soft], 2))
    numbers = footage_of(frames, seeks=seeks).frames.numbers
    assert (len(numbers), numbers[0] >= 420, numbers[-1] < 750) == (200, True, True)


def test_an_even_recording_is_analysed_from_its_start():
    assert list(footage_of(filmed(900)).frames.numbers) == list(range(200))


def test_a_start_and_a_duration_are_obeyed():
    assert list(footage_of(filmed(900), start_s=3, duration_s=1).frames.numbers) == list(
        range(300, 400)
    )
    with pytest.raises(InputError, match="only from 0 to 9 s"):
        footage_of(filmed(900), start_s=9.5)


@given(st.integers(0, 119), st.sampled_from(["dark", "soft", "flash"]))
def test_no_single_bad_frame_is_used_or_shortens_the_stretch(position, fault):
    frames = filmed(120)
    bad = {"dark": frames[:1] // 40, "soft": edits.blurred(frames[:1], 3), "flash": 250}[fault]
    frames[position] = bad
    numbers = footage_of(frames).frames.numbers
    assert position not in numbers
    assert len(numbers) >= 119


@pytest.mark.parametrize(("stated", "fps"), [(True, 100), (False, 100 * 2 / 3)])
def test_repeated_frames_cost_nothing(stated, fps):
    footage = footage_of(filmed(400)[np.arange(600) * 2 // 3], stated=stated)
    assert footage.fps == pytest.approx(fps, rel=0.01)
    assert len(footage.frames) / footage.fps == pytest.approx(2, rel=0.02)


def test_noise_is_measured_beside_a_beat():
    frames = 3 * np.random.default_rng(0).standard_normal((40, 1000))
    frames[:, :200] += 30 * np.sin(np.arange(40) / 2)[:, None]
    assert noise_variance(frames) == pytest.approx(9, rel=0.15)


@pytest.mark.parametrize("rolling", [False, True])
def test_the_lamps_ripple_is_measured_and_undone(rolling):
    phases = 0.3 * np.arange(100)[:, None, None] + rolling * np.linspace(0, 1, 64)[:, None]
    frames = np.float32(PICTURE * (1 + 0.1 * np.cos(2 * np.pi * phases)))
    lamp = measure_lamp(frames, 100)
    assert (lamp.banding if rolling else lamp.flicker) == pytest.approx(0.1 / 2**0.5, rel=0.15)
    assert (lamp.flicker if rolling else lamp.banding) < 0.005
    steadied = np.stack([lamp.steadied(frame, index) for index, frame in enumerate(frames)])
    assert steadied.std(axis=0).mean() < 0.15 * frames.std(axis=0).mean()


def test_a_codec_leaves_marks_that_a_camera_does_not():
    frames = filmed(20)
    coded = compress(frames, Compression("mpeg4", 31))
    enlarged = frames[0].repeat(2, 0).repeat(2, 1)
    assert held_share(frames).max() == 0
    assert held_share(coded).mean() > 0.7
    assert max(blockiness(frames[0]), blockiness(enlarged)) < 0.2 < 0.6 < blockiness(coded[-1])


@pytest.mark.parametrize("gain", [0, 0.1, 2.2])
@pytest.mark.parametrize(("spoilt", "count"), [(110, 200), (300, 700)])
def test_a_long_bad_start_is_passed_over(gain, spoilt, count):
    frames = filmed(count)
    frames[:spoilt] = edits.with_noise(gain * np.float32(frames[:spoilt]), sd=1)
    numbers = footage_of(frames).frames.numbers
    assert (numbers[0] >= spoilt, len(numbers)) == (True, min(200, count - spoilt))


def test_repeats_that_stand_in_for_lost_frames_leave_the_time_true():
    frames = edits.with_noise(edits.drifting(edits.frozen(np.float32(PICTURE), 160), 30), sd=0.3)
    frames[3::4] = frames[2::4]
    assert footage_of(frames).fps == pytest.approx(75, rel=0.01)
    converted = np.delete(frames, np.s_[3::4], 0)
    assert footage_of(converted[np.arange(160) * 3 // 4]).fps == 100
