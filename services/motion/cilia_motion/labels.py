"""From a region's measurements and scores to its label and the name of its pattern."""

from cilia_core.vocabulary import BeatPattern, Label, Preset
from cilia_motion.features import MIN_MOVING_SHARE, Description

UNCERTAIN_SCORES = -0.3, 0.25
"""Of the SVM, whose margin is ±1. Normal needs more, as it is the worse mistake."""
MIN_BEATS = 2
MIN_FRAMES_PER_BEAT = 10
"""With fewer, the flow loses a full stroke and makes it look small."""
MAX_NORMAL_IMMOTILE = 0.5
HYPERKINETIC_HZ = 17
"""Healthy cilia reach about 15 Hz at 37 °C."""
MIN_COORDINATION = 0.6
SMALL_STROKE, TINY_STROKE = 0.35, 0.1
"""In cilium lengths. Healthy real regions mostly measure 0.4 or more."""
MIN_CIRCULARITY = 0.6


def label_region(description: Description, score: float | None, preset: Preset) -> Label:
    """`score` is the χ² SVM's, or None where there is no beat or it is unlike any in training."""
    if preset is Preset.PAPER:
        if score is None:
            return Label.UNCERTAIN
        return Label.ABNORMAL if score > 0 else Label.NORMAL
    if is_immotile(description):
        return Label.ABNORMAL
    stroke, cbf_hz = description.stroke, description.rhythm.cbf_hz
    if score is None or stroke is None or cbf_hz is None:
        return Label.UNCERTAIN
    if UNCERTAIN_SCORES[0] < score < UNCERTAIN_SCORES[1] and (
        score < 0 or stroke.amplitude > TINY_STROKE
    ):
        return Label.UNCERTAIN
    if description.duration_s * cbf_hz < MIN_BEATS:
        return Label.UNCERTAIN
    if score < 0:
        partly_still = description.immotile_fraction > MAX_NORMAL_IMMOTILE
        return Label.UNCERTAIN if partly_still else Label.NORMAL
    undersampled = description.fps < MIN_FRAMES_PER_BEAT * cbf_hz
    return Label.UNCERTAIN if undersampled and stroke.amplitude > TINY_STROKE else Label.ABNORMAL


def name_pattern(description: Description, label: Label) -> BeatPattern:
    stroke, cbf_hz = description.stroke, description.rhythm.cbf_hz
    if is_immotile(description):
        return BeatPattern.IMMOTILE
    if stroke is None or cbf_hz is None:
        return BeatPattern.UNDETERMINED
    if stroke.circularity > MIN_CIRCULARITY and description.duration_s * cbf_hz >= MIN_BEATS:
        return BeatPattern.CIRCULAR
    if label is not Label.ABNORMAL:
        return BeatPattern.NORMAL if label is Label.NORMAL else BeatPattern.UNDETERMINED
    if cbf_hz > HYPERKINETIC_HZ:
        return BeatPattern.HYPERKINETIC
    if stroke.coordination is not None and stroke.coordination < MIN_COORDINATION:
        return BeatPattern.UNCOORDINATED
    return BeatPattern.STIFF if stroke.amplitude < SMALL_STROKE else BeatPattern.UNDETERMINED


def is_immotile(description: Description) -> bool:
    return 1 - description.immotile_fraction < MIN_MOVING_SHARE
