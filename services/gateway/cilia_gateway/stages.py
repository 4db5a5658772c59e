"""The way of one video: read, segment, stabilise, classify."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Finding
from cilia_core.model.calibration import QualityLimits
from cilia_core.pool import Spread
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.vocabulary import View
from cilia_gateway.analysis import MeasuredClip, MeasuredRegion, Recording, VideoAnalysis
from cilia_gateway.workers import MotionAnalyzer, Segmenter
from cilia_imaging import quality
from cilia_imaging.clips import ClipResult, mean_traits
from cilia_imaging.cutting import cut_clips
from cilia_imaging.evidence import overview_evidence, region_evidence
from cilia_imaging.footage import Footage, read_footage
from cilia_imaging.regions import spread_evenly
from cilia_imaging.rois import chosen_patches, with_chosen
from cilia_imaging.scene import Scene, judge_scene
from cilia_imaging.survey import survey

_EMPTY_REGION = (
    "A chosen region holds too few cilia of its own to measure. Enlarge it, or end its overlap."
)


@dataclass(frozen=True)
class Crew:
    """Who does the work, wherever they run."""

    segmenter: Segmenter
    motion: MotionAnalyzer
    on_cores: Spread
    on_motion: Spread
    """Spreads the calls to `motion`, which may have many replicas."""
    meanwhile: Callable[[], None] = lambda: None
    """Starts other work beside the survey, most of which takes only one core."""


def analyse_video(
    source: Source, video: Video, crew: Crew, limits: QualityLimits, *, evidence: bool
) -> Generator[str, None, VideoAnalysis]:
    """Yields the name of each stage as it begins, and returns the analysis.

    The findings, the view and the scale come from the regions that are found, so they are the same
    whichever regions the user asks for.
    """
    yield "read"
    footage = read_footage(source, video, crew.on_cores)
    findings = quality.check_footage(video, footage, limits)
    if quality.sets_aside(findings):
        return _unmeasured(source, video, footage, findings, evidence=evidence)
    crew.meanwhile()
    seen = survey(footage, crew.on_cores)
    footage = footage.first(len(seen.poses))
    findings += quality.check_lamp(seen, limits)

    yield "segment"
    found, segmenter = crew.segmenter.segment(seen.still)
    cilia = with_chosen(found.mask, seen.still.motion, source.rois)

    yield "stabilise"
    scene = judge_scene(seen, found, video.pixel_size_um, limits)
    if scene is None and source.rois:  # the user may point at cilia that the segmenter missed
        scene = judge_scene(seen, replace(found, mask=cilia), video.pixel_size_um, limits)
    findings += quality.check_compression(scene, limits) if scene else [quality.TOO_FEW_CILIA]
    if scene is None or quality.sets_aside(findings):
        missed = _unmeasured(source, video, footage, findings, evidence=evidence)
        return replace(missed, workers=(segmenter,))
    findings += quality.check_scene(scene, video.pixel_size_um, limits)
    own = spread_evenly(scene.patches if scene.view is View.TOP else scene.profiles)
    asked = chosen_patches(scene.patches, cilia, source.rois, scene.scale_px) if source.rois else []
    patches = list(dict.fromkeys([*own, *(patch for group in asked for patch in group)]))
    cuts = cut_clips(footage, seen, scene.cilia, patches, scene.scale_px, crew.on_cores)
    findings += quality.check_tissue([cuts[patch] for patch in own if patch in cuts], limits)
    cuts = {patch: cut for patch, cut in cuts.items() if cut.is_steady(limits)}
    own, *asked = ([patch for patch in group if patch in cuts] for group in (own, *asked))
    groups = asked or [[patch] for patch in own]
    if not all(groups):
        findings.append(quality.finding("empty-region", _EMPTY_REGION))
    if not quality.sets_aside(findings):
        findings += quality.check_amount([cuts[p] for group in groups for p in group], limits)

    yield "classify"
    answers = list(crew.on_motion(crew.motion.analyze, [cut.clip for cut in cuts.values()]))
    results = {patch: result for patch, (result, _) in zip(cuts, answers, strict=True)}
    findings += _check_results(
        [(results[p], cuts[p].area_px) for p in own], findings, scene, limits
    )

    boxes = _boxes(source) or [patch.box for patch in own]
    measured = {
        patch: MeasuredClip(cut.area_px, results[patch], scene.is_profile(patch, limits))
        for patch, cut in cuts.items()
    }
    shown = [[(cuts[patch], results[patch]) for patch in group] for group in groups]
    pictures = []
    if evidence:
        pictures = [overview_evidence(footage.key, cilia, shown), *region_evidence(shown)]
    return VideoAnalysis(
        source.name,
        _recording(video, footage),
        tuple(findings),
        regions_chosen=bool(source.rois),
        regions=tuple(
            MeasuredRegion(box, tuple(measured[patch] for patch in group))
            for box, group in zip(boxes, groups, strict=True)
        ),
        view=scene.view,
        cilia_fraction=float(cilia.mean()),
        length=scene.length,
        held_share=scene.held_share,
        workers=(segmenter, *(worker for _, worker in answers)),
        evidence=tuple(pictures),
    )


def _unmeasured(
    source: Source, video: Video, footage: Footage, findings: Sequence[Finding], *, evidence: bool
) -> VideoAnalysis:
    return VideoAnalysis(
        source.name,
        _recording(video, footage),
        tuple(findings),
        regions_chosen=bool(source.rois),
        regions=tuple(MeasuredRegion(box, ()) for box in _boxes(source)),
        evidence=(overview_evidence(footage.key),) if evidence else (),
    )


def _check_results(
    results: Sequence[tuple[ClipResult, int]],
    earlier: Sequence[Finding],
    scene: Scene,
    limits: QualityLimits,
) -> list[Finding]:
    """From the result and the area of each region that was found."""
    if not results:
        return []
    findings = list(quality.check_clarity(mean_traits(results), scene.view, limits))
    regions, areas_px = zip(*((result.region, area) for result, area in results), strict=True)
    still: float | None = fmean([region.immotile_fraction for region in regions], areas_px)
    if not any(r.HasField("cbf_hz") or r.HasField("immotile_fraction") for r in regions):
        still = None
    return [*findings, *quality.check_stillness(still, [*earlier, *findings], scene, limits)]


def _boxes(source: Source) -> list[Box]:
    return [Box(x=x, y=y, width=width, height=height) for x, y, width, height in source.rois]


def _recording(video: Video, footage: Footage) -> Recording:
    return Recording(
        video.width,
        video.height,
        video.frames,
        video.fps or 0,
        video.fps_source or "",
        video.pixel_size_um,
        first_frame=footage.frames.numbers[0],
        last_frame=footage.frames.numbers[-1],
    )
