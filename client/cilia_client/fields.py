"""Measures the whole fields of an experiment, one recording after another."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from cilia.v1.experiment_pb2 import FieldReport
from cilia.v1.field_pb2 import FieldMaps
from cilia.v1.gateway_pb2 import MeasureFieldResponse, Progress
from cilia_client import arguments
from cilia_client.arguments import Videos
from cilia_core.arrays import Array
from cilia_core.cohort.experiments import SHEET_SUFFIXES, Experiment, read_experiment
from cilia_core.errors import InputError, ServiceError
from cilia_core.video.sources import Roi, Source, VideoOptions, unchanged

_FORMAT_VERSION = 1


class FieldAnalysis(NamedTuple):
    """A FieldReport with its maps. Videos are counted from 0, as in `report.videos`."""

    report: FieldReport
    maps: list[FieldMaps]

    def frequency_map(self, video: int = 0) -> Array:
        """(height, width) of float32, in Hz, and NaN where nothing beats."""
        return self._full_size("frequency", video)

    def activity_map(self, video: int = 0) -> Array:
        """(height, width) of float32: the share of the time for which each pixel beats."""
        return self._full_size("activity", video)

    def _full_size(self, name: str, video: int) -> Array:
        from cilia_reports.field.maps import full_size

        if video not in range(len(self.maps)):
            raise InputError(f"There is no video {video!r}. Give 0 to {len(self.maps) - 1}.")
        maps = self.maps[video]
        return full_size(getattr(maps, name), maps, self.report.videos[video])


def experiment_of(videos: Videos, options: VideoOptions, rois: Sequence[Roi]) -> Experiment:
    """From one sheet, or from videos. The boxes hold for every video."""
    listed = arguments.listed_videos(videos)
    paths = [arguments.path_of("paths", v) for v in listed if isinstance(v, str | os.PathLike)]
    if not (sheets := list(filter(_is_sheet, paths))):
        found = arguments.videos_of(listed, options)
        experiment = Experiment(found.sources, found.ignored)
    elif len(listed) == 1:
        experiment = read_experiment(sheets[0], options)
    else:
        raise InputError(f"{sheets[0]} is a sheet. Give it alone, or give videos without it.")
    if not experiment.sources:
        raise InputError("No video was given. Give videos, folders of them, or a sheet.")
    return replace(experiment, sources=[replace(s, rois=rois) for s in experiment.sources])


def measure_experiment(
    experiment: Experiment,
    measure: Callable[[Sequence[Source]], Iterable[MeasureFieldResponse]],
    on_progress: Callable[[Progress], None],
) -> FieldAnalysis:
    """Each file is a call of its own, so no limit on one upload bounds an experiment."""
    sources, maps = experiment.sources, list[FieldMaps]()
    report = FieldReport(format_version=_FORMAT_VERSION, columns=experiment.headings)
    for _, in_one_file in groupby(sources, lambda source: source.parts or source.name):
        on_progress(Progress(video=len(maps), videos=len(sources), stage="field"))
        with unchanged(asked := list(in_one_file)):
            answers = list(measure(asked))
        if len(answers) != len(asked):
            raise ServiceError("The gateway ended without the field of a video. See its log.")
        for answer in answers:
            report.videos.append(answer.video)
            maps.append(answer.maps)
            devices = sorted({*report.provenance.devices, *answer.provenance.devices})
            report.provenance.CopyFrom(answer.provenance)
            report.provenance.devices[:] = devices
    for video, cells in zip(report.videos, experiment.cells, strict=False):
        video.columns.update(cells)
    return FieldAnalysis(report, maps)


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in SHEET_SUFFIXES and not path.is_dir()
