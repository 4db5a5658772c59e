"""When each of a patient's videos is analysed: small ones in pairs, and copies never."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial

from cilia.v1.gateway_pb2 import Progress
from cilia_core.background import Background
from cilia_core.pool import Pool
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.workload import workload
from cilia_gateway.analysis import VideoAnalysis
from cilia_gateway.digests import Digests
from cilia_imaging.clips import MAX_CLIP_FRAMES
from cilia_imaging.quality import DUPLICATE

_SMALL_PIXELS = 640 * 480 * MAX_CLIP_FRAMES
"""In the frames that are analysed. Two such videos take about the memory of one large one."""

Event = Progress | VideoAnalysis
Stages = Generator[str, None, VideoAnalysis]
"""Yields the name of each stage as it begins, and returns the analysis."""


class Scheduler:
    """Its threads serve all the patients who are being analysed."""

    def __init__(self, cores: int) -> None:
        self._hashing, self._second_videos = Pool(cores), Pool(1)

    def run(
        self,
        sources: Sequence[Source],
        videos: Sequence[Video],
        stages_of: Callable[[Source, Video, Callable[[], None]], Stages],
    ) -> Generator[Event]:
        """Yields the progress of each video in turn, and then its analysis.

        `stages_of` also gets a function that starts the video's hash, to call when a core is free.
        """

        def events(index: int) -> Generator[Event]:
            """Nothing for a copy of an earlier video."""
            if digests.original_of(index) is None:
                stages = stages_of(sources[index], videos[index], partial(digests.begin, index))
                yield from _timed(stages, Progress(video=index, videos=len(videos)))

        def completed(index: int, own: Iterable[Event]) -> Generator[Event]:
            for event in own:
                if isinstance(event, VideoAnalysis):
                    event = replace(event, sha256=digests.of(index))
                    done[index] = replace(event, evidence=event.evidence[:1])
                yield event
            if (original := digests.original_of(index)) is not None:
                yield _duplicate(done[original], sources[index])

        done: dict[int, VideoAnalysis] = {}
        with Background() as background:
            digests = Digests(background, self._hashing)
            for first, *others in _side_by_side(videos):
                for index in first, *others:
                    digests.add(sources[index])
                beside = {at: background.stream(self._second_videos, events(at)) for at in others}
                for index, own in {first: events(first), **beside}.items():
                    yield from completed(index, own)

    def close(self) -> None:
        self._second_videos.close()
        self._hashing.close()


def _side_by_side(videos: Sequence[Video]) -> list[list[int]]:
    """Small videos go in pairs, so that each fills the cores that the other leaves idle."""
    small = [v.width * v.height * min(v.frames, MAX_CLIP_FRAMES) <= _SMALL_PIXELS for v in videos]
    groups: list[list[int]] = []
    for index in range(len(videos)):
        if groups and groups[-1] == [index - 1] and small[index - 1] and small[index]:
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups


def _duplicate(original: VideoAnalysis, source: Source) -> VideoAnalysis:
    return VideoAnalysis(
        source.name,
        original.recording,
        (*original.findings, DUPLICATE),
        regions_chosen=False,
        sha256=original.sha256,
        evidence=original.evidence,
    )


def _timed(stages: Stages, at: Progress) -> Generator[Event]:
    """Reports each stage as it begins, and then the analysis with their durations."""
    timings_s: dict[str, float] = {}
    stage = next(stages)
    while True:
        yield Progress(video=at.video, videos=at.videos, stage=stage)
        started = time.perf_counter()
        try:
            with workload().task():
                following = next(stages)
        except StopIteration as end:
            yield replace(end.value, timings_s=timings_s | {stage: time.perf_counter() - started})
            return
        timings_s[stage], stage = time.perf_counter() - started, following
