"""A labelled cohort as described regions, by way of the serving code."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from cilia.v1.field_pb2 import FieldTileResult
from cilia.v1.report_pb2 import Worker
from cilia_core.cohort.reading import Patient
from cilia_core.cores import available_cores
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.model.calibration import Calibration
from cilia_core.model.runtime import cpu_graph
from cilia_core.video.readers import open_timed_video
from cilia_core.vocabulary import Device, Label, Preset
from cilia_gateway import Pipeline, VideoAnalysis
from cilia_imaging.clips import Clip, ClipResult
from cilia_imaging.field.tiles import Tile
from cilia_imaging.quality import sets_aside
from cilia_motion.analyzer import judge
from cilia_motion.features import Description, describe
from cilia_motion.field.measuring import measure_tile
from cilia_motion.field.spectra import load_spectra_graph
from cilia_segmenter.segmenter import LocalSegmenter

MIN_PATIENTS = 5
"""Of each class. With fewer, an inner fold of a nested split could hold only one class."""


@dataclass(frozen=True)
class DescribedClip(ClipResult):
    """A clip's result before any classifier has seen it, with what a classifier would see."""

    description: Description


@dataclass(frozen=True)
class DescribedPatient:
    id: str
    abnormal: bool
    videos: list[VideoAnalysis]
    """The result of each of their clips is a DescribedClip."""

    @property
    def beating(self) -> list[Description]:
        """The regions that a classifier learns from. Each takes its patient's label."""
        usable = (video for video in self.videos if not sets_aside(video.findings))
        clips = (clip for video in usable for region in video.regions for clip in region.clips)
        return [found for clip in clips if (found := description_of(clip.result)).features]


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
        result = judge(description, None, self._preset, self._calibration.label)
        return DescribedClip(**vars(result), description=description), Worker()

    def analyze_field(self, tile: Tile) -> tuple[FieldTileResult, Worker]:
        return measure_tile(self._spectra, tile), Worker()

    def describe(self) -> tuple[Calibration, Worker]:
        return self._calibration, Worker()


def check_labels(patients: Sequence[Patient]) -> None:
    for patient in patients:
        if patient.problem:
            raise patient.problem
        if patient.label not in (Label.NORMAL, Label.ABNORMAL):
            raise InputError(
                f"Patient {patient.id} has no label. Write normal or abnormal in the sheet's "
                "label column, or sort the patients into folders of those names."
            )
    check_classes([patient.label is Label.ABNORMAL for patient in patients], "The cohort has")


def check_classes(abnormal: Sequence[bool], subject: str) -> None:
    if min(sum(abnormal), len(abnormal) - sum(abnormal)) < MIN_PATIENTS:
        raise InputError(
            f"{subject} {len(abnormal) - sum(abnormal)} normal and {sum(abnormal)} abnormal "
            f"patients. At least {MIN_PATIENTS} of each are needed."
        )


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
        return DescribedPatient(patient.id, patient.label is Label.ABNORMAL, videos)

    with closing(Pipeline(LocalSegmenter(bundle, Device.AUTO), describer)) as pipeline:
        pool = ThreadPoolExecutor(available_cores())
        try:
            yield from pool.map(describe_patient, patients)
        finally:
            pool.shutdown(cancel_futures=True)
