"""From the times of frames to the longest run at one steady rate, and that rate."""

import heapq
import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.vocabulary import FpsSource

_PUNCTUAL = 0.5
"""A stamp that is late by less than this share of an interval cannot hide a lost frame."""
_MAX_DELIVERY_S = 0.25
"""If most frames seem later than this, the camera paused; it did not deliver them in bursts."""
_BURST_FRAMES = 32
_MAX_SEARCHES, _MAX_REJOINS = 2000, 24
"""They bound the work on stamps that are nowhere steady."""


class Timing(NamedTuple):
    fps: float | None
    fps_source: FpsSource | None
    regular: range


def timing(
    frames: int,
    times_s: Array | None,
    interval_s: float = 0,
    interval_source: FpsSource = FpsSource.REQUESTED,
) -> Timing:
    """From stamps that a computer may have made on arrival, or else from a header's interval."""
    stated_fps = 1 / interval_s if 1e-8 < interval_s < math.inf else None
    stated = Timing(stated_fps, interval_source if stated_fps else None, range(frames))
    if times_s is None or len(times_s) != frames:
        return stated
    intervals = np.diff(times_s)
    if not np.isfinite(times_s).all() or -intervals.min(initial=0) > np.ptp(times_s) / 4:
        raise InputError("its frame times are not finite and increasing. Export it again.")
    if len(np.unique(times_s)) < max(min(frames, 6), frames / 64):
        return stated  # constant stamps, or a clock that is too coarse to tell a rate
    run, fps = arrival_run(times_s)
    if fps is None:
        return stated
    agrees = stated_fps and math.isclose(fps, stated_fps, rel_tol=0.002)
    return Timing(stated_fps if agrees else fps, FpsSource.FRAME_TIMES, run)


