from datetime import datetime, timedelta

import numpy as np
import pytest

from cilia_core.video.numbering import numbered_series, unbroken_run
from cilia_core.video.sources import Part
from cilia_core.video.timing import container_run, regular_run, timing

FRAMES = 480


def stalled(true_s, interval_s, _):
    """The computer stops for 40 frames, and then takes frames four times as fast."""
    stamps = true_s.copy()
    stamps[100:] = np.maximum(
        true_s[100:], true_s[140] + np.arange(len(true_s) - 100) * interval_s / 4
    )
    return stamps


def in_bursts(size):
    def stamp(true_s, interval_s, _):
        index = np.arange(len(true_s))
        last = np.minimum(index // size * size + size - 1, len(true_s) - 1)
        return true_s[last] + index % size * interval_s / 10

    return stamp


CLOCKS = {
    "exact": lambda true_s, *_: true_s,
    "whole milliseconds": lambda true_s, *_: true_s.round(3),
    "Windows' tick": lambda true_s, *_: np.ceil(true_s * 64) / 64,
    "jitter": lambda true_s, step, rng: true_s + rng.uniform(-0.4, 0.4, len(true_s)) * step,
    "on arrival": lambda true_s, _, rng: np.maximum.accumulate(
        true_s + rng.exponential(0.0015, len(true_s))
    ).round(3),
    "a stall": stalled,
    "bursts of 2": in_bursts(2),
    "bursts of 16": in_bursts(16),
}


def stamps(clock, true_s, fps, seed):
    return CLOCKS[clock](true_s + 0.0203 + seed / 777, 1 / fps, np.random.default_rng(seed))


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("fps", [120, 200, 333, 500])
def test_late_stamps_give_the_cameras_rate_and_no_gap(clock, fps):
    for seed in range(10):
        found = timing(FRAMES, stamps(clock, np.arange(FRAMES) / fps, fps, seed))
        assert found == (pytest.approx(fps, rel=0.003), "frame times", range(FRAMES))


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(("at", "lost"), [(320, 10), (160, 3), (320, 400)])
def test_lost_frames_end_the_run_however_late_the_stamps(clock, at, lost):
    true_s = (np.arange(FRAMES) + lost * (np.arange(FRAMES) >= at)) / 200
    longer = range(at) if at > FRAMES / 2 else range(at, FRAMES)
    for seed in range(10):
        fps, _, run = timing(FRAMES, stamps(clock, true_s, 200, seed))
        assert fps == pytest.approx(200, rel=0.005)
        assert len(set(run) & set(longer)) > 0.85 * len(longer)
        assert len(set(run) - set(longer)) <= 4


@pytest.mark.parametrize("clock", ["exact", "whole milliseconds", "jitter", "on arrival"])
@pytest.mark.parametrize("other_fps", [100, 133, 185, 220, 300, 500])
@pytest.mark.parametrize("order", [1, -1])
def test_a_rate_that_changes_is_never_averaged(clock, other_fps, order):
    true_s = np.cumsum(np.repeat([1 / 200, 1 / other_fps], [300, 180])[::order])
    times_s = stamps(clock, true_s, 200, 0)
    fps, _, run = timing(FRAMES, times_s)
    assert (fps, len(run)) == (pytest.approx(200, rel=0.005), pytest.approx(300, abs=40))
    if clock == "exact":
        run, fps = regular_run(times_s)
        assert (fps, len(run)) == (pytest.approx(200, rel=0.005), pytest.approx(300, abs=2))


@pytest.mark.parametrize("times_s", [np.zeros(FRAMES), np.arange(FRAMES) // 200 * 1.0])
def test_stamps_that_tell_no_rate_are_passed_over(times_s):
    assert timing(FRAMES, times_s) == (None, None, range(FRAMES))


def test_a_movie_may_be_stamped_on_arrival_but_its_dropped_frames_are_no_bursts():
    index = np.arange(FRAMES)
    late_s = stamps("on arrival", index / 200, 200, 0)
    assert container_run(late_s) == (range(FRAMES), pytest.approx(200, rel=0.003))
    run, fps = container_run((index + index // 8 * 8) / 200)
    assert (len(run), fps) == (8, pytest.approx(200))


def test_a_camera_that_pauses_is_not_taken_for_a_slower_one():
    index = np.arange(FRAMES)
    fps, _, run = timing(FRAMES, index / 200 + index // 120 * 2)
    assert (fps, len(run)) == (pytest.approx(200), 120)


def clock(index):
    return datetime(2024, 1, 5, 10, 59, 58, 600000) + timedelta(milliseconds=5 * index)


NAMES = {
    "clock": lambda i: f"{clock(i):%Y-%m-%d.%H_%M_%S_%f}.tif",
    "compact clock": lambda i: f"cam2_{clock(i):%Y%m%d_%H%M%S_%f}"[:-3] + ".png",
    "one number": lambda i: f"{clock(i):%Y%m%d%H%M%S%f}.png",
    "unix time": lambda i: f"{1704449758.6 + i / 200:.6f}.png",
    "counter and stamp": lambda i: f"f_{i:04}_{123456789000 + i * 5000000 + i % 3}.tif",
    "stamp and counter": lambda i: f"{1704449758600000000 + i * 5000000}-{i}.tif",
    "counter and clock": lambda i: f"Basler_{clock(i):%H-%M-%S}_{i:04}.bmp",
    "six digits": lambda i: f"img_{i:06}_000.tif",
}


@pytest.mark.parametrize("name", NAMES)
def test_frames_named_by_a_clock_are_one_video_in_order(name):
    files = [Part(NAMES[name](index), None) for index in range(FRAMES)]
    assert numbered_series(files[::-1]) == [files]
    names = [file.name for file in files]
    assert unbroken_run(names) == range(FRAMES)
    assert unbroken_run(names[:300] + names[305:]) == range(300)


@pytest.mark.parametrize(
    "name",
    [
        lambda video, i: f"edge{video}_{i:04}.tif",
        lambda video, i: f"edge{video}_{100 * video + i:04}.tif",
        lambda video, i: f"t{i:03}_c{video}.tif",
        lambda video, i: f"{123456 + video}_{i:03}.tif",
        lambda video, i: f"{clock(9000 * video):%Y-%m-%d_%H-%M-%S}_{i:04}.tif",
        lambda video, i: f"{clock(9000 * video + i):%H_%M_%S_%f}.tif",
    ],
)
def test_the_frames_of_two_recordings_stay_apart(name):
    videos = [[Part(name(video, index), None) for index in range(100)] for video in range(2)]
    assert numbered_series(videos[0] + videos[1]) == videos
