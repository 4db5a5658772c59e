"""A recording of any length as overlapping windows of binned frames, a few in memory at a time."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.cores import available_cores
from cilia_core.errors import InputError
from cilia_core.pool import Spread
from cilia_core.rpc.calls import checkpoint
from cilia_core.video import Video
from cilia_core.vocabulary import FpsSource
from cilia_imaging.field.overlays import clock_pixels, sample_numbers
from cilia_imaging.field.tiles import BLOCK, MIN_FPS, MIN_FRAMES
from cilia_imaging.footage import MAX_CONVERSION
from cilia_imaging.soundness import MAX_REPEATS, find_repeats

WINDOW_S = 1.5
"""Three beats at 2 Hz. Windows overlap by half, so a change shows within 0.75 s."""
_SINGLE_WINDOW_S = 2.1
"""A recording up to this long is one window, since two would share most of their frames."""
_MIN_DURATION_S = 0.3
_LEAST_AVERAGED_FPS = 100
"""Faster frames are averaged in groups. This rate still shows the fastest beat, of 42 Hz."""
_SMALL_FRAME_PX = 160 * 160
"""Frames up to this size are binned by 2, and all others by 4."""
DARKEST = 0.2
"""A frame with less than this share of the usual light holds no picture."""
_RUN_FRAMES = 128


class Unmeasurable(InputError):
    """Frames that can show no field. The message does not name their video."""


@dataclass(frozen=True)
class Window:
    frames: Array
    """(frames, height, width), float32, binned."""
    fps: float
    start_s: float
    """From the start of the recording."""
    clock: Array
    """(height, width): the bins under a burned-in clock."""

    @property
    def centre_s(self) -> float:
        return self.start_s + len(self.frames) / self.fps / 2


def bin_px(video: Video) -> int:
    """The side of a bin, in pixels of the video."""
    return 2 if video.width * video.height <= _SMALL_FRAME_PX else 4


def check_measurable(video: Video, numbers: range) -> None:
    """Refuse frames that are too small, too few or too far apart to show a beat."""
    assert video.fps is not None
    if video.fps < MIN_FPS:
        raise Unmeasurable(
            f"at {video.fps:.3g} fps it cannot show a beat. Record at 30 fps or more, "
            "or give the camera's true rate with --fps."
        )
    if min(video.width, video.height) < (least_px := BLOCK * bin_px(video)):
        raise Unmeasurable(
            f"its frames are {video.width}×{video.height} pixels, and a field needs {least_px} "
            "or more on a side. Give a larger part of the recording."
        )
    needed = max(MIN_FRAMES, math.ceil(_MIN_DURATION_S * video.fps))
    if len(numbers) < needed:
        raise Unmeasurable(
            f"{len(numbers)} frames are too few to show a beat, which takes {needed} at this "
            "rate. Record, or choose, a second or more."
        )


def read_windows(video: Video, numbers: range, spread: Spread = map) -> Iterator[Window]:
    """The frames `numbers` of a video, which `check_measurable` has passed."""
    assert video.fps is not None
    group = max(1, int(video.fps / _LEAST_AVERAGED_FPS))
    fps, start_s = video.fps / group, numbers[0] / video.fps
    samples: dict[int, Array | None] = dict.fromkeys(sample_numbers(numbers, video.fps))
    runs = _binned_runs(video, numbers, samples, spread)
    # A user states the rate of capture, and a conversion may since have repeated its frames.
    if video.fps_source is FpsSource.USER:
        runs = filter(None, _fresh(runs))
    frames = chain.from_iterable(map(_bridged, runs))
    clock = None
    for first, stack in _overlapping(_averaged(frames, group), fps):
        if clock is None:
            clock = _clock_bins(samples, bin_px(video))
        yield Window(stack, fps, start_s + first / fps, clock)
        del stack


def _bin(frame: Array, side_px: int) -> Array:
    """A Gaussian pyramid aliases less than plain means do, so its frames can be shifted."""
    binned = cv2.pyrDown(frame.astype(np.float32, copy=False))
    return cv2.pyrDown(binned) if side_px == 4 else binned


def _binned_runs(
    video: Video, numbers: range, samples: dict[int, Array | None], spread: Spread
) -> Iterator[list[Array]]:
    """Also fills in `samples` with the whole frames of those numbers."""
    side_px = bin_px(video)

    def binned(part: range) -> Iterator[Array]:
        for number, frame in zip(part, video.read(part), strict=True):
            checkpoint()
            if number in samples:
                samples[number] = frame
            yield _bin(frame, side_px)

    if not video.seeks:
        frames = binned(numbers)
        yield from iter(lambda: list(islice(frames, _RUN_FRAMES)), [])
        return
    share = math.ceil(_RUN_FRAMES / available_cores())
    for start in range(0, len(numbers), _RUN_FRAMES):
        run = numbers[start : start + _RUN_FRAMES]
        parts = [run[at : at + share] for at in range(0, len(run), share)]
        yield list(chain(*spread(lambda part: list(binned(part)), parts)))


def _bridged(run: list[Array]) -> list[Array]:
    """Some cameras begin with a dark frame, or deliver one for a lost one. Its neighbour serves."""
    light = np.array([cv2.mean(frame)[0] for frame in run])
    lit = np.flatnonzero(light >= DARKEST * np.median(light))
    if light.min() < 0 or len(lit) == len(run):
        return run
    return [run[lit[np.abs(lit - at).argmin()]] for at in range(len(run))]


def _fresh(runs: Iterator[list[Array]]) -> Iterator[list[Array]]:
    """Of each run, the frames that do more than repeat the one before."""
    before: list[Array] = []
    in_a_row = 0
    for run in runs:
        both = before + run
        changes = np.array([cv2.norm(*pair, cv2.NORM_L1) for pair in pairwise(both)]) / run[0].size
        repeats = find_repeats(changes, np.diff([cv2.mean(frame)[0] for frame in both]))
        # A codec holds a still field for longer than any conversion, and its time must count.
        repeats &= (~repeats).mean() * MAX_CONVERSION >= 1
        fresh = []
        for frame, repeat in zip(run, repeats[len(before) :], strict=True):
            in_a_row = in_a_row + 1 if repeat else 0
            if not 0 < in_a_row <= MAX_REPEATS:
                fresh.append(frame)
        yield fresh
        before = run[-16:]


def _averaged(frames: Iterator[Array], group: int) -> Iterator[Array]:
    if group == 1:
        return frames
    return (sum(rest, first) / group for first, *rest in zip(*[frames] * group, strict=False))


def _overlapping(frames: Iterator[Array], fps: float) -> Iterator[tuple[int, Array]]:
    """The position of each window's first frame, and its frames. The last ends with the video."""
    length = max(MIN_FRAMES, round(WINDOW_S * fps))
    opening = list(islice(frames, round(_SINGLE_WINDOW_S * fps) + 1))
    if len(opening) < MIN_FRAMES:
        raise Unmeasurable(
            "nearly all of its frames repeat the one before. Give the original file."
        )
    if len(opening) <= _SINGLE_WINDOW_S * fps:
        yield 0, np.stack(opening)
        return
    latest: deque[Array] = deque(maxlen=length)
    # Frames leave the opening as they are taken, so that they can be freed.
    frames = chain((opening.pop(0) for _ in range(len(opening))), frames)
    first, hop = 0, length // 2
    for first, frame in enumerate(frames, 1 - length):
        latest.append(frame)
        if first >= 0 and first % hop == 0:
            yield first, np.stack(latest)
    if first % hop > hop // 4:
        yield first, np.stack(latest)


def _clock_bins(samples: Mapping[int, Array | None], side_px: int) -> Array:
    drawn = clock_pixels([frame for frame in samples.values() if frame is not None])
    return drawn[::side_px, ::side_px]
