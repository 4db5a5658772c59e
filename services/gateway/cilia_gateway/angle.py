"""The beat angle of a video, with an interval that widens as the recording gets worse.

The model is linear in the logarithm of the angle. `cilia-train angle` fits it on simulated video.
"""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from cilia_core.model.calibration import AngleModel
from cilia_gateway.analysis import VideoAnalysis
from cilia_imaging.clips import mean_traits

OFFSET_DEG = 8
"""Added before the logarithm is taken, since small angles are known to degrees, not to shares."""
Z_90 = 1.645
_AMPLITUDE_OFFSET, _TURN_OFFSET = 0.05, 0.025
_TURN_PER_AMPLITUDE = 0.6
"""Shafts that turn also travel. Lines that turn more than this are other structure, flickering."""
_FULL_TURN = 0.19
"""A real fringe has so many rows that its lines seem to turn no further, however wide the sweep."""
_IN_FOCUS = 0.9
"""The sharpness of a clip in focus."""
_WIDEST_DEG = 180
_MAX_MADE_UP_NOISE = 0.6
"""What noise takes from a stroke is made up for only this far. Heavier noise can also add to it."""
_HIDING = "noise", "compression"


@dataclass(frozen=True)
class AngleInputs:
    """What the estimate rests on. The keys are the names of an AngleModel's numbers."""

    terms: dict[str, float]
    flaws: dict[str, float]
    """Each adds to the SD, by a fitted factor."""
    known_sds: dict[str, float]
    """Each adds to the SD as it is."""

    @classmethod
    def of(cls, video: VideoAnalysis) -> Self | None:
        """None where no cilia in profile beat."""
        clips = [c for r in video.regions for c in r.clips if c.in_profile and c.beats]
        if not clips or video.length is None:
            return None
        areas_px = [clip.area_px for clip in clips]
        traits = mean_traits((clip.result, clip.area_px) for clip in clips)
        amplitude = fmean((c.result.region.measures.stroke_amplitude for c in clips), areas_px)
        turn = min(traits.turn, _TURN_PER_AMPLITUDE * amplitude, _FULL_TURN)
        flaws = {
            "speed": 10 / traits.frames_per_beat,
            "noise": min(traits.noise, 1),
            "blur": max(0, _IN_FOCUS - traits.sharpness),
            "compression": video.held_share,
        }
        terms = flaws | {
            "intercept": 1,
            "amplitude": math.log(amplitude + _AMPLITUDE_OFFSET),
            "turn": math.log(turn + _TURN_OFFSET),
        }
        flaws |= {"base": 1, "few_cilia": video.length.px / math.sqrt(sum(areas_px))}
        # Half of the estimate rests on the amplitude, which these two put in doubt.
        known_sds = {
            "scale": video.length.log_sd / 2,
            "tissue": traits.tissue_travel / (amplitude + _AMPLITUDE_OFFSET) / 2,
        }
        return cls(terms, flaws, known_sds)


@dataclass(frozen=True)
class Angle:
    deg: float
    low_deg: float
    high_deg: float
    """The ends of the 90% interval."""
    worst_flaw: str
    """What widens it most, among the keys of AngleInputs' `flaws` and `known_sds`."""


def estimate_angle(inputs: AngleInputs, model: AngleModel) -> Angle:
    middle = sum(getattr(model, name) * value for name, value in inputs.terms.items())
    sds = {name: getattr(model, f"sd_{name}") * value for name, value in inputs.flaws.items()}
    sds |= inputs.known_sds
    sd = math.hypot(*sds.values())
    # Noise and codecs hide more of a real stroke than of a simulated one.
    middle += model.lost_to_noise * min(inputs.flaws["noise"], _MAX_MADE_UP_NOISE)
    hidden = (getattr(model, f"hidden_by_{name}") * inputs.flaws[name] for name in _HIDING)
    low, deg, high = (
        min(max(math.exp(min(middle + step, 9)) - OFFSET_DEG, 0), _WIDEST_DEG)
        for step in (-Z_90 * sd, 0, Z_90 * math.hypot(sd, *hidden))
    )
    return Angle(deg, low, high, max(sds, key=sds.__getitem__))
