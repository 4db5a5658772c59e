"""Sums regions up into a video's result, and videos into a patient's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, median

import numpy as np

from cilia.v1.report_pb2 import Finding, Measures, Region, Report, VideoResult
from cilia_core.vocabulary import BeatPattern, Label
from cilia_gateway.preparation import Preparation
from cilia_imaging.clips import ClipResult
from cilia_imaging.quality import check_stillness
from cilia_imaging.regions import CILIUM_LENGTH_UM
from cilia_imaging.spectra import beat_frequency, spread_hz


def video_result(name: str, prepared: Preparation, results: Sequence[ClipResult]) -> VideoResult:
    video, footage, faults = prepared.video, prepared.footage, list(prepared.faults)
    if results and not prepared.set_aside:
        shares_still = [result.region.immotile_fraction for result in results]
        still = fmean(shares_still, [cut.area_px for cut in prepared.cuts])
        faults += check_stillness(still, prepared.striation)
    result = VideoResult(
        name=name,
        width=video.width,
        height=video.height,
        frames=video.frames,
        fps=video.fps or 0,
        fps_source=video.fps_source or "",
        pixel_size_um=video.pixel_size_um,
        first_frame=footage.indices[0],
        last_frame=footage.indices[-1],
        findings=[Finding(code=fault.code, message=fault.message) for fault in faults],
        set_aside=any(fault.sets_aside for fault in faults),
        cilia_fraction=0 if prepared.cilia is None else prepared.cilia.mean(),
        cilium_length_px=prepared.length_px,
        pattern=BeatPattern.UNDETERMINED,
        regions_chosen=bool(prepared.rois),
    )
    calibrated = video.pixel_size_um and all(f.code != "pixel-size" for f in faults)
    for box, members in prepared.regions():
        region = _region([prepared.cuts[i].area_px for i in members], [results[i] for i in members])
        region.box.CopyFrom(box)
        if calibrated and region.measures.HasField("wavelength"):
            region.measures.wavelength_um = region.measures.wavelength * CILIUM_LENGTH_UM
        if result.set_aside:
            _withhold(region)
        result.regions.append(region)
    if not results:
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


def _region(areas_px: Sequence[int], results: Sequence[ClipResult]) -> Region:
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
    region.measures.ClearField("stroke_amplitude")


def _pool(
    whole: Region | VideoResult | Report,
    parts: Iterable[Region | VideoResult],
    weights: Sequence[int],
) -> None:
    weighted = list(zip(parts, weights, strict=True))
    whole.immotile_fraction = sum(p.immotile_fraction * w for p, w in weighted) / sum(weights)
    for name in Measures.DESCRIPTOR.fields_by_name:
        known = [(getattr(p.measures, name), w) for p, w in weighted if p.measures.HasField(name)]  # type: ignore[arg-type]
        if known:
            setattr(whole.measures, name, sum(v * w for v, w in known) / sum(w for _, w in known))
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
