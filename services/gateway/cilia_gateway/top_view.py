"""What a view from above adds to a video's analysis: the measures of its whole field."""

from dataclasses import replace

from cilia.v1.evidence_pb2 import Evidence
from cilia_core.model.calibration import QualityLimits
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.vocabulary import View
from cilia_gateway.analysis import VideoAnalysis
from cilia_gateway.field import measure_field
from cilia_gateway.stages import Crew
from cilia_imaging.footage import chosen_frames
from cilia_imaging.quality import TOO_FEW_CILIA, TOP_VIEW

_MAX_DURATION_S = 10
"""A verdict needs no longer a look. `cilia-client field` takes the whole recording."""


def may_be_from_above(analysis: VideoAnalysis) -> bool:
    """The segmenter learnt from edges, and can miss a carpet of cilia altogether."""
    missed = TOO_FEW_CILIA in analysis.findings and not analysis.regions_chosen
    return analysis.view is View.TOP or missed


def with_field(
    analysis: VideoAnalysis, source: Source, video: Video, crew: Crew, limits: QualityLimits
) -> VideoAnalysis:
    frames, most = chosen_frames(source, video), round(_MAX_DURATION_S * (video.fps or 0))
    if len(frames) > most:
        frames = frames[min(analysis.recording.first_frame - frames.start, len(frames) - most) :]
    whole = measure_field(video, frames[:most], crew.motion, crew.on_motion)
    findings = analysis.findings
    if analysis.view is not View.TOP:
        if whole.field.active_fraction < limits.min_carpet_share:
            return analysis
        findings = tuple(TOP_VIEW if found == TOO_FEW_CILIA else found for found in findings)
    if whole.field.HasField("cbf_hz"):
        findings = tuple(found for found in findings if found.code != "nothing-beats")
    workers = (*analysis.workers, *whole.workers)
    if analysis.evidence:
        analysis = replace(analysis, evidence=(*analysis.evidence, Evidence(field=whole.maps)))
    return replace(analysis, view=View.TOP, findings=findings, field=whole.field, workers=workers)
