"""The vote on results from earlier analyses, after a reader's changes to them."""

from cilia.v1.gateway_pb2 import ConcludeRequest
from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Region, Report, VideoResult
from cilia.v1.review_pb2 import VideoReview
from cilia_core.errors import InputError
from cilia_core.model.calibration import VoteRule
from cilia_core.vocabulary import BeatPattern, Label, Prevents, Use
from cilia_gateway.summary import summarise_video
from cilia_gateway.verdict import conclude
from cilia_imaging.quality import DUPLICATE, finding

_KEPT = "format_version", "patient", "conditions", "provenance", "timings_s", "ignored"
"""The fields of a Report, beside its videos, that do not follow from the vote."""


def revised_report(request: ConcludeRequest, rule: VoteRule) -> Report:
    videos, heeded, notes = [], [], []
    for index, original in enumerate(request.report.videos):
        review = request.review.videos.get(index, VideoReview())
        video = _as_copy(original) if index in request.copies else _relabelled(original, review)
        videos.append(video)
        if review.use == Use.EXCLUDED:
            video.set_aside = True
            message = f"A reader excluded it: {review.reason}"
            video.findings.append(finding("excluded", message, Prevents.ANYTHING))
            notes.append(f"A reader excluded {video.name}: {review.reason}")
            continue
        heeded.append(video)
        changed = video.regions != original.regions or video.set_aside != original.set_aside
        if changed and index not in request.copies:
            notes.append(f"A reader changed how {video.name} votes.")

    # An excluded video does not even raise doubts, as one that was set aside may.
    report = Report(videos=heeded, **{name: getattr(request.report, name) for name in _KEPT})
    conclude(report, rule)
    report.ClearField("videos")
    report.videos.extend(videos)
    report.reasons.extend(notes)
    return report


def _as_copy(original: VideoResult) -> VideoResult:
    copy = VideoResult(pattern=BeatPattern.UNDETERMINED, set_aside=True)
    facts = "name", "width", "height", "frames", "fps", "fps_source", "first_frame", "last_frame"
    for name in *facts, "sha256":
        setattr(copy, name, getattr(original, name))
    copy.findings.append(DUPLICATE)
    return copy


def _relabelled(original: VideoResult, review: VideoReview) -> VideoResult:
    video = VideoResult()
    video.CopyFrom(original)
    if video.set_aside and review.use == Use.USED:
        video.set_aside = False
        video.findings.append(finding("used", f"A reader let it vote: {review.reason}"))
        if not _has_cilia(video):  # the reader's label of the edge then stands for all of it
            video.regions.add(
                box=Box(width=video.width, height=video.height),
                area_px=video.width * video.height,
                label=Label.UNCERTAIN,
                pattern=BeatPattern.UNDETERMINED,
            )
    if not (video.set_aside or _has_cilia(video)):
        raise InputError(f"{video.name} has no region to vote with. Analyse it again.")
    for region in video.regions:
        own = (given.label for given in review.labels if given.box == region.box)
        _relabel(region, next(own, review.label) or region.label)
    if video != original and _has_cilia(video):
        summarise_video(video)
    return video


def _relabel(region: Region, label: str) -> None:
    if label not in tuple(Label):
        raise InputError(f"A label must be one of {', '.join(Label)}.")
    if label == region.label:
        return
    region.label = label
    if label == Label.NORMAL:
        region.pattern = BeatPattern.NORMAL
    elif region.pattern == BeatPattern.NORMAL:
        region.pattern = BeatPattern.UNDETERMINED


def _has_cilia(video: VideoResult) -> bool:
    return any(region.area_px for region in video.regions)
