import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cilia_core.arrays import bin_pixels, blur_each
from cilia_core.video import Video
from cilia_imaging import frames as module
from cilia_imaging.frames import load_frames


@given(
    positions=st.lists(st.integers(0, 59), min_size=1, max_size=70).map(sorted),
    overlap=st.integers(0, 1),
    seeks=st.booleans(),
    in_memory=st.booleans(),
)
def test_runs_hold_the_chosen_frames_however_they_are_read(positions, overlap, seeks, in_memory):
    stack = np.arange(200, dtype=np.uint8)[:, None, None] * np.ones((2, 3), np.uint8)
    video = Video(3, 2, 200, 200, None, range(200), lambda at: iter(stack[at]), seeks=seeks)
    numbers, runs = range(10, 190, 3), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_KEEP_BYTES", stack.nbytes * in_memory)
        frames = load_frames(video, numbers, lambda frame: frame, stack[0], map).take(positions)
    frames.in_runs(runs.__setitem__, map, overlap=overlap)

    expected = stack[numbers][positions]
    assert np.array_equal(list(frames), expected)
    assert all(np.array_equal(run, expected[at : at + len(run)]) for at, run in runs.items())
    first, *later = (runs[at] for at in sorted(runs))
    assert np.array_equal(np.concatenate([first, *(run[overlap:] for run in later)]), expected)


@given(
    st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40)),
    st.integers(1, 18),
    st.sampled_from([bool, np.uint8, np.uint16, np.float32]),
)
def test_binning_is_the_mean_of_each_square(shape, factor, dtype):
    stack = np.random.default_rng(0).integers(2 if dtype is bool else 256, size=shape).astype(dtype)
    down, across = (min(factor, side) for side in shape[1:])
    squares = np.lib.stride_tricks.sliding_window_view(stack[:, ::-1], (down, across), (1, 2))
    expected = squares[:, ::down, ::across].mean(axis=(3, 4))
    np.testing.assert_allclose(bin_pixels(stack[:, ::-1], factor), expected, rtol=1e-5)


@given(st.tuples(st.integers(1, 3), st.integers(1, 30), st.integers(1, 30)), st.floats(0.3, 3))
def test_blurring_a_stack_mixes_no_image_with_the_next(shape, sigma_px):
    stack = np.random.default_rng(0).random(shape, np.float32)
    expected = [cv2.GaussianBlur(image, (0, 0), sigma_px) for image in stack]
    np.testing.assert_allclose(blur_each(stack, sigma_px), expected, atol=1e-4)
