"""The way of one video: read, segment, stabilise, classify."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from cilia.v1.image_pb2 import Box
from cilia_core.model.calibration import QualityLimits
from cilia_core.pool import Spread
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.vocabulary import Prevents
from cilia_gateway.analysis import MeasuredClip, MeasuredRegion, Recording, VideoAnalysis
from cilia_gateway.workers import MotionAnalyzer, Segmenter
from cilia_imaging import quality
from cilia_imaging.clips import ClipResult
from cilia_imaging.cutting import Cut, cut_clips
from cilia_imaging.evidence import overview_evidence, region_evidence
from cilia_imaging.footage import Footage, read_footage
from cilia_imaging.regions import Patch, spread_evenly
from cilia_imaging.rois import chosen_patches, with_chosen
from cilia_imaging.scene import judge_scene
from cilia_imaging.survey import survey


@dataclass(frozen=True)
class Crew:
    """Who does the work, wherever they run."""

    segmenter: Segmenter
    motion: MotionAnalyzer
    on_cores: Spread
    on_motion: Spread
    """Spreads the calls to `motion`, which may have many replicas."""


def analyse_video(
    source: Source, video: Video, crew: Crew, limits: QualityLimits, *, evidence: bool
) -> Generator[str, None, VideoAnalysis]:
    """Yields the name of each stage as it begins, and returns the analysis.

    The findings, the view and the scale come from the regions that are found, so they are the same
    whichever regions the user asks for.
    """
    yield "read"
    assert video.fps is not None
    footage = read_footage(video, video.fps, crew.on_cores)
    findings = quality.check_footage(video, footage, limits)
    boxes = [Box(x=x, y=y, width=width, height=height) for x, y, width, height in source.rois]
    analysis = VideoAnalysis(
        source.name,
        _recording(video, footage),
        tuple(findings),
        regions_chosen=bool(boxes),
        regions=tuple(MeasuredRegion(box, ()) for box in boxes),
    )
    if quality.sets_aside(findings):
        return replace(analysis, evidence=(overview_evidence(footage.key),) if evidence else ())
    seen = survey(footage)
    findings += quality.check_lamp(seen, limits)

    yield "segment"
    found, segmenter = crew.segmenter.segment(seen.still)
    cilia = with_chosen(found.mask, seen.still.motion, source.rois)

    yield "stabilise"
    scene = judge_scene(seen, found.mask, video.pixel_size_um, limits)
    if scene is None and boxes:  # the user may point at cilia that the segmenter missed
        scene = judge_scene(seen, cilia, video.pixel_size_um, limits)
    own: Sequence[Patch] = []
    asked: Sequence[Sequence[Patch]] = [[] for _ in boxes]
    cuts: dict[Patch, Cut] = {}
    if scene:
        findings += quality.check_scene(scene, video.pixel_size_um, limits)
        own = spread_evenly(scene.patches if quality.sets_aside(findings) else scene.profiles)
        if boxes:
            asked = chosen_patches(scene.patches, cilia, source.rois, scene.scale_px)
        patches = list(dict.fromkeys([*own, *(patch for group in asked for patch in group)]))
        cuts = cut_clips(footage, seen, scene.cilia, patches, scene.scale_px, crew.on_cores)
        findings += quality.check_tissue([cuts[p] for p in own if p in cuts], limits)
    cuts = {patch: cut for patch, cut in cuts.items() if cut.is_steady(limits)}
    own = [patch for patch in own if patch in cuts]
    if boxes:
        regions = [
            (b, [p for p in group if p in cuts]) for b, group in zip(boxes, asked, strict=True)
        ]
    else:
        regions = [(patch.box, [patch]) for patch in own]
    findings += quality.check_amount([cuts[p] for _, group in regions for p in group], limits)
    if not all(group for _, group in regions):
        findings.append(quality.finding("empty-region", _EMPTY_REGION, Prevents.NOTHING))

    yield "classify"
    answers = list(crew.on_motion(crew.motion.analyze, [cut.clip for cut in cuts.values()]))
    results = {patch: result for patch, (result, _) in zip(cuts, answers, strict=True)}
    if scene and own and not quality.sets_aside(findings):
        findings += quality.check_stillness(_still_share(own, cuts, results), scene, limits)

    def measured(patch: Patch) -> MeasuredClip:
        assert scene is not None
        return MeasuredClip(cuts[patch].area_px, results[patch], scene.is_profile(patch, limits))

    shown = [[(cuts[patch], results[patch]) for patch in group] for _, group in regions]
    return replace(
        analysis,
        findings=tuple(findings),
        regions=tuple(MeasuredRegion(box, tuple(map(measured, group))) for box, group in regions),
        view=scene.view if scene else None,
        cilia_fraction=float(cilia.mean()),
        length_px=scene.length_px if scene else None,
        workers=(segmenter, *(worker for _, worker in answers)),
        evidence=(overview_evidence(footage.key, cilia, shown), *region_evidence(shown))
        if evidence
        else (),
    )


_EMPTY_REGION = (
    "A chosen region holds too few cilia of its own to measure. Enlarge it, or end its overlap."
)


def _recording(video: Video, footage: Footage) -> Recording:
    return Recording(
        video.width,
        video.height,
        video.frames,
        video.fps or 0,
        video.fps_source or "",
        video.pixel_size_um,
        first_frame=footage.span[0],
        last_frame=footage.span[-1],
    )


def _still_share(
    patches: Sequence[Patch], cuts: Mapping[Patch, Cut], results: Mapping[Patch, ClipResult]
) -> float:
    shares = [results[patch].region.immotile_fraction for patch in patches]
    return fmean(shares, [cuts[patch].area_px for patch in patches])
