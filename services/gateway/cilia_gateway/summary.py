"""Sums regions up into a video's result, and videos into a patient's."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from statistics import fmean, median

import numpy as np

from cilia.v1.report_pb2 import FrequencyGroup, Interval, Region, Report, VideoResult
from cilia_core.measures import MEASURES, Pooling, Result
from cilia_core.model.calibration import Calibration, VoteRule
from cilia_core.vocabulary import BeatPattern, Label, Preset, View
from cilia_gateway.analysis import MeasuredClip, VideoAnalysis
from cilia_gateway.angle import Angle, AngleInputs, estimate_angle
from cilia_imaging.quality import finding, sets_aside
from cilia_imaging.scale import CILIUM_LENGTH_UM
from cilia_imaging.spectra import frequency_groups, spread_hz

Shares = dict[Label, float]
"""The share of the analysed cilia under each label."""

UNCERTAIN_STROKE = "uncertain-stroke"
_REMEDIES = {
    "base": "Have an expert look at it.",
    "few_cilia": "A longer edge would narrow that.",
    "speed": "A higher frame rate would narrow that.",
    "noise": "More light or contrast would narrow that.",
    "blur": "Better focus would narrow that.",
    "compression": "An uncompressed file would narrow that.",
    "scale": "Stating the pixel size would narrow that.",
    "tissue": "An edge that lies at rest would narrow that.",
}


def video_result(analysis: VideoAnalysis, calibration: Calibration, preset: str) -> VideoResult:
    length = analysis.length
    unsure = length and length.log_sd > calibration.quality.max_length_log_sd
    if unsure or analysis.view is View.TOP:  # from above, cilia point at the observer
        length = None
    result = VideoResult(
        name=analysis.name,
        **asdict(analysis.recording),
        sha256=analysis.sha256,
        findings=analysis.findings,
        set_aside=sets_aside(analysis.findings),
        view=analysis.view or "",
        field=analysis.field,
        cilia_fraction=analysis.cilia_fraction,
        cilium_length_px=length.px if length else None,
        pattern=BeatPattern.UNDETERMINED,
        regions_chosen=analysis.regions_chosen,
    )
    calibrated = result.pixel_size_um and all(f.code != "pixel-size" for f in analysis.findings)
    length_um = length.px * result.pixel_size_um if length and calibrated else None
    for measured in analysis.regions:
        region = _region(measured.clips, calibration.vote)
        region.box.CopyFrom(measured.box)
        if length_um and region.measures.HasField("wavelength"):
            region.measures.wavelength_um = region.measures.wavelength * length_um
        if result.set_aside or not any(clip.in_profile for clip in measured.clips):
            _withhold(region)
        result.regions.append(region)
    clips = [clip for region in analysis.regions for clip in region.clips]
    if result.field.HasField("cbf_hz") and not analysis.regions_chosen:
        result.cbf_hz = result.field.cbf_hz
    else:
        result.frequency_groups.extend(_pool_frequency(result, clips))
    if not clips:
        return result

    if not result.set_aside and (inputs := AngleInputs.of(analysis)):
        angle = estimate_angle(inputs, calibration.angle)
        _add_angle(result, angle, length_um or CILIUM_LENGTH_UM)
        if preset != Preset.PAPER:
            _doubt_labels(result, angle, calibration.vote.stiff_up_to_deg)
    summarise_video(result)
    return result


def summarise_video(video: VideoResult) -> None:
    """Each region weighs by its area."""
    _pool(video, video.regions, [region.area_px for region in video.regions])
    _set_dyskinetic(video, label_shares(video))


def summarise_patient(report: Report) -> None:
    """Each video that counts weighs the same. If none does, only the frequency can be given."""
    voting = [video for video in report.videos if not video.set_aside]
    report.pattern = BeatPattern.UNDETERMINED
    if voting:
        _pool(report, voting, [1] * len(voting))
        _set_dyskinetic(report, patient_shares(report))
    if rates_hz := [video.cbf_hz for video in voting or report.videos if video.HasField("cbf_hz")]:
        report.cbf_hz = median(rates_hz)


def patient_shares(report: Report) -> Shares:
    """The mean of the videos that count."""
    shares = [label_shares(video) for video in report.videos if not video.set_aside]
    return {label: fmean(video[label] for video in shares) for label in Label}


def label_shares(video: VideoResult) -> Shares:
    return _shares((region.label, region.area_px) for region in video.regions)


def outcome(shares: Shares, rule: VoteRule) -> Label:
    """What a vote comes to, among the clips of a box or the videos of a patient."""
    if shares[Label.UNCERTAIN] > rule.max_uncertain * sum(shares.values()):
        return Label.UNCERTAIN
    dyskinetic = _dyskinetic(shares) or 0
    if dyskinetic >= rule.min_abnormal_dyskinetic:
        return Label.ABNORMAL
    return Label.NORMAL if dyskinetic <= rule.max_normal_dyskinetic else Label.UNCERTAIN


def _shares(labelled_areas: Iterable[tuple[str, int]]) -> Shares:
    pairs = list(labelled_areas)
    total = sum(area for _, area in pairs)
    return {label: sum(area for own, area in pairs if own == label) / total for label in Label}


def _dyskinetic(shares: Shares) -> float | None:
    decided = shares[Label.NORMAL] + shares[Label.ABNORMAL]
    return shares[Label.ABNORMAL] / decided if decided else None


def _set_dyskinetic(result: Report | VideoResult, shares: Shares) -> None:
    result.measures.ClearField("dyskinetic_fraction")
    if (share := _dyskinetic(shares)) is not None:
        result.measures.dyskinetic_fraction = share


def _region(clips: Sequence[MeasuredClip], rule: VoteRule) -> Region:
    areas_px, parts = [clip.area_px for clip in clips], [clip.result.region for clip in clips]
    region = Region(area_px=sum(areas_px), label=Label.UNCERTAIN, pattern=BeatPattern.UNDETERMINED)
    if len(parts) == 1:
        region.MergeFrom(parts[0])
    elif parts:
        _pool(region, parts, areas_px)
        _pool_frequency(region, clips)
        labels = [c.result.region.label if c.in_profile else Label.UNCERTAIN for c in clips]
        region.label = outcome(_shares(zip(labels, areas_px, strict=True)), rule)
        for name in {name for part in parts for name in part.scores}:
            region.scores[name] = fmean(part.scores[name] for part in parts if part.scores)
    return region


def _withhold(region: Region) -> None:
    """What a poor recording seems to say of a stroke is not reported. Circles show from above."""
    region.label = Label.UNCERTAIN
    if region.pattern != BeatPattern.CIRCULAR:
        region.pattern = BeatPattern.UNDETERMINED
    region.ClearField("scores")
    for measure in MEASURES:
        if measure.of_stroke:
            measure.set(region, None)


def _add_angle(result: VideoResult, angle: Angle, length_um: float) -> None:
    # A tip travels its arc twice in a beat.
    um_s_per_deg = 2 * math.radians(length_um) * result.cbf_hz
    for name, factor in ("beat_angle_deg", 1), ("tip_speed_um_s", um_s_per_deg):
        setattr(result.measures, name, factor * angle.deg)
        interval = Interval(low=factor * angle.low_deg, high=factor * angle.high_deg)
        result.measures.intervals[name].CopyFrom(interval)


def _doubt_labels(result: VideoResult, angle: Angle, stiff_up_to_deg: float) -> None:
    """No region is normal in a video whose sweep could be a stiff one."""
    normal = [region for region in result.regions if region.label == Label.NORMAL]
    if angle.low_deg > stiff_up_to_deg or not normal:
        return
    for region in normal:
        region.label = Label.UNCERTAIN
        if region.pattern == BeatPattern.NORMAL:
            region.pattern = BeatPattern.UNDETERMINED
    message = (
        f"The sweep lies between {angle.low_deg:.0f}° and {angle.high_deg:.0f}°, so a stiff beat "
        f"cannot be ruled out. {_REMEDIES[angle.worst_flaw]}"
    )
    result.findings.append(finding(UNCERTAIN_STROKE, message))


def _pool(whole: Result, parts: Iterable[Region | VideoResult], weights: Sequence[int]) -> None:
    weighted = list(zip(parts, weights, strict=True))
    for measure in MEASURES:
        known = [(part, w) for part, w in weighted if measure.get(part) is not None]
        if not known or measure.pooling in (Pooling.SPECTRUM, Pooling.VOTE):
            continue
        if measure.pooling is Pooling.MAP and not isinstance(whole, Report):
            continue
        shares = [w for _, w in known]
        measure.set(whole, fmean([measure.get(part) or 0 for part, _ in known], shares))
        if intervals := [found for part, _ in known if (found := measure.interval(part))]:
            pooled = whole.measures.intervals[measure.field]
            pooled.low, pooled.high = (fmean(ends, shares) for ends in zip(*intervals, strict=True))
    named = [(part.pattern, w) for part, w in weighted if part.pattern != BeatPattern.UNDETERMINED]
    if 3 * sum(w for _, w in named) < sum(weights):
        named = []
    whole.pattern = _majority(named) or BeatPattern.UNDETERMINED


def _pool_frequency(
    whole: Region | VideoResult, clips: Sequence[MeasuredClip]
) -> list[FrequencyGroup]:
    if not (beating := [clip.result for clip in clips if clip.beats]):
        return []
    whole.cbf_hz, groups = frequency_groups(
        [result.region.cbf_hz for result in beating],
        [result.spectrum for result in beating],
        [int(np.isfinite(result.frequency_map).sum()) for result in beating],
        [result.region.measures.stroke_amplitude for result in beating],
    )
    whole.measures.cbf_spread_hz = spread_hz(np.stack([r.frequency_map for r in beating])) or 0
    return [FrequencyGroup(cbf_hz=cbf_hz, share=share) for cbf_hz, share in groups]


def _majority(votes: Iterable[tuple[str, int]]) -> str | None:
    tally: Counter[str] = Counter()
    for vote, weight in votes:
        tally[vote] += weight
    return next((vote for vote, weight in tally.items() if 2 * weight > tally.total()), None)