def regular_run(times: Array) -> tuple[range, float | None]:
    """The longest run at one rate by a camera's own clock, and that rate if the times give one.

    Cameras round their stamps, so the rate is the mean over the run and not one interval's.
    """
    intervals = np.diff(times)
    forward = np.sort(intervals[intervals > 0])
    if 2 * len(forward) <= len(intervals):
        return range(len(times)), None
    if _rounded_to_milliseconds(times):
        return range(len(times)), float(1 / np.polyfit(np.arange(len(times)), times, 1)[0])
    usual = forward[(len(forward) - 1) // 2]
    breaks = np.flatnonzero(~_are_usual(intervals, usual)) + 1
    pieces = [range(*ends) for ends in pairwise([0, *breaks.tolist(), len(times)])]
    run = _longest(times, pieces, _is_even)
    return run, float((len(run) - 1) / (times[run[-1]] - times[run[0]])) if len(run) > 1 else None


def container_run(times: Array) -> tuple[range, float | None]:
    """For a movie, whose times are a camera's, or those of a program that captured its frames."""
    regular, fps = regular_run(times)
    if len(regular) == len(times):
        return regular, fps
    steps = np.diff(times) / (np.median(np.diff(times)) or 1)
    only_drops = steps.min() > 0.5 and np.abs(steps - steps.round()).max() < 0.1
    return (regular, fps) if only_drops else arrival_run(times)


def arrival_run(times: Array) -> tuple[range, float | None]:
    """As `regular_run`, for stamps that may be late: with jitter, ties, stalls or bursts.

    A lost frame shifts all later stamps, and a late one does not. So the frames are steady if
    their stamps keep returning to one straight line, which no stamp lies below.
    """
    if len(times) < 2:
        return range(len(times)), None
    if _shows_lateness(times):
        run = _longest(times, [range(len(times))], _is_steady)
    else:
        run, _ = regular_run(times)
    own = times[run.start : run.stop]
    if len(run) < 2 or own[-1] <= own[0]:
        return run, None
    used = np.arange(len(run))
    if _shows_lateness(own):
        late, _ = _lateness(own)
        used = np.flatnonzero(late <= _PUNCTUAL)
    # The median over pairs half the run apart, which a few stray stamps cannot move.
    first, last = used[: len(used) // 2], used[len(used) - len(used) // 2 :]
    interval = np.median((own[last] - own[first]) / (last - first)) if len(first) else 0
    return run, float(1 / interval) if interval > 0 else None


def _longest(times: Array, pieces: list[range], steady: Callable[[Array], bool]) -> range:
    """Splits the longest piece until it is steady, and then takes back what the splits cut off."""
    waiting = [(-len(piece), piece.start, piece.stop) for piece in pieces]
    heapq.heapify(waiting)
    for _ in range(_MAX_SEARCHES):
        _, start, stop = heapq.heappop(waiting)
        if stop - start < 3 or steady(times[start:stop]):
            break
        cut = start + _sharpest_bend(times[start:stop])
        heapq.heappush(waiting, (start - cut, start, cut))
        heapq.heappush(waiting, (cut - stop, cut, stop))
    else:
        return range(start, start + 2)
    start -= _rejoined(times[:stop], start, steady)
    stop += _rejoined(times[start:], stop - start, steady, forwards=True)
    return range(start, stop)


def _rejoined(
    times: Array, cut: int, steady: Callable[[Array], bool], *, forwards: bool = False
) -> int:
    """How many frames beyond a cut continue the run. It may have been made at a mere stall."""
    rest = range(cut, len(times)) if forwards else range(cut)
    for _ in range(_MAX_REJOINS):
        if not rest or steady(times[: rest.stop] if forwards else times[rest.start :]):
            return len(rest)
        if len(rest) < 3:
            break
        bend = _sharpest_bend(times[rest.start : rest.stop])
        rest = rest[:bend] if forwards else rest[bend:]
    return 0


def _sharpest_bend(times: Array) -> int:
    """The first frame after the point that lies farthest from a steady clock."""
    astray, window = _astray(times), min(_BURST_FRAMES, len(times) // 4)
    if window > 4 and np.median(np.diff(times)) < np.diff(times).mean() / 2:
        # Bursts would hide the bend. Averaged out, they leave it near the longest interval.
        means = np.convolve(times - times[0], np.full(window, 1 / window), "valid")
        near = max(0, int(np.abs(_astray(means)).argmax()) - window // 2)
        return near + 1 + int(np.diff(times[near : near + 2 * window]).argmax())
    farthest = int(np.abs(astray).argmax())
    return min(max(1, farthest + int(astray[farthest] < 0)), len(times) - 1)


def _astray(times: Array) -> Array:
    return np.asarray(times - np.linspace(times[0], times[-1], len(times)))


def _are_usual(intervals: Array, usual: float) -> Array:
    return (intervals > 0.45 * usual) & (intervals < 1.6 * usual)


def _is_even(times: Array) -> bool:
    """Whether no frame is missing, and the rate never changes by more than about 1%."""
    intervals = np.diff(times)
    usual = float(np.median(intervals))
    straight = np.abs(_astray(times)).max() <= usual * (0.75 + 0.0025 * len(times))
    return bool(straight and _are_usual(intervals, usual).all())


def _shows_lateness(times: Array) -> bool:
    """Lost frames only lengthen intervals. After a late frame, others follow too soon."""
    intervals = np.sort(np.diff(times))
    usual = intervals[(len(intervals) - 1) // 2]
    return bool(intervals[0] < 0.75 * usual or intervals.mean() > 1.5 * usual)


def _lateness(times: Array) -> tuple[Array, float]:
    """How many intervals each stamp lies above the closest line under them all, and that interval.

    The line touches one stamp in each half, and is found by turning it about each in turn.
    """
    index, middle = np.arange(len(times)), len(times) // 2
    left, interval = 0, 0.0
    for _ in range(50):
        right = middle + int(((times[middle:] - times[left]) / (index[middle:] - left)).argmin())
        slopes = (times[right] - times[:middle]) / (right - index[:middle])
        before, left, interval = left, int(slopes.argmax()), float(slopes.max())
        if left == before:
            break
    if interval <= 0:
        return np.full(len(times), np.inf), interval
    return (times - times[left]) / interval - (index - left), interval


def _is_steady(times: Array) -> bool:
    if not _shows_lateness(times):
        return _is_even(times) or _rounded_to_milliseconds(times)
    late, interval = _lateness(times)
    if interval <= 0 or np.median(late) > max(16, _MAX_DELIVERY_S / interval):
        return False
    # The noisier the stamps, the more of them may be late in a row by chance.
    noise = np.percentile(np.abs(np.diff(times, 2)), 80) / interval
    patience = min(40, 60 * noise)
    is_late = late > _PUNCTUAL + 2e-5 * len(times)  # a computer's clock also drifts
    spells = np.flatnonzero(np.diff(is_late, prepend=False, append=False)).reshape(-1, 2)
    peaks = [float(late[start:stop].max()) for start, stop in spells]
    inner = (spells[:, 0] > 0) & (spells[:, 1] < len(times))
    usual_peak = max(np.compress(inner, peaks), default=0) + 1
    for (start, stop), peak, is_inner in zip(spells, peaks, inner, strict=True):
        # At either end a stall looks like a gap or another rate, unless the rest has such stalls
        # too, or the first few frames are catching up.
        catches_up = start == 0 and stop <= min(1.5 * peak + 1, len(times) / 10)
        known = is_inner or catches_up or ((noise > 0.05 or inner.sum() > 2) and peak <= usual_peak)
        if not known or stop - start > patience + 4 * peak:
            return False
    return True


def _rounded_to_milliseconds(times: Array) -> bool:
    """Near 1000 fps such stamps step by one or two, and a step of two is no gap."""
    ticks = 1000 * (times - times[0])
    steady = np.linspace(0, ticks[-1], len(ticks))
    whole = np.abs(ticks - ticks.round()).max() < 1e-3
    return bool(whole and 0 < steady[1] < 2 and np.abs(ticks - steady).max() <= 1)
