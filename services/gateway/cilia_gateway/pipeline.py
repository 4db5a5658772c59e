"""A patient's videos to a Report: read, segment, stabilise, classify, vote."""

import math
import time
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from cilia.v1.gateway_pb2 import AnalyzeOptions, AnalyzeResponse, Progress
from cilia.v1.report_pb2 import Conditions, Provenance, Report, Worker
from cilia_core import __version__
from cilia_core.cohort.identity import open_patient
from cilia_core.cores import available_cores
from cilia_core.errors import InputError, ServiceError
from cilia_core.pool import Pool
from cilia_core.video.sources import Source
from cilia_core.vocabulary import Sample
from cilia_gateway.evidence import evidence
from cilia_gateway.preparation import Preparation
from cilia_gateway.summary import video_result
from cilia_gateway.verdict import conclude
from cilia_gateway.workers import MotionAnalyzer, Segmenter
from cilia_imaging.clips import ClipResult
from cilia_imaging.quality import DUPLICATE
from cilia_imaging.rois import check_rois
from cilia_imaging.stills import Still

REPORT_FORMAT_VERSION = 1
MAX_VIDEOS = 200


class Pipeline:
    def __init__(
        self, segmenter: Segmenter, motion: MotionAnalyzer, *, in_flight: int | None = None
    ) -> None:
        """`in_flight` is for a remote `motion`: how many regions it gets at a time."""
        self._segmenter, self._motion = segmenter, motion
        self._pool = Pool(max(1, available_cores() - 1))  # the caller takes the last core
        self._asking = Pool(in_flight) if in_flight else self._pool

    def analyze(
        self, sources: Sequence[Source], options: AnalyzeOptions
    ) -> Generator[AnalyzeResponse]:
        """Yields progress and then the Report. Closing the generator stops the work."""
        _check_request(sources, options.conditions)
        videos = open_patient(sources)  # a bad file fails at once
        for source, video in zip(sources, videos, strict=True):
            check_rois(source, video)

        report = Report(
            format_version=REPORT_FORMAT_VERSION,
            patient=options.patient,
            conditions=options.conditions,
        )
        workers: list[Worker] = []
        for index, (source, video) in enumerate(zip(sources, videos, strict=True)):
            digest = self._pool.begin(source.sha256)
            prepared = Preparation(video, source.rois, self._pool.map)
            results: list[ClipResult] = []
            for stage in _timed(self._stages(prepared, results, workers), report):
                yield AnalyzeResponse(
                    progress=Progress(video=index, videos=len(videos), stage=stage)
                )
            sha256 = digest()
            if any(earlier.sha256 == sha256 for earlier in report.videos):
                prepared.faults.append(DUPLICATE)
            report.videos.append(video_result(source.name, prepared, results))
            report.videos[-1].sha256 = sha256
            if options.evidence:
                yield from (AnalyzeResponse(evidence=e) for e in evidence(index, prepared, results))

        report.provenance.CopyFrom(_provenance(workers) if workers else self.describe())
        conclude(report)
        yield AnalyzeResponse(report=report)

    def _stages(
        self, prepared: Preparation, results: list[ClipResult], workers: list[Worker]
    ) -> Iterator[str]:
        """Yields the name of each stage as it begins, and adds to the two lists."""
        yield from prepared.run(self._segmenter)
        yield "classify"
        answers = self._asking.map(self._motion.analyze, [cut.clip for cut in prepared.cuts])
        results += [result for result, _ in answers]
        workers += filter(None, [prepared.segmenter, *(worker for _, worker in answers)])

    def describe(self) -> Provenance:
        """The bundle and device now in use, as the segmenter answers for one blank pixel."""
        blank = np.zeros((1, 1), np.uint8)
        return _provenance([self._segmenter.segment(Still(blank, blank))[1]])

    def close(self) -> None:
        self._pool.close()
        self._asking.close()


def _check_request(sources: Sequence[Source], conditions: Conditions) -> None:
    if not 0 < len(sources) <= MAX_VIDEOS:
        raise InputError(f"Give 1 to {MAX_VIDEOS} videos of one patient, not {len(sources)}.")
    ranged = conditions.HasField("normal_min_hz") or conditions.HasField("normal_max_hz")
    if ranged and not 0 < conditions.normal_min_hz < conditions.normal_max_hz < math.inf:
        raise InputError("The normal range must be two positive frequencies, the lower first.")
    if not 0 <= conditions.temperature_c <= 45:
        raise InputError("The temperature must be from 0 to 45. Give it in degrees Celsius.")
    if conditions.sample not in ("", *Sample):
        raise InputError(f"The sample must be {' or '.join(Sample)}.")


def _timed(stages: Iterator[str], report: Report) -> Iterator[str]:
    """A stage lasts from when its name is taken until the next is given."""
    stage: str | None = next(stages)
    while stage:
        yield stage
        started = time.perf_counter()
        finished, stage = stage, next(stages, None)
        report.timings_s[finished] += time.perf_counter() - started


def _provenance(workers: Sequence[Worker]) -> Provenance:
    if len(bundles := sorted({worker.bundle.id for worker in workers})) > 1:
        raise ServiceError(
            f"The workers serve different bundles ({', '.join(bundles)}). "
            "Start them all with the same --models."
        )
    devices = sorted({worker.device for worker in workers})
    return Provenance(version=__version__, bundle=workers[0].bundle, devices=devices)
