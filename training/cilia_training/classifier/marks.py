"""What a reader's signed review says of the regions that are found in a patient's videos."""

from collections.abc import Sequence

from cilia.v1.image_pb2 import Box
from cilia.v1.review_pb2 import Review, VideoReview
from cilia_core.vocabulary import Label, Use
from cilia_gateway import VideoAnalysis


def marks_of(review: Review, videos: Sequence[VideoAnalysis]) -> dict[tuple[int, int], Label]:
    """By the index of the video and of the region. An uncertain one teaches nothing."""
    return {
        (number, index): Label(label)
        for number, own in review.videos.items()
        for index, region in enumerate(videos[number].regions)
        if (label := _mark(own, region.box))
    }


def _mark(review: VideoReview, box: Box) -> str:
    """Boxes are matched by overlap, since a reader or another segmenter may have moved them."""
    rejected = review.regions and not any(_covered(box, kept.box) > 0.5 for kept in review.regions)
    if rejected or review.use == Use.EXCLUDED:
        return Label.UNCERTAIN
    same = (given.label for given in review.labels if given.box == box)
    near = {given.label for given in review.labels if _covered(box, given.box) > 0.5}
    return next(same, Label.UNCERTAIN if len(near) > 1 else next(iter(near), review.label))


def _covered(box: Box, by: Box) -> float:
    width = min(box.x + box.width, by.x + by.width) - max(box.x, by.x)
    height = min(box.y + box.height, by.y + by.height) - max(box.y, by.y)
    return max(0, width) * max(0, height) / max(1, box.width * box.height)
