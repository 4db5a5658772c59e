"""The verdict rule.

Each video that is not set aside has one vote, which its regions share by area: regions of one
video show the same cells in the same optics, and are not independent evidence. Immotile regions
are abnormal. Regions near the SVM's boundary, or unlike anything in training, are uncertain.
"""

from collections.abc import Iterator
from statistics import fmean

from cilia.v1.report_pb2 import Report, VideoResult
from cilia_core.model.calibration import VoteRule
from cilia_core.vocabulary import BeatPattern, Label, Preset, Sample, Verdict
from cilia_gateway.summary import label_shares, summarise_patient


def conclude(report: Report, rule: VoteRule) -> None:
    """Add the patient's measurements, verdict and reasons to a Report that has its videos."""
    summarise_patient(report)
    voting = [video for video in report.videos if not video.set_aside]
    if not voting:
        verdict, reasons = Verdict.INSUFFICIENT, ["No video shows the stroke well enough to judge."]
    elif report.provenance.bundle.preset == Preset.PAPER:
        verdict, reasons = _plain_vote(voting)
    else:
        verdict, reasons = _vote(report, voting, rule)
    if _circular_share(report) >= rule.circular_share and verdict is not Verdict.ABNORMAL:
        verdict = Verdict.INCONCLUSIVE
        reasons.insert(0, "Some cilia circle, as in central-complex defects. Have an expert look.")
    report.verdict = verdict
    report.reasons.extend([*reasons, *_notes(report, verdict, len(voting), rule)])


def _vote(report: Report, voting: list[VideoResult], rule: VoteRule) -> tuple[Verdict, list[str]]:
    normal, abnormal, uncertain = (
        fmean(label_shares(video)[label] for video in voting) for label in Label
    )
    tally = f"Of the cilia analysed, {normal:.0%} beat normally and {abnormal:.0%} do not"
    tally += f"; {uncertain:.0%} are unclear." if uncertain else "."
    reasons = [tally]
    if report.immotile_fraction > rule.max_immotile_in_patient:
        reasons.append(f"{report.immotile_fraction:.0%} are immotile.")

    if uncertain > rule.max_uncertain:
        return Verdict.INCONCLUSIVE, [*reasons, "Most are borderline or unfamiliar to the model."]
    dyskinetic = abnormal / (normal + abnormal)
    if dyskinetic >= rule.min_abnormal_dyskinetic:
        return Verdict.ABNORMAL, reasons
    if (
        dyskinetic > rule.max_normal_dyskinetic
        or report.immotile_fraction > rule.max_immotile_in_patient
    ):
        return Verdict.INCONCLUSIVE, [*reasons, "That is too mixed to call either way."]

    conditions = report.conditions
    low_hz = conditions.normal_min_hz or rule.plausible_min_hz
    high_hz = conditions.normal_max_hz or rule.plausible_max_hz
    if not low_hz <= report.cbf_hz <= high_hz:
        outside = f"But {report.cbf_hz:.1f} Hz is outside the normal {low_hz:g} to {high_hz:g} Hz."
        return Verdict.INCONCLUSIVE, [*reasons, outside]
    return Verdict.NORMAL, reasons


def _plain_vote(voting: list[VideoResult]) -> tuple[Verdict, list[str]]:
    """Algorithm 3 of Quinn et al. (2015), in which only regions that beat take part."""
    labels = [r.label for video in voting for r in video.regions if r.label != Label.UNCERTAIN]
    if not labels:
        return Verdict.INSUFFICIENT, ["No region beats, and the paper's method needs a beat."]
    abnormal = labels.count(Label.ABNORMAL)
    verdict = Verdict.ABNORMAL if 2 * abnormal > len(labels) else Verdict.NORMAL
    return verdict, [f"{abnormal} of {len(labels)} beating regions are abnormal."]


def _circular_share(report: Report) -> float:
    """Over all videos, since circles show best from above."""
    patterns = [region.pattern for video in report.videos for region in video.regions]
    circular = patterns.count(BeatPattern.CIRCULAR)
    plain = report.provenance.bundle.preset == Preset.PAPER
    return circular / len(patterns) if circular > 1 and not plain else 0


def _notes(report: Report, verdict: Verdict, voting: int, rule: VoteRule) -> Iterator[str]:
    conditions = report.conditions
    for video in report.videos:
        if video.set_aside:
            yield f"{video.name} was set aside. " + " ".join(f.message for f in video.findings)
    if 0 < voting < rule.usual_videos:
        videos = "1 video" if voting == 1 else f"{voting} videos"
        yield f"This rests on {videos}, where labs usually record {rule.usual_videos:g} or more."
    if verdict is Verdict.INCONCLUSIVE:
        yield "Record more edges, or have an expert review these."
    if verdict in (Verdict.ABNORMAL, Verdict.INCONCLUSIVE):
        if conditions.HasField("temperature_c") and conditions.temperature_c < rule.cold_c:
            yield f"At {conditions.temperature_c:g} °C healthy cilia slow down. Repeat it warmer."
        if conditions.sample != Sample.CULTURED:
            yield "Infection and brushing damage also disturb the beat. Confirm after cell culture."
