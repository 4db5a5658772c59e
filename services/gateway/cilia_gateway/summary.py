"""Sums regions up into a video's result, and videos into a patient's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from statistics import fmean, median

import numpy as np

from cilia.v1.report_pb2 import Region, Report, VideoResult
from cilia_core.measures import MEASURES, Pooling, Result
from cilia_core.vocabulary import BeatPattern, Label
from cilia_gateway.analysis import MeasuredClip, VideoAnalysis
from cilia_imaging.clips import ClipResult
from cilia_imaging.quality import sets_aside
from cilia_imaging.regions import CILIUM_LENGTH_UM
from cilia_imaging.spectra import beat_frequency, spread_hz


def video_result(analysis: VideoAnalysis) -> VideoResult:
    result = VideoResult(
        name=analysis.name,
        **asdict(analysis.recording),
        sha256=analysis.sha256,
        findings=analysis.findings,
        set_aside=sets_aside(analysis.findings),
        view=analysis.view or "",
        cilia_fraction=analysis.cilia_fraction,
        cilium_length_px=analysis.length_px,
        pattern=BeatPattern.UNDETERMINED,
        regions_chosen=analysis.regions_chosen,
    )
    calibrated = result.pixel_size_um and all(f.code != "pixel-size" for f in analysis.findings)
    for measured in analysis.regions:
        region = _region(measured.clips)
        region.box.CopyFrom(measured.box)
        if calibrated and region.measures.HasField("wavelength"):
            region.measures.wavelength_um = region.measures.wavelength * CILIUM_LENGTH_UM
        if result.set_aside or not any(clip.in_profile for clip in measured.clips):
            _withhold(region)
        result.regions.append(region)
    if not (results := [clip.result for region in analysis.regions for clip in region.clips]):
        return result

    _pool(result, result.regions, [region.area_px for region in result.regions])
    _pool_frequency(result, results)
    shares = label_shares(result)
    if decided := shares[Label.NORMAL] + shares[Label.ABNORMAL]:
        result.measures.dyskinetic_fraction = shares[Label.ABNORMAL] / decided
    return result


def summarise_patient(report: Report) -> None:
    """Each video that counts weighs the same. If none does, only the frequency can be given."""
    voting = [video for video in report.videos if not video.set_aside]
    report.pattern = BeatPattern.UNDETERMINED
    if voting:
        _pool(report, voting, [1] * len(voting))
    if rates_hz := [video.cbf_hz for video in voting or report.videos if video.HasField("cbf_hz")]:
        report.cbf_hz = median(rates_hz)


def label_shares(video: VideoResult) -> dict[Label, float]:
    """The share of a video's analysed cilia, by area, under each label."""
    total = sum(region.area_px for region in video.regions)
    return {
        label: sum(r.area_px for r in video.regions if r.label == label) / total for label in Label
    }


def _region(clips: Sequence[MeasuredClip]) -> Region:
    areas_px, results = [clip.area_px for clip in clips], [clip.result for clip in clips]
    region = Region(area_px=sum(areas_px), label=Label.UNCERTAIN, pattern=BeatPattern.UNDETERMINED)
    parts = [result.region for result in results]
    if len(parts) == 1:
        region.MergeFrom(parts[0])
    elif parts:
        _pool(region, parts, areas_px)
        _pool_frequency(region, results)
        region.label = (
            _majority(zip((part.label for part in parts), areas_px, strict=True)) or Label.UNCERTAIN
        )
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


def _pool(
    whole: Result,
    parts: Iterable[Region | VideoResult],
    weights: Sequence[int],
) -> None:
    weighted = list(zip(parts, weights, strict=True))
    for measure in MEASURES:
        known = [(v, w) for part, w in weighted if (v := measure.get(part)) is not None]
        if known and measure.pooling is not Pooling.SPECTRUM:
            measure.set(whole, sum(v * w for v, w in known) / sum(w for _, w in known))
    named = [(part.pattern, w) for part, w in weighted if part.pattern != BeatPattern.UNDETERMINED]
    if 3 * sum(w for _, w in named) < sum(weights):
        named = []
    whole.pattern = _majority(named) or BeatPattern.UNDETERMINED


def _pool_frequency(whole: Region | VideoResult, results: Sequence[ClipResult]) -> None:
    if not (beating := [result for result in results if result.region.HasField("cbf_hz")]):
        return
    # Scaled, so that a clip counts by its beating area and not by its contrast.
    spectra = [r.spectrum / r.spectrum.sum() * np.isfinite(r.frequency_map).sum() for r in beating]
    pooled_hz = beat_frequency(np.sum(spectra, axis=0))
    whole.cbf_hz = pooled_hz or median(result.region.cbf_hz for result in beating)
    whole.measures.cbf_spread_hz = spread_hz(np.stack([r.frequency_map for r in beating])) or 0


def _majority(votes: Iterable[tuple[str, int]]) -> str | None:
    tally: Counter[str] = Counter()
    for vote, weight in votes:
        tally[vote] += weight
    return next((vote for vote, weight in tally.items() if 2 * weight > tally.total()), None)
