"""The stretch of a recording that is analysed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Self

import cv2
import numpy as np

from cilia_core.arrays import Array, bin_pixels, resize
from cilia_core.errors import InputError
from cilia_core.pool import Spread
from cilia_core.rpc.calls import checkpoint
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.vocabulary import FpsSource
from cilia_imaging.clips import MAX_CLIP_FRAMES
from cilia_imaging.frames import Frames, load_frames, take_frames
from cilia_imaging.soundness import (
    best_start,
    fill_gaps,
    find_repeats,
    picture_traits,
    sound_positions,
)

MAX_DURATION_S = 2.0
"""Four beats at 2 Hz, the slowest that is measured."""
MAX_FPS = 340
"""Faster recordings are thinned, which leaves at least four frames for a beat at 40 Hz."""
_THUMBNAIL_PX = 140
_PROBES_A_STRETCH, _MAX_PROBES = 4, 40
_PROBE_GAP_S = 0.02
"""Between the two frames of a probe: long enough to show a moving stage."""
_MAX_DECODED_S = 10
"""A movie is decoded from its start, so its best stretch is sought only this far."""
MAX_CONVERSION = 8
"""A conversion of the rate may have made this many frames of each."""


@dataclass(frozen=True)
class Footage:
    frames: Frames
    fps: float
    key: Array
    """The first of the frames, with which all others are aligned."""
    thumbnails: Array
    """(frames, height, width): each frame binned by `thumbnail_factor`."""
    thumbnail_factor: int
    read: int
    """How many frames were read to find these."""
    repeats: int
    """How many of those only repeated the one before."""
    spoilt: int
    """How many others were passed over, as dark, blurred or jolted."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.key.shape[0], self.key.shape[1]

    def first(self, count: int) -> Self:
        frames, thumbnails = self.frames.take(range(count)), self.thumbnails[:count]
        return replace(self, frames=frames, thumbnails=thumbnails)


def chosen_frames(source: Source, video: Video) -> range:
    """The evenly spaced frames that the user's start and duration leave."""
    assert video.fps is not None
    fps, start_s, duration_s = video.fps, source.start_s or 0, source.duration_s or math.inf
    first = max(video.regular.start, round(start_s * fps))
    stop = round(min(video.regular.stop, (start_s + duration_s) * fps))
    if first >= stop:
        raise InputError(
            f"{source.name}: it has evenly spaced frames only from {video.regular.start / fps:.3g} "
            f"to {video.regular.stop / fps:.3g} s. Choose --start and --duration within that."
        )
    return range(first, stop)


def read_footage(source: Source, video: Video, spread: Spread = map) -> Footage:
    """The best stretch of up to MAX_DURATION_S, or that which begins where the user says."""
    assert video.fps is not None
    fps, within = video.fps, chosen_frames(source, video)
    step = math.ceil(fps / MAX_FPS)
    count = step * min(MAX_CLIP_FRAMES, math.ceil(MAX_DURATION_S * fps / step))
    factor = max(1, round(math.sqrt(video.width * video.height) / _THUMBNAIL_PX))
    factor += factor % 2 if factor > 4 else 0  # `_shrunk` is three times as fast with an even one
    if source.start_s is None:
        within = _from_best_start(video, within, count, fps, factor)
    # A user states the rate of capture, to which a conversion may have added frames. Those show
    # only while every frame is read, so thinning waits until they are gone.
    stated = video.fps_source is FpsSource.USER
    stride = 1 if stated else step
    frames, thumbnails, traits, repeats = _scan(video, within[:count:stride], factor, spread)
    fresh = 1 - repeats.mean()
    if stated and 1 / MAX_CONVERSION <= fresh < 0.8 and len(within) > count:
        del frames, thumbnails
        longer = within[: round(count / fresh)]
        frames, thumbnails, traits, repeats = _scan(video, longer, factor, spread)

    sound = sound_positions(traits, repeats)
    used = (sound[::step] if stated else sound)[:MAX_CLIP_FRAMES]
    # Any other rate counts the repeats too, as does one whose repeats stand in for lost frames.
    if not stated or fill_gaps(traits, repeats):
        fps *= 1 - float(repeats[sound[0] + 1 : sound[-1] + 1].sum()) / max(1, np.ptp(sound))
    return Footage(
        frames.take(used),
        float(fps / step),
        frames[used[0]].copy(),
        take_frames(thumbnails, used),
        factor,
        read=len(repeats),
        repeats=int(repeats.sum()),
        spoilt=max(0, int((~repeats).sum()) - len(set(sound))),
    )


