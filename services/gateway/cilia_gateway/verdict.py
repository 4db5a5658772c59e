"""The verdict rule.

Each video that is not set aside has one vote, which its regions share by area: regions of one
video show the same cells in the same optics, and are not independent evidence. The vote gives a
verdict only if nothing else that was seen speaks against it.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from cilia.v1.report_pb2 import Conditions, Interval, Report, VideoResult
from cilia_core.model.calibration import VoteRule
from cilia_core.vocabulary import BeatPattern, Label, Preset, Sample, Verdict, View
from cilia_gateway.summary import (
    UNCERTAIN_STROKE,
    label_shares,
    outcome,
    patient_shares,
    summarise_patient,
)
from cilia_imaging.quality import may_hide_stillness


def conclude(report: Report, rule: VoteRule) -> None:
    """Add the patient's measurements, verdict and reasons to a Report that has its videos."""
    summarise_patient(report)
    report.normal_range_hz.CopyFrom(_normal_range(report.conditions, rule))
    voting = [video for video in report.videos if not video.set_aside]
    circling = list(_circling(report, rule))
    if not voting:
        verdict = Verdict.INCONCLUSIVE if circling else Verdict.INSUFFICIENT
        reasons = ["No video shows the stroke well enough to judge."]
    elif report.provenance.bundle.preset == Preset.PAPER:
        verdict, reasons = _plain_vote(voting)
    else:
        verdict, reasons = _vote(report, voting, rule)
        if circling and verdict is Verdict.NORMAL:
            verdict = Verdict.INCONCLUSIVE
    report.verdict = verdict
    reasons += [*circling, *_unusual_frequencies(report), *_notes(report, verdict, voting, rule)]
    report.reasons.extend(reasons)


def _vote(
    report: Report, voting: Sequence[VideoResult], rule: VoteRule
) -> tuple[Verdict, list[str]]:
    shares = patient_shares(report)
    normal, abnormal, uncertain = shares.values()
    tally = f"Of the cilia analysed, {normal:.0%} beat normally and {abnormal:.0%} do not"
    reasons = [tally + (f"; {uncertain:.0%} are unclear." if uncertain else ".")]
    if report.immotile_fraction > rule.max_immotile_in_patient:
        reasons.append(f"{report.immotile_fraction:.0%} are immotile, too many for health.")
    match outcome(shares, rule):
        case Label.NORMAL:
            doubts = list(_against_normal(report, voting, rule))
            usual = report.normal_range_hz
            healthy = usual.low <= report.cbf_hz <= usual.high and not doubts
            healthy &= report.immotile_fraction <= rule.max_immotile_in_patient
            return Verdict.NORMAL if healthy else Verdict.INCONCLUSIVE, reasons + doubts
        case Label.ABNORMAL:
            doubts = list(_against_abnormal(report, voting, rule))
            return Verdict.INCONCLUSIVE if doubts else Verdict.ABNORMAL, reasons + doubts
    if uncertain > rule.max_uncertain:
        return Verdict.INCONCLUSIVE, [*reasons, "Most are borderline or unfamiliar to the model."]
    return Verdict.INCONCLUSIVE, [*reasons, "That is too mixed to call either way."]


def _against_abnormal(
    report: Report, voting: Sequence[VideoResult], rule: VoteRule
) -> Iterator[str]:
    """Whether the sweep could be a healthy one, or the cilia in doubt would turn the vote."""
    widest_deg = fmean(
        video.measures.intervals.get("beat_angle_deg", Interval()).high * _beating_share(video)
        for video in voting
    )
    if widest_deg >= rule.healthy_from_deg:
        yield f"But the sweep could be as wide as {widest_deg:.0f}°, which is healthy."
    doubted = [v for v in voting if any(f.code == UNCERTAIN_STROKE for f in v.findings)]
    if not _stands(report, Label.ABNORMAL, sum(map(_share_that_looks_normal, doubted)), rule):
        yield f"But some of the cilia in {_names(doubted)} may beat normally."


def _against_normal(report: Report, voting: Sequence[VideoResult], rule: VoteRule) -> Iterator[str]:
    """Whether the videos that may be ill would turn the vote, were they counted as abnormal."""
    still = [v for v in report.videos if v.set_aside and may_hide_stillness(v.findings)]
    middle_deg = (rule.stiff_up_to_deg + rule.healthy_from_deg) / 2
    stiff = [
        v for v in voting if 0 < v.measures.beat_angle_deg < middle_deg and _unclear_votes([v])
    ]
    if not _stands(report, Label.NORMAL, len(still) + _unclear_votes(stiff), rule):
        if still:
            yield f"But no beat was seen in {_names(still)}, where the cilia may be immotile."
        if stiff:
            yield f"But the beat in {_names(stiff)} is more likely stiff than healthy."
    if len(_off_range(report)) > rule.max_normal_dyskinetic * len(voting):
        yield "But too many edges beat at an unusual rate."


def _stands(report: Report, label: Label, votes_against: float, rule: VoteRule) -> bool:
    """Whether an outcome would hold, had so many more videos voted for its opposite."""
    shares = patient_shares(report) | {Label.UNCERTAIN: 0}
    opposite = Label.ABNORMAL if label is Label.NORMAL else Label.NORMAL
    shares[opposite] += votes_against / sum(not video.set_aside for video in report.videos)
    return outcome(shares, rule) is label


