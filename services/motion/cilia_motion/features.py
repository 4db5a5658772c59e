"""All that is measured in a clip. Training calls this too, so the two cannot drift apart."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cilia.v1.motion_pb2 import ClipTraits
from cilia_core.arrays import Array, traces_of
from cilia_core.vocabulary import Preset
from cilia_imaging.clips import Clip
from cilia_imaging.spectra import FREQUENCIES_HZ
from cilia_motion.activity import Activity, find_activity
from cilia_motion.autoregression import busiest_patch
from cilia_motion.denoising import at_even_contrast, denoised
from cilia_motion.flow import MAX_FRAMES, Flow, FrontEnd, compute_flow, thinning
from cilia_motion.histograms import (
    FREQUENCY_BINS,
    MAGNITUDE_BINS,
    PAPER_MAX_HZ,
    histogram,
    paper_histograms,
)
from cilia_motion.pruning import prune
from cilia_motion.rhythm import Rhythm, find_rhythm
from cilia_motion.stroke import Stroke, measure_stroke, renewal
from cilia_motion.traits import clarity, drift_error, line_turn, shake, tissue_travel

FEATURES_VERSION = 1
"""Rises whenever a feature changes its meaning, since a classifier fits only its own features."""
_PAPER_BINS = {
    "rotation_magnitude": MAGNITUDE_BINS,
    "deformation_magnitude": MAGNITUDE_BINS,
    "rotation_frequency": FREQUENCY_BINS,
    "deformation_frequency": FREQUENCY_BINS,
}
HISTOGRAM_BINS = {
    Preset.PAPER: _PAPER_BINS,
    Preset.DEFAULT: _PAPER_BINS | {"excursion": 16, "motility": 8},
}
MIN_MOVING_SHARE = 0.25
"""A region with less than this in motion is immotile, and has no beat to describe."""
_MIN_JUDGED_SHARE = 0.3
"""With less of the fringe seen to move or to be still, its immotile share is unknown."""
_MAX_TISSUE_MOTILITY = 0.1
"""Beside tissue that changes more, a beat could hide, and cilia are not said to be still."""
_FRAMES_FOR_FOCUS = 48
_LEAST_STROKE = 0.02
"""In cilium lengths: a sweep of about 2°. Resampling a still picture moves it by less."""
_LEAST_HEALTHY_STROKE = 0.3
"""Rocking is taken as a share of the stroke, or of this if the stroke is smaller. A slight rocking
would otherwise set aside every stiff beat, which it cannot have made look healthy."""
_REFERENCE_HZ = 10
"""The default preset replays every beat at this frequency: frequency alone decides nothing."""


@dataclass(frozen=True)
class Features:
    """What the three classifiers see."""

    histograms: dict[str, Array]
    patches: dict[str, Array]
    """Of rotation and of deformation."""

    @property
    def vector(self) -> Array:
        return np.concatenate(list(self.histograms.values()))


@dataclass(frozen=True)
class Description:
    fps: float
    duration_s: float
    moving: Array
    immotile_fraction: float | None
    rhythm: Rhythm
    traits: ClipTraits
    stroke: Stroke | None = None
    features: Features | None = None


def describe(clip: Clip, front_end: FrontEnd, preset: Preset) -> Description:
    activity = find_activity(clip)
    moving = activity.moving
    description = partial(
        Description,
        clip.fps,
        len(clip.frames) / clip.fps,
        moving,
        _immotile_fraction(clip, activity),
    )
    rhythm = Rhythm(np.zeros(len(FREQUENCIES_HZ), np.float32))
    if moving.sum() >= MIN_MOVING_SHARE * (moving | activity.still).sum() > 0:
        rhythm = find_rhythm(traces_of(activity.detail, moving), clip.fps)
    if rhythm.cbf_hz and (beat := _beat(clip, activity, rhythm.cbf_hz, front_end, preset)):
        return description(rhythm, *beat)
    clean = denoised(activity.detail[:_FRAMES_FOR_FOCUS], clip.mask, activity.noise)
    return description(Rhythm(rhythm.spectrum), clarity(clean, activity, clip.mask))


def _beat(
    clip: Clip, activity: Activity, cbf_hz: float, front_end: FrontEnd, preset: Preset
) -> tuple[ClipTraits, Stroke, Features] | None:
    """None if the grey levels have a rhythm but the cilia travel no further than their tissue."""
    moving, count, group = activity.moving, MAX_FRAMES, 1
    if preset is Preset.DEFAULT:
        count, group = thinning(len(clip.frames), clip.fps / cbf_hz)
    frames = activity.detail[:count]
    frames = frames[: len(frames) // group * group].reshape(-1, group, *moving.shape).mean(axis=1)
    clean = denoised(frames, moving, activity.noise / group)
    evened = at_even_contrast(clean, clip.mask)
    flow = compute_flow(front_end, evened, clip.fps / group)
    stroke = measure_stroke(flow, moving, cbf_hz, renewal(evened, moving), clip.mask)
    travel, in_time = tissue_travel(flow, clip, activity, cbf_hz)
    without_beat = _LEAST_STROKE + max(travel, shake(clip, cbf_hz), drift_error(clip, cbf_hz))
    if np.percentile(stroke.excursions, 90) < without_beat:
        return None
    traits = clarity(clean, activity, moving)
    traits.frames_per_beat, traits.tissue_travel = clip.fps / cbf_hz, travel
    traits.turn = line_turn(clean, activity, flow.fps / cbf_hz)
    traits.rocking = in_time / max(stroke.amplitude, _LEAST_HEALTHY_STROKE)
    return traits, stroke, _features(flow, stroke, activity, cbf_hz, preset)


def _features(
    flow: Flow, stroke: Stroke, activity: Activity, cbf_hz: float, preset: Preset
) -> Features:
    kept = prune(activity.variation, activity.moving)
    if preset is Preset.DEFAULT:
        fps = flow.fps * _REFERENCE_HZ / cbf_hz
        histograms = paper_histograms(flow, kept, fps, 3.6 * _REFERENCE_HZ) | {
            "excursion": _upper_histogram(np.sqrt(stroke.excursions), 16),
            "motility": _upper_histogram(activity.motility[activity.moving], 8),
        }
    else:
        histograms = paper_histograms(flow, kept, flow.fps, PAPER_MAX_HZ)
    patches = {
        "rotation": busiest_patch(flow.rotation, kept),
        "deformation": busiest_patch(flow.deformation, kept),
    }
    return Features(histograms, patches)


def _immotile_fraction(clip: Clip, activity: Activity) -> float | None:
    """Over the fringe proper, since the rest of a mask may be cell or fluid."""
    has_fringe = clip.fringe is not None and clip.fringe.sum() > 0.1 * clip.mask.sum()
    fringe = clip.fringe if has_fringe else clip.mask
    both = activity.still, activity.moving & ~activity.still
    still, moving = (float(flags[fringe].mean()) for flags in both)
    hidden = still > moving and activity.tissue_motility > _MAX_TISSUE_MOTILITY
    return None if hidden or still + moving < _MIN_JUDGED_SHARE else still / (still + moving)


def _upper_histogram(values: Array, bins: int) -> Array:
    """Of the larger half of values from 0 to 1: the rest says only how loose the mask is.

    It is smoothed, since χ² does not know that neighbouring bins are alike.
    """
    shares = histogram(values[values >= np.median(values)], bins, (0, 1))
    return np.convolve(np.pad(shares, 1, "edge"), np.array([1, 2, 1], np.float32) / 4, "valid")
