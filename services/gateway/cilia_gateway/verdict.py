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
from cilia_gateway.summary import label_shares, patient_shares, summarise_patient

_STILL_FINDINGS = "nothing-beats", "no-visible-cilia"


def conclude(report: Report, rule: VoteRule) -> None:
    """Add the patient's measurements, verdict and reasons to a Report that has its videos."""
    summarise_patient(report)
    report.normal_range_hz.CopyFrom(_normal_range(report.conditions, rule))
    voting = [video for video in report.videos if not video.set_aside]
    if voting and report.provenance.bundle.preset == Preset.PAPER:
        verdict, reasons = _plain_vote(voting)
    else:
        verdict, reasons = _vote(report, voting, rule)
    report.verdict = verdict
    report.reasons.extend([*reasons, *_notes(report, verdict, voting, rule)])


def _vote(
    report: Report, voting: Sequence[VideoResult], rule: VoteRule
) -> tuple[Verdict, list[str]]:
    circling = list(_circling(report, rule))
    remarks = [*circling, *_unusual_frequency(report)]
    if not voting:
        unjudged = "No video shows the stroke well enough to judge."
        return Verdict.INCONCLUSIVE if circling else Verdict.INSUFFICIENT, [unjudged, *remarks]

    normal, abnormal, uncertain = patient_shares(report)
    tally = f"Of the cilia analysed, {normal:.0%} beat normally and {abnormal:.0%} do not"
    tally += f"; {uncertain:.0%} are unclear." if uncertain else "."
    dyskinetic = report.measures.dyskinetic_fraction
    if uncertain > rule.max_uncertain:
        verdict, doubts = Verdict.INCONCLUSIVE, ["Most are borderline or unfamiliar to the model."]
    elif dyskinetic >= rule.min_abnormal_dyskinetic:
        verdict, doubts = Verdict.ABNORMAL, list(_against_abnormal(voting, rule))
    elif dyskinetic > rule.max_normal_dyskinetic:
        verdict, doubts = Verdict.INCONCLUSIVE, ["That is too mixed to call either way."]
    else:
        verdict, doubts = Verdict.NORMAL, list(_against_normal(report, voting, rule))
    if doubts or (remarks and verdict is Verdict.NORMAL):
        verdict = Verdict.INCONCLUSIVE
    return verdict, [tally, *_immotile(report, rule), *doubts, *remarks]


def _against_abnormal(voting: Sequence[VideoResult], rule: VoteRule) -> Iterator[str]:
    """Cilia that do not beat sweep no angle."""
    widest_deg = fmean(
        video.measures.intervals.get("beat_angle_deg", Interval()).high * _beating_share(video)
        for video in voting
    )
    if widest_deg >= rule.healthy_from_deg:
        yield f"But the sweep could be as wide as {widest_deg:.0f}°, which is healthy."


def _against_normal(report: Report, voting: Sequence[VideoResult], rule: VoteRule) -> Iterator[str]:
    if report.immotile_fraction > rule.max_immotile_in_patient:
        yield "That is too many for a normal verdict."
    still = [v for v in report.videos if any(f.code in _STILL_FINDINGS for f in v.findings)]
    normal, abnormal, _ = (len(voting) * share for share in patient_shares(report))
    if abnormal + len(still) > rule.max_normal_dyskinetic * (normal + abnormal + len(still)):
        yield f"But nothing beats in {_names(still)}, where the cilia may be immotile."


def _immotile(report: Report, rule: VoteRule) -> Iterator[str]:
    if report.immotile_fraction > rule.max_immotile_in_patient:
        yield f"{report.immotile_fraction:.0%} are immotile."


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


def _unusual_frequency(report: Report) -> Iterator[str]:
    usual = report.normal_range_hz
    if report.HasField("cbf_hz") and not usual.low <= report.cbf_hz <= usual.high:
        yield f"{report.cbf_hz:.1f} Hz is outside the normal {usual.low:g} to {usual.high:g} Hz."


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
        ill = [v for v in voting if label_shares(v)[Label.ABNORMAL] > 0.5 and v not in immotile]
        for what, videos in ("Immotile", immotile), ("Abnormal", ill):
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