def _from_best_start(video: Video, within: range, count: int, fps: float, factor: int) -> range:
    """The rest of a long recording, from where `count` frames are sharpest and steadiest."""
    searched = within if video.seeks else within[: round(_MAX_DECODED_S * fps)]
    gap = max(1, round(_PROBE_GAP_S * fps))
    spacing = gap * math.ceil(max(count / _PROBES_A_STRETCH, len(searched) / _MAX_PROBES) / gap)
    if len(searched) < count + spacing:
        return within
    starts = searched[:-gap:spacing]
    if video.seeks:
        probed = chain.from_iterable(video.read(range(at, at + gap + 1, gap)) for at in starts)
    else:
        decoded = video.read(range(starts[0], starts[-1] + gap + 1, gap))
        probed = chain(f for index, f in enumerate(decoded) if index * gap % spacing <= gap)
    traits = []
    for pair in zip(probed, probed, strict=True):
        checkpoint()
        traits.append(picture_traits(_shrunk(np.stack(pair), factor))[0])
    start = spacing * best_start(np.array(traits), 1 + count // spacing)
    return within[min(start, len(within) - count) :]


def _scan(
    video: Video, span: range, factor: int, spread: Spread
) -> tuple[Frames, Array, Array, Array]:
    """Reads frames, with their thumbnails, their `picture_traits`, and which of them repeat."""
    first = next(video.read(span[:1]))
    condition = _conditioning(first, video.read(span[:: math.ceil(len(span) / 3)]))
    frames = load_frames(video, span, condition, condition(first), spread)
    thumbnails = np.empty((len(frames), *bin_pixels(first, factor).shape), np.float32)
    changes, traits = np.empty(len(frames) - 1), np.empty((len(frames), 4))

    def look(start: int, run: Array) -> None:
        stop = start + len(run)
        thumbnails[start:stop] = binned = _shrunk(run, factor)
        if len(run) > 1:
            changes[start : stop - 1] = [cv2.norm(*pair, cv2.NORM_L1) for pair in pairwise(run)]
            traits[start + 1 : stop] = picture_traits(binned)

    frames.in_runs(look, spread, overlap=1)
    traits[0] = picture_traits(thumbnails[[0, 0]])[0]
    return frames, thumbnails, traits, find_repeats(changes / first.size, np.diff(traits[:, 0]))


def _shrunk(frames: Array, factor: int) -> Array:
    """`bin_pixels` to within a rounding, which lets OpenCV halve the frames in their own type."""
    count, height, width = frames.shape
    if factor < 4 or factor % 2 or min(height, width) < factor:
        return bin_pixels(frames, factor)
    tall = frames[:, : height // 2 * 2, : width // 2 * 2].reshape(-1, width // 2 * 2)
    halved = resize(tall, count * (height // 2), width // 2)
    return bin_pixels(halved.reshape(count, height // 2, -1), factor // 2)


def _conditioning(first: Array, samples: Iterator[Array]) -> Callable[[Array], Array]:
    """Deep frames lose their outliers, such as a camera's clock in the first four pixels.

    The range of grey is the widest among the samples, since any one of them may be dark.
    """
    if first.dtype == np.uint8:
        return lambda frame: frame
    levels = np.array([np.percentile(frame[::2, ::2], (0.2, 99.8)) for frame in samples])
    low, high = float(levels.min()), float(levels.max())
    floor, ceiling = 2 * low - high, 2 * high - low
    if first.dtype == np.uint16:
        return lambda frame: frame.clip(max(0, int(floor)), min(int(ceiling), 0xFFFF))
    gain = 200 / (high - low or 1)  # floats may have any range and sign
    return lambda frame: (frame.clip(floor, ceiling) - floor) * gain
