"""All that is measured in a clip. Training calls this too, so the two cannot drift apart."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cilia_core.arrays import Array
from cilia_core.vocabulary import Preset
from cilia_imaging.clips import Clip
from cilia_imaging.spectra import FREQUENCIES_HZ
from cilia_motion.activity import find_activity
from cilia_motion.autoregression import busiest_patch
from cilia_motion.flow import FrontEnd, compute_flow
from cilia_motion.histograms import (
    FREQUENCY_BINS,
    MAGNITUDE_BINS,
    PAPER_MAX_HZ,
    histogram,
    paper_histograms,
)
from cilia_motion.pruning import prune
from cilia_motion.rhythm import Rhythm, find_rhythm
from cilia_motion.stroke import Stroke, measure_stroke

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
    immotile_fraction: float
    rhythm: Rhythm
    stroke: Stroke | None = None
    features: Features | None = None


def describe(clip: Clip, front_end: FrontEnd, preset: Preset) -> Description:
    activity = find_activity(clip)
    moving = activity.moving
    immotile_fraction = float(1 - moving.sum() / clip.mask.sum())
    description = partial(
        Description, clip.fps, len(clip.frames) / clip.fps, moving, immotile_fraction
    )
    if 1 - immotile_fraction < MIN_MOVING_SHARE:
        silence = Rhythm(np.zeros(len(FREQUENCIES_HZ), np.float32), None)
        return description(silence)
    rhythm = find_rhythm(activity.detail[:, moving], clip.fps)
    if rhythm.cbf_hz is None:
        return description(rhythm)

    by_beat = preset is Preset.DEFAULT
    flow = compute_flow(front_end, activity.detail, clip.fps, rhythm.cbf_hz if by_beat else None)
    stroke = measure_stroke(flow, moving, rhythm.cbf_hz, activity.renewal[moving])
    kept = prune(activity.variation, moving)
    if by_beat:
        fps = flow.fps * _REFERENCE_HZ / rhythm.cbf_hz
        histograms = paper_histograms(flow, kept, fps, 3.6 * _REFERENCE_HZ) | {
            "excursion": _upper_histogram(np.sqrt(stroke.excursions), 16),
            "motility": _upper_histogram(activity.motility[moving], 8),
        }
    else:
        histograms = paper_histograms(flow, kept, flow.fps, PAPER_MAX_HZ)
    patches = {
        "rotation": busiest_patch(flow.rotation, kept),
        "deformation": busiest_patch(flow.deformation, kept),
    }
    return description(rhythm, stroke, Features(histograms, patches))


def _upper_histogram(values: Array, bins: int) -> Array:
    """Of the larger half of values from 0 to 1: the rest says only how loose the mask is.

    It is smoothed, since χ² does not know that neighbouring bins are alike.
    """
    shares = histogram(values[values >= np.median(values)], bins, (0, 1))
    return np.convolve(np.pad(shares, 1, "edge"), np.array([1, 2, 1], np.float32) / 4, "valid")
