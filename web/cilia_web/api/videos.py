"""One video of a case: its options, its removal, and the ways to look at it."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from cilia_cases import contents
from cilia_cases.case import Role
from cilia_cases.export import file_name
from cilia_web import downloads, replay, schemas
from cilia_web.api.access import BYTES, AsTechnician, AsViewer

router = APIRouter(prefix="/cases/{case_id}/videos/{video_id}")
_FOUR_NUMBERS = r"^[0-9]{1,5}(,[0-9]{1,5}){3}$"


def _look(
    start: Annotated[int, Query(ge=0)] = 0,
    stop: Annotated[int | None, Query(ge=1)] = None,
    reference: Annotated[
        int | None, Query(ge=0, description="The frame that sets the tones.")
    ] = None,
    steady: Annotated[bool, Query(description="Hold the tissue as in that frame.")] = False,
    box: Annotated[str | None, Query(pattern=_FOUR_NUMBERS, description="X,Y,W,H")] = None,
    full_size: Annotated[bool, Query(description="At the camera's own resolution.")] = False,
) -> replay.Look:
    return replay.Look(start, stop, reference, steady, _four(box) if box else None, full_size)


Looking = Annotated[replay.Look, Depends(_look)]


@router.delete("", status_code=204)
def remove_video(
    visit: AsTechnician,
    video_id: int,
    reason: Annotated[str, Query(max_length=schemas.MAX_REASON)] = "",
) -> None:
    """Deletes its files. The report names it, with what was found in it. That needs a reader."""
    if any(analysis.key.video == video_id for analysis in visit.case().analyses):
        visit.caller.require(Role.READER)
        visit.sighted()
    with visit.changing() as change:
        contents.remove_video(change, video_id, reason.strip())


@router.patch("/options")
def change_options(visit: AsTechnician, video_id: int, given: schemas.NewOptions) -> schemas.Case:
    """Changes the options that are given, and analyses the video if it needs that."""
    values = given.model_dump(exclude_unset=True, exclude={"revision"})
    source = replace(visit.case().video(video_id).given, **values)
    header = contents.header_of(source)
    with visit.changing(given.revision) as change:
        contents.set_options(change, video_id, source, header)
    return visit.view()


@router.get(
    "/frames",
    response_class=StreamingResponse,
    responses={200: {"content": {"multipart/form-data": BYTES}}},
    description=f"JPEG images, named by frame number, thinned to {replay.MAX_REPLAYED} at most.",
)
def get_frames(visit: AsViewer, video_id: int, look: Looking) -> StreamingResponse:
    media_type, parts = replay.replay(visit.case().video(video_id).given, look)
    return StreamingResponse(parts, media_type=media_type)


@router.get(
    "/kymograph", response_class=Response, responses={200: {"content": {"image/png": BYTES}}}
)
def get_kymograph(
    visit: AsViewer,
    video_id: int,
    look: Looking,
    line: Annotated[str, Query(pattern=_FOUR_NUMBERS, description="X0,Y0,X1,Y1")],
) -> Response:
    """The grey levels along a line (rows) in each frame (columns)."""
    source = visit.case().video(video_id).given
    return Response(replay.kymograph(source, look, _four(line)), media_type="image/png")


@router.get("/clip", response_class=Response, responses={200: {"content": {"video/mp4": BYTES}}})
def get_clip(
    visit: AsViewer,
    video_id: int,
    look: Looking,
    replay_fps: Annotated[int, Query(ge=1, le=120)] = 30,
) -> Response:
    """Those frames as a movie in slow motion."""
    case = visit.case()
    source = case.video(video_id).given
    headers = downloads.attachment(case.details, f"{file_name(source.name)}.mp4")
    return Response(replay.clip(source, look, replay_fps), 200, headers, "video/mp4")


def _four(text: str) -> tuple[int, int, int, int]:
    first, second, third, fourth = map(int, text.split(","))
    return first, second, third, fourth
