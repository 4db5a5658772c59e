"""From a region's measurements and scores to its label and the name of its pattern."""

from cilia_core.model.calibration import LabelRule
from cilia_core.vocabulary import BeatPattern, Label, Preset
from cilia_motion.features import MIN_MOVING_SHARE, Description


def label_region(
    description: Description, score: float | None, preset: Preset, rule: LabelRule
) -> Label:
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
    plainly_stiff = score >= 0 and stroke.amplitude <= rule.tiny_stroke
    if rule.normal_below_score < score < rule.abnormal_above_score and not plainly_stiff:
        return Label.UNCERTAIN
    if description.duration_s * cbf_hz < rule.min_beats:
        return Label.UNCERTAIN
    if score < 0:
        partly_still = (description.immotile_fraction or 0) > rule.max_immotile_in_region
        return Label.UNCERTAIN if partly_still else Label.NORMAL
    undersampled = description.fps < rule.min_frames_per_beat * cbf_hz
    return Label.UNCERTAIN if undersampled and not plainly_stiff else Label.ABNORMAL


def name_pattern(description: Description, label: Label, rule: LabelRule) -> BeatPattern:
    stroke, cbf_hz = description.stroke, description.rhythm.cbf_hz
    if is_immotile(description):
        return BeatPattern.IMMOTILE
    if stroke is None or cbf_hz is None:
        return BeatPattern.UNDETERMINED
    if (
        stroke.circularity > rule.min_circularity
        and description.duration_s * cbf_hz >= rule.min_beats
    ):
        return BeatPattern.CIRCULAR
    if label is not Label.ABNORMAL:
        return BeatPattern.NORMAL if label is Label.NORMAL else BeatPattern.UNDETERMINED
    if cbf_hz > rule.hyperkinetic_hz:
        return BeatPattern.HYPERKINETIC
    if stroke.coordination is not None and stroke.coordination < rule.min_coordination:
        return BeatPattern.UNCOORDINATED
    return BeatPattern.STIFF if stroke.amplitude < rule.small_stroke else BeatPattern.UNDETERMINED


def is_immotile(description: Description) -> bool:
    return 1 - (description.immotile_fraction or 0) < MIN_MOVING_SHARE
