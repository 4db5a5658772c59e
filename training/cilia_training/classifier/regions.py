"""A labelled cohort as described regions, by way of the serving code."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from cilia_core.cohort.reading import Patient
from cilia_core.cores import available_cores
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.model.runtime import cpu_graph
from cilia_core.video.readers import open_timed_video
from cilia_core.vocabulary import Device, Label, Preset
from cilia_gateway.preparation import Preparation
from cilia_motion.features import Description, describe
from cilia_segmenter.segmenter import LocalSegmenter

MIN_PATIENTS = 5
"""Of each class. With fewer, an inner fold of a nested split could hold only one class."""


@dataclass(frozen=True)
class DescribedVideo:
    prepared: Preparation
    regions: list[Description]


@dataclass(frozen=True)
class Case:
    patient: str
    abnormal: bool
    videos: list[DescribedVideo]

    @property
    def beating(self) -> list[Description]:
        """The regions that a classifier learns from. Each takes its patient's label."""
        usable = (video for video in self.videos if not video.prepared.set_aside)
        return [region for video in usable for region in video.regions if region.features]


def check_labels(patients: Sequence[Patient]) -> None:
    for patient in patients:
        if patient.problem:
            raise patient.problem
        if patient.label is None:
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
) -> Iterator[Case]:
    videos = [[open_timed_video(source) for source in patient.sources] for patient in patients]
    segmenter, flow = LocalSegmenter(bundle, Device.AUTO), cpu_graph(front_end, threads=1)

    def describe_video(prepared: Preparation) -> DescribedVideo:
        for _ in prepared.run(segmenter):
            pass
        regions = [describe(cut.clip, flow, preset) for cut in prepared.cuts]
        prepared.footage.release()
        # Only the outline of each clip is needed from here on, and a cohort's pixels are many.
        prepared.cuts = [
            replace(cut, clip=replace(cut.clip, frames=cut.clip.frames[:0].copy()))
            for cut in prepared.cuts
        ]
        return DescribedVideo(prepared, regions)

    def describe_patient(index: int) -> Case:
        patient, described = patients[index], map(describe_video, map(Preparation, videos[index]))
        return Case(patient.id, patient.label is Label.ABNORMAL, list(described))

    pool = ThreadPoolExecutor(available_cores())
    try:
        yield from pool.map(describe_patient, range(len(patients)))
    finally:
        pool.shutdown(cancel_futures=True)
