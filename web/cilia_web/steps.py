"""One step of a review: the Review after it, and the words for it in the audit trail."""

from collections.abc import Iterator, Sequence

from cilia.v1.image_pb2 import Box
from cilia.v1.review_pb2 import ChosenRegion, Review, VideoReview
from cilia_cases.case import Case, Video
from cilia_cases.change import Change
from cilia_cases.reviewing import save_review
from cilia_web import schemas

_SIDES = {"x", "y", "width", "height"}


def review_case(change: Change, step: schemas.CaseStep) -> None:
    review = _copy(change.case())
    save_review(change, review, "; ".join(_apply(step, review)))


def review_video(change: Change, number: int, step: schemas.VideoStep) -> None:
    case = change.case()
    video, review = case.video(number), _copy(case)
    own = review.videos[number]
    said = list(_apply(step, own))
    if "label" in step.model_fields_set:  # the edge's label is for all of its regions
        own.ClearField("labels")
    if step.region:
        said.append(_label_region(own, step.region))
    if "regions" in step.model_fields_set:
        said.append(_choose_regions(own, step.regions or ()))
    if own == VideoReview():
        del review.videos[number]
    save_review(change, review, f"{video.given.name}: {'; '.join(said)}")


def chosen_regions(case: Case, video: Video) -> list[schemas.Region] | None:
    return [
        schemas.Region(
            **sides(region.box), origin=region.origin if region.HasField("origin") else None
        )
        for region in case.review_of(video).regions
    ] or None


def sides(box: Box) -> dict[str, int]:
    return {side: getattr(box, side) for side in _SIDES}


def _apply(step: schemas.Step, review: Review | VideoReview) -> Iterator[str]:
    for name, value in step.model_dump(
        exclude_unset=True, exclude={"revision", "region", "regions"}
    ).items():
        if value in (None, ""):
            review.ClearField(name)  # type: ignore[arg-type]
            yield f"no {name}"
        else:
            setattr(review, name, value)
            yield f"{name} {value}"


def _label_region(review: VideoReview, region: schemas.LabelledRegion) -> str:
    box = Box(**region.model_dump(include=_SIDES))
    others = [given for given in review.labels if given.box != box]
    review.ClearField("labels")
    review.labels.extend(others)
    if region.label:
        review.labels.add(box=box, label=region.label)
    return f"the region at {box.x},{box.y} is {region.label or 'as the machine said'}"


def _choose_regions(review: VideoReview, regions: Sequence[schemas.Region]) -> str:
    review.ClearField("regions")
    review.regions.extend(
        ChosenRegion(box=Box(**region.model_dump(include=_SIDES)), origin=region.origin)
        for region in regions
    )
    boxes = ", ".join(f"{r.x},{r.y} ({r.width}×{r.height})" for r in regions)
    return f"regions at {boxes}" if regions else "the machine's own regions"


def _copy(case: Case) -> Review:
    review = Review()
    review.CopyFrom(case.review)
    return review
