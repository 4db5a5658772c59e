"""A labelled cohort as described regions, by way of the serving code."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from cilia.v1.field_pb2 import FieldTileResult
from cilia.v1.report_pb2 import Worker
from cilia_core.cohort.reading import Patient
from cilia_core.cores import available_cores
from cilia_core.model.bundle import Bundle
from cilia_core.model.calibration import Calibration, LabelRule
from cilia_core.model.runtime import cpu_graph
from cilia_core.video.readers import open_timed_video
from cilia_core.vocabulary import Device, Label, Preset
from cilia_gateway import Pipeline, VideoAnalysis
from cilia_imaging.clips import Clip, ClipResult
from cilia_imaging.field.tiles import Tile
from cilia_imaging.quality import sets_aside
from cilia_motion.analyzer import judge
from cilia_motion.features import Description, Features, describe
from cilia_motion.field.measuring import measure_tile
from cilia_motion.field.spectra import load_spectra_graph
from cilia_segmenter.segmenter import LocalSegmenter


@dataclass(frozen=True)
class DescribedClip(ClipResult):
    """A clip's result before any classifier has seen it, with what a classifier would see."""

    description: Description

    @classmethod
    def of(cls, description: Description, preset: Preset, rule: LabelRule) -> Self:
        return cls(**vars(judge(description, None, preset, rule)), description=description)


@dataclass(frozen=True)
class DescribedPatient:
    id: str
    label: Label
    videos: list[VideoAnalysis]
    """The result of each of their clips is a DescribedClip."""
    marks: Mapping[tuple[int, int], Label] = field(default_factory=dict)
    """A reader's labels, by the index of the video and of the region."""

    @property
    def abnormal(self) -> bool:
        return self.label is Label.ABNORMAL

    @cached_property
    def lessons(self) -> list[tuple[Features, bool]]:
        """Each beating region, and whether it is abnormal: by its own label, or the patient's."""
        return [
            (features, label is Label.ABNORMAL)
            for number, video in enumerate(self.videos)
            if not sets_aside(video.findings)
            for index, region in enumerate(video.regions)
            if (label := self.marks.get((number, index), self.label)) is not Label.UNCERTAIN
            for clip in region.clips
            if (features := description_of(clip.result).features)
        ]


def description_of(result: ClipResult) -> Description:
    assert isinstance(result, DescribedClip)
    return result.description


class _Describer:
    """Takes the motion service's place in the pipeline, and keeps the features of each clip."""

    def __init__(self, front_end: bytes, preset: Preset, calibration: Calibration) -> None:
        self._flow = cpu_graph(front_end, threads=1)
        self._spectra = load_spectra_graph(Device.CPU)
        self._preset, self._calibration = preset, calibration

    def analyze(self, clip: Clip) -> tuple[ClipResult, Worker]:
        description = describe(clip, self._flow, self._preset)
        return DescribedClip.of(description, self._preset, self._calibration.label), Worker()

    def analyze_field(self, tile: Tile) -> tuple[FieldTileResult, Worker]:
        return measure_tile(self._spectra, tile), Worker()

    def describe(self) -> tuple[Calibration, Worker]:
        return self._calibration, Worker()


def describe_cohort(
    patients: Sequence[Patient], bundle: Bundle, front_end: bytes, preset: Preset
) -> Iterator[DescribedPatient]:
    for patient in patients:  # a bad file fails before any work is done
        for source in patient.sources:
            open_timed_video(source)
    describer = _Describer(front_end, preset, bundle.calibration)

    def describe_patient(patient: Patient) -> DescribedPatient:
        events = pipeline.analyze_videos(patient.sources, bundle.calibration.quality)
        videos = [event for event in events if isinstance(event, VideoAnalysis)]
        return DescribedPatient(patient.id, patient.label or Label.UNCERTAIN, videos)

    with closing(Pipeline(LocalSegmenter(bundle, Device.AUTO), describer)) as pipeline:
        pool = ThreadPoolExecutor(available_cores())
        try:
            yield from pool.map(describe_patient, patients)
        finally:
            pool.shutdown(cancel_futures=True)
