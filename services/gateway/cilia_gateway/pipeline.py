"""A patient's videos to a Report: each video is analysed on its own, and then they vote."""

import math
from collections.abc import Callable, Generator, Sequence, Sized
from contextlib import closing
from dataclasses import replace

from cilia.v1.gateway_pb2 import (
    AnalyzeOptions,
    AnalyzeResponse,
    ConcludeRequest,
    MeasureFieldResponse,
    Progress,
)
from cilia.v1.report_pb2 import Conditions, Provenance, Report, Worker
from cilia_core import __version__
from cilia_core.cohort.identity import open_patient
from cilia_core.cores import available_cores
from cilia_core.errors import InputError, ServiceError
from cilia_core.limits import MAX_REGIONS, MAX_VIDEOS
from cilia_core.model.calibration import QualityLimits
from cilia_core.pool import Pool
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.vocabulary import Sample
from cilia_core.workload import workload
from cilia_gateway.analysis import VideoAnalysis
from cilia_gateway.field import measure_source
from cilia_gateway.report import build_report
from cilia_gateway.revision import revised_report
from cilia_gateway.schedule import Scheduler, Stages
from cilia_gateway.stages import Crew, analyse_video
from cilia_gateway.top_view import may_be_from_above, with_field
from cilia_gateway.workers import MotionAnalyzer, Segmenter
from cilia_imaging.rois import check_rois


class Pipeline:
    def __init__(
        self, segmenter: Segmenter, motion: MotionAnalyzer, *, in_flight: int | None = None
    ) -> None:
        """`in_flight` is for a remote `motion`: how many regions it gets at a time."""
        cores = available_cores()
        self._pool = Pool(max(1, cores - 1))  # the caller takes the last core
        self._scheduler = Scheduler(cores)
        # Three regions on two threads would leave a core idle during the third.
        self._asking = Pool(in_flight or min(2 * cores, MAX_REGIONS) - 1)
        on_motion = self._asking.map if in_flight else self._asking.map_on_idle_cores
        self._crew = Crew(segmenter, motion, self._pool.map_on_idle_cores, on_motion)

    def analyze(
        self, sources: Sequence[Source], options: AnalyzeOptions
    ) -> Generator[AnalyzeResponse]:
        """Yields progress, any evidence and then the Report. Closing the generator stops work."""
        _check_request(sources, options.conditions)
        calibration, worker = self._crew.motion.describe()
        analyses: list[VideoAnalysis] = []
        events = self.analyze_videos(sources, calibration.quality, evidence=options.evidence)
        with closing(events):
            for event in events:
                if isinstance(event, Progress):
                    yield AnalyzeResponse(progress=event)
                    continue
                for picture in event.evidence:
                    response = AnalyzeResponse(evidence=picture)
                    response.evidence.video = len(analyses)
                    yield response
                analyses.append(replace(event, evidence=()))
        provenance = _provenance([worker, *(w for analysis in analyses for w in analysis.workers)])
        yield AnalyzeResponse(report=build_report(analyses, options, provenance, calibration))

    def analyze_videos(
        self, sources: Sequence[Source], limits: QualityLimits, *, evidence: bool = False
    ) -> Generator[Progress | VideoAnalysis]:
        """Yields the progress of each video in turn, and then its analysis."""
        videos = open_patient(sources)  # a bad file fails before any work is done
        for source, video in zip(sources, videos, strict=True):
            check_rois(source, video)

        def stages(source: Source, video: Video, meanwhile: Callable[[], None]) -> Stages:
            crew = replace(self._crew, meanwhile=meanwhile)
            analysis = yield from analyse_video(source, video, crew, limits, evidence=evidence)
            if may_be_from_above(analysis):
                yield "field"
                analysis = with_field(analysis, source, video, crew, limits)
            return analysis

        yield from self._scheduler.run(sources, videos, stages)

    def measure_fields(self, sources: Sequence[Source]) -> Generator[MeasureFieldResponse]:
        """The whole field of each video in turn."""
        for source in sources:
            with workload().task():
                video, found = measure_source(source, self._crew.motion, self._pool.map)
            provenance = _provenance(found.workers)
            yield MeasureFieldResponse(video=video, maps=found.maps, provenance=provenance)

    def conclude(self, request: ConcludeRequest) -> Report:
        """The vote on results from earlier analyses, with a reader's changes."""
        _check_request(request.report.videos, request.report.conditions)
        calibration, worker = self._crew.motion.describe()
        if request.report.provenance.bundle.id != worker.bundle.id:
            raise InputError("These results come from other models. Analyse the videos again.")
        return revised_report(request, calibration.vote)

    def describe(self) -> Provenance:
        """The bundle and device now in use."""
        return _provenance([self._crew.motion.describe()[1]])

    def close(self) -> None:
        self._scheduler.close()
        self._asking.close()
        self._pool.close()


def _check_request(videos: Sized, conditions: Conditions) -> None:
    if not 0 < len(videos) <= MAX_VIDEOS:
        raise InputError(f"Give 1 to {MAX_VIDEOS} videos of one patient, not {len(videos)}.")
    ranged = conditions.HasField("normal_min_hz") or conditions.HasField("normal_max_hz")
    if ranged and not 0 < conditions.normal_min_hz < conditions.normal_max_hz < math.inf:
        raise InputError("The normal range must be two positive frequencies, the lower first.")
    if not 0 <= conditions.temperature_c <= 45:
        raise InputError("The temperature must be from 0 to 45. Give it in degrees Celsius.")
    if conditions.sample not in ("", *Sample):
        raise InputError(f"The sample must be {' or '.join(Sample)}.")


def _provenance(workers: Sequence[Worker]) -> Provenance:
    if len(bundles := sorted({worker.bundle.id for worker in workers})) > 1:
        raise ServiceError(
            f"The workers serve different bundles ({', '.join(bundles)}). "
            "Start them all with the same --models."
        )
    devices = sorted({worker.device for worker in workers})
    return Provenance(version=__version__, bundle=workers[0].bundle, devices=devices)
