"""The numbers that a verdict rests on. A bundle's manifest gives each one's value and origin."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self, get_type_hints


@dataclass(frozen=True)
class QualityLimits:
    """When a recording gets a finding."""

    min_fps: float
    min_duration_s: float
    max_flicker: float
    max_blockiness: float
    max_held_share: float
    starved_held_share: float
    max_noise: float
    min_length_px: float
    max_length_log_sd: float
    max_saturated_share: float
    min_profile_share: float
    min_carpet_share: float
    comb_striation: float
    min_sharpness: float
    min_striation: float
    all_still_share: float
    min_cilia_area: float
    max_tissue_travel: float
    max_unrest: float
    max_rocking: float


@dataclass(frozen=True)
class LabelRule:
    """How a region gets its label and the name of its pattern."""

    normal_below_score: float
    abnormal_above_score: float
    min_beats: float
    min_frames_per_beat: float
    max_immotile_in_region: float
    tiny_stroke: float
    small_stroke: float
    hyperkinetic_hz: float
    min_coordination: float
    min_circularity: float


@dataclass(frozen=True)
class AngleModel:
    """How a video's beat angle follows from its stroke and its flaws, and how sure that is."""

    intercept: float
    amplitude: float
    turn: float
    speed: float
    noise: float
    blur: float
    compression: float
    sd_base: float
    sd_few_cilia: float
    sd_speed: float
    sd_noise: float
    sd_blur: float
    sd_compression: float
    lost_to_noise: float
    hidden_by_noise: float
    hidden_by_compression: float


@dataclass(frozen=True)
class VoteRule:
    """How a patient's videos give a verdict."""

    max_normal_dyskinetic: float
    min_abnormal_dyskinetic: float
    max_uncertain: float
    max_immotile_in_patient: float
    stiff_up_to_deg: float
    healthy_from_deg: float
    circular_share: float
    circling_field: float
    plausible_min_hz: float
    plausible_max_hz: float
    room_c: float
    room_min_hz: float
    room_max_hz: float
    body_c: float
    body_min_hz: float
    body_max_hz: float
    cold_c: float
    usual_videos: float


@dataclass(frozen=True)
class Calibration:
    quality: QualityLimits
    label: LabelRule
    angle: AngleModel
    vote: VoteRule

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """From names such as "vote.max_uncertain". Raises ValueError if any is not as expected."""
        groups = get_type_hints(cls)
        names = {f"{group}.{f.name}" for group, kind in groups.items() for f in fields(kind)}
        for name in sorted(names ^ set(values)):
            raise ValueError(f"{name} is {'missing' if name in names else 'unknown'}")
        for name, value in values.items():
            if type(value) not in (int, float) or not math.isfinite(value):
                raise ValueError(f"{name} is not a number")
        calibration = cls(
            **{
                group: kind(**{f.name: values[f"{group}.{f.name}"] for f in fields(kind)})
                for group, kind in groups.items()
            }
        )
        if calibration.label.normal_below_score > calibration.label.abnormal_above_score:
            raise ValueError("label.normal_below_score is above label.abnormal_above_score")
        vote = calibration.vote
        if not 0 <= vote.max_normal_dyskinetic < vote.min_abnormal_dyskinetic <= 1:
            raise ValueError("the two dyskinetic shares of the vote must rise within 0 to 1")
        return calibration

    def values(self) -> dict[str, float]:
        groups = asdict(self).items()
        return {f"{group}.{name}": value for group, own in groups for name, value in own.items()}
