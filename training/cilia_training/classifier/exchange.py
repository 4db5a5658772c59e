"""A lab's export: the labels and measurements of its regions, and nothing that names anyone.

Each value is listed here by name, so that nothing new in an analysis can leave a lab unnoticed. The
file is JSON, which the lab can read before it is sent. It holds enough to give a verdict again.
"""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cilia.v1.field_pb2 import Field
from cilia.v1.image_pb2 import Box
from cilia.v1.motion_pb2 import ClipTraits
from cilia.v1.report_pb2 import Finding
from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.model.calibration import LabelRule
from cilia_core.vocabulary import Label, Preset, Prevents, View
from cilia_gateway import MeasuredClip, MeasuredRegion, Recording, VideoAnalysis
from cilia_imaging.clips import CLIP_SIZE_PX
from cilia_imaging.spectra import FREQUENCIES_HZ
from cilia_imaging.stills import CiliumLength
from cilia_motion.features import FEATURES_VERSION, HISTOGRAM_BINS, Description, Features
from cilia_motion.rhythm import Rhythm
from cilia_motion.stroke import Stroke
from cilia_training.classifier.regions import DescribedClip, DescribedPatient, description_of

SUFFIX = ".json"
_FORMAT, _FORMAT_VERSION = "cilia-regions", 1
_OF_A_FIELD = "cbf_hz", "circling_fraction"
Json = dict[str, Any]


def is_export(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX and not path.is_dir()


def export_bytes(cohort: Sequence[DescribedPatient], preset: Preset) -> bytes:
    """Patients are sorted by their numbers, since the order of a sheet may follow their names."""
    content = {
        "format": _FORMAT,
        "format_version": _FORMAT_VERSION,
        "features": FEATURES_VERSION,
        "preset": preset,
        "patients": sorted(map(_patient, cohort), key=json.dumps),
    }
    return json.dumps(content, separators=(",", ":")).encode()


def read_export(path: Path, preset: Preset) -> list[DescribedPatient]:
    try:
        content = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
        if content["format"] != _FORMAT or not content["patients"]:
            raise ValueError
        made = content["format_version"], content["features"], content["preset"]
        if made != (_FORMAT_VERSION, FEATURES_VERSION, preset):
            raise InputError(
                f"{path}: it holds the features of another version or preset. Have it exported "
                "again with this version of cilia-analyzer and this preset."
            )
        reader = _Reader(preset, Bundle.load().calibration.label)
        return [reader.patient(f"{path} {n}", own) for n, own in enumerate(content["patients"], 1)]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{path}: it is damaged, or not an export. Give a file that cilia-train export wrote."
        ) from None


def _patient(patient: DescribedPatient) -> Json:
    videos = [
        {
            "view": video.view,
            "findings": [[finding.code, finding.prevents] for finding in video.findings],
            "length": video.length and [float(video.length.px), float(video.length.log_sd)],
            "held_share": float(video.held_share),
            "field": video.field
            and {f.name: value for f, value in video.field.ListFields() if f.name in _OF_A_FIELD},
            "regions": [
                {
                    "label": patient.marks.get((number, index)),
                    "clips": list(map(_clip, region.clips)),
                }
                for index, region in enumerate(video.regions)
            ],
        }
        for number, video in enumerate(patient.videos)
    ]
    return {"label": patient.label, "videos": videos}


def _clip(clip: MeasuredClip) -> Json:
    found = description_of(clip.result)
    values: Json = {
        "area_px": int(clip.area_px),
        "in_profile": bool(clip.in_profile),
        "fps": round(found.fps, 1),
        "duration_s": round(found.duration_s, 4),
        "immotile_fraction": found.immotile_fraction,
        "traits": {field.name: value for field, value in found.traits.ListFields()},
    }
    if found.stroke and found.features:
        values["beat"] = {
            "cbf_hz": found.rhythm.cbf_hz,
            "moving_px": int(found.moving.sum()),
            "amplitude": found.stroke.amplitude,
            "coordination": found.stroke.coordination,
            "circularity": found.stroke.circularity,
            "spectrum": _shares(found.rhythm.spectrum / found.rhythm.spectrum.sum()),
            "histograms": {name: _shares(own) for name, own in found.features.histograms.items()},
        }
    return values


def _shares(values: Array) -> list[float]:
    return [round(value, 7) for value in values.tolist()]


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError
    return value


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)


def _array(shares: Any, size: int) -> Array:
    values = np.array(shares, np.float32)
    if values.shape != (size,) or not (values.min() >= 0 and 0 < values.max() <= 1.001):
        raise ValueError
    return values


class _Reader:
    """Gives the analyses back, with no names, places or pictures in them."""

    def __init__(self, preset: Preset, rule: LabelRule) -> None:
        self._preset, self._rule = preset, rule

    def patient(self, name: str, values: Json) -> DescribedPatient:
        marks = {
            (number, index): Label(region["label"])
            for number, video in enumerate(values["videos"])
            for index, region in enumerate(video["regions"])
            if region["label"]
        }
        videos = list(map(self._video, values["videos"]))
        return DescribedPatient(name, Label(values["label"]), videos, marks)

    def _video(self, values: Json) -> VideoAnalysis:
        clips = (tuple(map(self._clip, region["clips"])) for region in values["regions"])
        return VideoAnalysis(
            "",
            Recording(0, 0, 0, 0, "", None, 0, 0),
            tuple(Finding(code=code, prevents=Prevents(what)) for code, what in values["findings"]),
            regions_chosen=False,
            regions=tuple(MeasuredRegion(Box(), own) for own in clips),
            view=values["view"] and View(values["view"]),
            length=values["length"] and CiliumLength(*map(float, values["length"])),
            held_share=float(values["held_share"]),
            field=values["field"] and Field(**values["field"]),
        )

    def _clip(self, values: Json) -> MeasuredClip:
        rhythm, stroke, features = Rhythm(np.zeros(len(FREQUENCIES_HZ), np.float32)), None, None
        moving = np.zeros(CLIP_SIZE_PX**2, bool)
        if beat := values.get("beat"):
            moving[: beat["moving_px"]] = True
            cbf_hz, spectrum = float(beat["cbf_hz"]), _array(beat["spectrum"], len(FREQUENCIES_HZ))
            rhythm = Rhythm(spectrum, cbf_hz, pixel_hz=np.full(moving.sum(), cbf_hz))
            excursions = np.array([float(beat["amplitude"])])
            coordination, circularity = _optional(beat["coordination"]), float(beat["circularity"])
            stroke = Stroke(excursions, coordination, None, circularity)
            bins = HISTOGRAM_BINS[self._preset].items()
            features = Features({n: _array(beat["histograms"][n], size) for n, size in bins}, {})
        found = Description(
            fps=float(values["fps"]),
            duration_s=float(values["duration_s"]),
            moving=moving,
            immotile_fraction=_optional(values["immotile_fraction"]),
            rhythm=rhythm,
            traits=ClipTraits(**values["traits"]),
            stroke=stroke,
            features=features,
        )
        result = DescribedClip.of(found, self._preset, self._rule)
        return MeasuredClip(int(values["area_px"]), result, bool(values["in_profile"]))
