"""The HTTP API. Each route only converts, calls and converts back."""

import asyncio
import time
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.security import APIKeyCookie, HTTPAuthorizationCredentials, HTTPBearer

from cilia_core.limits import MAX_NAME_LENGTH, UPLOAD_IDLE_S
from cilia_web import schemas
from cilia_web.case import Case
from cilia_web.cases import Cases
from cilia_web.replay import MAX_REPLAYED, replay

_COOKIE = "cilia-session"
_BYTES: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}

router = APIRouter(prefix="/api")
Cookie = Annotated[str | None, Depends(APIKeyCookie(name=_COOKIE, auto_error=False))]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _cases(request: Request) -> Cases:
    cases: Cases = request.app.state.cases
    return cases


async def _owner(request: Request, cookie: Cookie) -> str:
    if not (cookie and request.app.state.sessions.is_valid(cookie)):
        raise HTTPException(401, "This session has ended. Load the page again.")
    return cookie


AllCases = Annotated[Cases, Depends(_cases)]
Owner = Annotated[str, Depends(_owner)]


async def _case(case_id: str, cases: AllCases, owner: Owner) -> Case:
    return cases.get(owner, case_id)


OwnCase = Annotated[Case, Depends(_case)]


@router.post("/session", status_code=204)
def begin_session(request: Request, response: Response, cookie: Cookie, bearer: Bearer) -> None:
    """Sets the cookie that every other call needs. It takes the token, if the server has one."""
    sessions = request.app.state.sessions
    if cookie and sessions.is_valid(cookie):
        return
    if not (session := sessions.begin(bearer.credentials if bearer else "")):
        raise HTTPException(401, "A valid token is required.", {"WWW-Authenticate": "Bearer"})
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https")
    response.set_cookie(_COOKIE, session, httponly=True, samesite="strict", secure=secure)


@router.post("/cases", status_code=201)
def create_case(cases: AllCases, owner: Owner) -> schemas.Case:
    """A place for one patient's videos, which only this session can reach."""
    return cases.create(owner).view(cases.limits.expire_s)


@router.get("/cases/{case_id}")
def get_case(case: OwnCase, cases: AllCases) -> schemas.Case:
    """Its videos, and the progress or result of its analysis."""
    return case.view(cases.limits.expire_s)


@router.delete("/cases/{case_id}", status_code=204)
def delete_case(case: OwnCase, cases: AllCases) -> None:
    """Deletes its uploads and results now."""
    cases.delete(case)


@router.put(
    "/cases/{case_id}/files",
    status_code=204,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BYTES}}},
)
async def upload_file(
    request: Request,
    case: OwnCase,
    cases: AllCases,
    name: Annotated[str, Query(min_length=1, max_length=MAX_NAME_LENGTH)],
) -> None:
    """Adds a video, a frame or a .chd. `name` may start with folders, as in edge1/0001.png."""
    most = cases.limits.max_bytes
    _refuse_over(case.bytes_held + int(request.headers.get("content-length", 0)), most)
    with case.receiving(name) as path, path.open("xb") as file:
        await _receive(request, file, case, most)
        file.close()  # before the case takes it for whole


async def _receive(request: Request, file: BinaryIO, case: Case, most: int) -> None:
    size = 0
    try:
        async with asyncio.timeout(UPLOAD_IDLE_S) as silence:
            async for chunk in request.stream():
                size += len(chunk)
                case.bytes_held += len(chunk)
                case.used_at = time.monotonic()
                _refuse_over(case.bytes_held, most)
                file.write(chunk)
                silence.reschedule(asyncio.get_running_loop().time() + UPLOAD_IDLE_S)
    except BaseException:
        case.bytes_held -= size
        raise


def _refuse_over(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(413, f"A patient's files may hold {most / 1e9:g} GB at most here.")


@router.delete("/cases/{case_id}/videos/{video_id}", status_code=204)
def remove_video(case: OwnCase, video_id: int) -> None:
    """Deletes its files, and any result that rested on it."""
    case.remove(video_id)


@router.get(
    "/cases/{case_id}/videos/{video_id}/frames",
    response_class=StreamingResponse,
    responses={200: {"content": {"multipart/form-data": _BYTES}}},
    description=f"JPEG images, each named by its frame number, thinned to {MAX_REPLAYED} at most.",
)
def get_frames(
    case: OwnCase,
    video_id: int,
    start: Annotated[int, Query(ge=0)] = 0,
    stop: Annotated[int | None, Query(ge=1)] = None,
) -> StreamingResponse:
    media_type, parts = replay(case.source(video_id), start, stop)
    return StreamingResponse(parts, media_type=media_type)


@router.post("/cases/{case_id}/analysis", status_code=202)
def analyze(case: OwnCase, cases: AllCases, settings: schemas.Settings) -> schemas.Case:
    """Starts an analysis of all its videos. Get the case until it is no longer running."""
    cases.analyze(case, settings)
    return case.view(cases.limits.expire_s)


@router.get("/cases/{case_id}/results/{name}", response_class=FileResponse)
def download(case: OwnCase, name: str) -> FileResponse:
    """One of the result's downloads, or a video's layer: mask-ID.png or frequency-ID.png."""
    path = case.result_file(name)
    return FileResponse(path, filename=path.name)