def _share_that_looks_normal(video: VideoResult) -> float:
    """Of the regions that the SVM took for normal, and only the angle put in doubt."""
    looks = [
        r.label == Label.UNCERTAIN and r.scores.get("histograms", 0) < 0 for r in video.regions
    ]
    return fmean(looks, [region.area_px for region in video.regions])


def _unclear_votes(videos: Sequence[VideoResult]) -> float:
    return sum(label_shares(video)[Label.UNCERTAIN] for video in videos)


def _circling(report: Report, rule: VoteRule) -> Iterator[str]:
    """Circles show best from above, and in a minority of edges, so no vote may outweigh them."""
    circles = [[r.pattern == BeatPattern.CIRCULAR for r in v.regions] for v in report.videos]
    pairs = list(zip(report.videos, circles, strict=True))
    some = [video for video, own in pairs if any(own)]
    most = [
        video
        for video, own in pairs
        if sum(own) > max(1, len(own) / 2) or video.field.circling_fraction > rule.circling_field
    ]
    count, total = sum(map(sum, circles)), sum(map(len, circles))
    if most or (count > 1 and count / total >= rule.circular_share):
        yield (
            f"Cilia circle in {_names(most or some)}, as in central-complex defects. "
            "Have an expert look."
        )


def _normal_range(conditions: Conditions, rule: VoteRule) -> Interval:
    if conditions.HasField("normal_min_hz"):
        return Interval(low=conditions.normal_min_hz, high=conditions.normal_max_hz)
    if not conditions.HasField("temperature_c"):
        return Interval(low=rule.plausible_min_hz, high=rule.plausible_max_hz)
    low, high = (
        round(float(np.interp(conditions.temperature_c, (rule.room_c, rule.body_c), ends)), 1)
        for ends in ((rule.room_min_hz, rule.body_min_hz), (rule.room_max_hz, rule.body_max_hz))
    )
    return Interval(low=low, high=high)


def _off_range(report: Report) -> list[VideoResult]:
    """The videos that count and beat outside the normal range."""
    usual = report.normal_range_hz
    beating = (v for v in report.videos if v.HasField("cbf_hz") and not v.set_aside)
    return [video for video in beating if not usual.low <= video.cbf_hz <= usual.high]


def _unusual_frequencies(report: Report) -> Iterator[str]:
    usual = report.normal_range_hz
    outside = f"outside the normal {usual.low:g} to {usual.high:g} Hz"
    if report.HasField("cbf_hz") and not usual.low <= report.cbf_hz <= usual.high:
        yield f"{report.cbf_hz:.1f} Hz is {outside}."
    elif videos := _off_range(report):
        rates = ", ".join(f"{video.name} at {video.cbf_hz:.1f} Hz" for video in videos)
        yield f"Some edges are {outside}: {rates}."


def _plain_vote(voting: Sequence[VideoResult]) -> tuple[Verdict, list[str]]:
    """Algorithm 3 of Quinn et al. (2015), in which only regions that beat take part."""
    labels = [r.label for video in voting for r in video.regions if r.label != Label.UNCERTAIN]
    if not labels:
        return Verdict.INSUFFICIENT, ["No region beats, and the paper's method needs a beat."]
    abnormal = labels.count(Label.ABNORMAL)
    verdict = Verdict.ABNORMAL if 2 * abnormal > len(labels) else Verdict.NORMAL
    return verdict, [f"{abnormal} of {len(labels)} beating regions are abnormal."]


def _notes(
    report: Report, verdict: Verdict, voting: Sequence[VideoResult], rule: VoteRule
) -> Iterator[str]:
    conditions = report.conditions
    if len(report.videos) > 1:
        immotile = [video for video in voting if video.pattern == BeatPattern.IMMOTILE]
        ill, unclear = (
            [v for v in voting if label_shares(v)[label] > 0.5 and v not in immotile]
            for label in (Label.ABNORMAL, Label.UNCERTAIN)
        )
        for what, videos in ("Immotile", immotile), ("Abnormal", ill), ("Unclear", unclear):
            if videos:
                yield f"{what}: {_names(videos)}."
    for video in report.videos:
        if video.set_aside:
            yield f"{video.name} was set aside. " + " ".join(f.message for f in video.findings)
    if 0 < len(voting) < rule.usual_videos:
        count = "1 video" if len(voting) == 1 else f"{len(voting)} videos"
        yield f"This rests on {count}, where labs usually record {rule.usual_videos:g} or more."
    if voting and all(video.view != View.TOP for video in report.videos):
        yield "Circling was not looked for, since no video shows the cilia from above."
    if verdict is Verdict.INCONCLUSIVE:
        yield "Record more edges, or have an expert review these."
    if verdict in (Verdict.ABNORMAL, Verdict.INCONCLUSIVE):
        if conditions.HasField("temperature_c") and conditions.temperature_c < rule.cold_c:
            yield f"At {conditions.temperature_c:g} °C healthy cilia slow down. Repeat it warmer."
        if conditions.sample != Sample.CULTURED:
            yield "Infection and brushing damage also disturb the beat. Confirm after cell culture."


def _beating_share(video: VideoResult) -> float:
    beats = [region.HasField("cbf_hz") for region in video.regions]
    return fmean(beats, [region.area_px for region in video.regions])


def _names(videos: Sequence[VideoResult]) -> str:
    return ", ".join(video.name for video in videos)
