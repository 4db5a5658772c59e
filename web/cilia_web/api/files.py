"""Uploads. The files of one become videos together, so that half of a folder is never analysed."""

import asyncio
import os
from pathlib import Path
from typing import Annotated, BinaryIO

import fastapi
from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool

from cilia_cases import contents
from cilia_core.files import file_mode
from cilia_core.limits import MAX_NAME_LENGTH, UPLOAD_IDLE_S
from cilia_web import schemas
from cilia_web.api.access import BYTES, AsTechnician, Visit
from cilia_web.uploads import finish_upload

router = APIRouter(prefix="/cases/{case_id}")
_UPLOAD_ID = r"^[\w-]{1,64}$"
UploadId = Annotated[str, fastapi.Path(pattern=_UPLOAD_ID)]


@router.put(
    "/files",
    status_code=204,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": BYTES}}},
)
async def upload_file(
    request: Request,
    visit: AsTechnician,
    name: Annotated[str, Query(min_length=1, max_length=MAX_NAME_LENGTH)],
    upload: Annotated[str | None, Query(pattern=_UPLOAD_ID)] = None,
) -> None:
    """Adds a video, a frame or a .chd. `name` may start with folders, as in edge1/0001.png.

    With an `upload` of your own naming, the file waits until that upload is finished. Without one
    it is part of the case at once, and waits for a request to analyse.
    """
    upload = upload or contents.LOOSE
    room = await run_in_threadpool(_room, visit, upload, name)
    _refuse_over(visit, int(request.headers.get("content-length", 0)), room)
    with visit.desk.store.incoming() as folder:
        (path := folder / "file").touch(file_mode(folder))
        with path.open("wb") as file:
            await _receive(request, file, visit, room)
            file.flush()
            await run_in_threadpool(os.fsync, file.fileno())
        await run_in_threadpool(_add, visit, upload, name, path)


@router.post("/uploads/{upload}")
def finish(visit: AsTechnician, upload: UploadId, whole: schemas.WholeUpload) -> schemas.Case:
    """Makes videos of an upload's files if all have come, and analyses each."""
    finish_upload(visit.desk.store, visit.case(), upload, whole.files, visit.caller.actor)
    visit.desk.analysts.wake()
    return visit.view()


@router.delete("/uploads/{upload}")
def discard(visit: AsTechnician, upload: UploadId) -> schemas.Case:
    """Deletes the files of an upload that was not finished."""
    with visit.changing() as change:
        contents.discard_upload(change, upload)
    return visit.view()


def _room(visit: Visit, upload: str, name: str) -> int:
    with visit.desk.store.changing(visit.case_id, visit.caller.actor) as change:
        return visit.desk.settings.max_bytes - contents.check_new_file(change, upload, name)


def _add(visit: Visit, upload: str, name: str, path: Path) -> None:
    with visit.desk.store.changing(visit.case_id, visit.caller.actor) as change:
        room = visit.desk.settings.max_bytes - contents.check_new_file(change, upload, name)
        _refuse_over(visit, path.stat().st_size, room)  # others may have come meanwhile
        contents.add_file(change, upload, name, path)


async def _receive(request: Request, file: BinaryIO, visit: Visit, room: int) -> None:
    async with asyncio.timeout(UPLOAD_IDLE_S) as silence:
        async for chunk in request.stream():
            visit.desk.touch(visit.case_id)
            _refuse_over(visit, file.tell() + len(chunk), room)
            file.write(chunk)
            silence.reschedule(asyncio.get_running_loop().time() + UPLOAD_IDLE_S)


def _refuse_over(visit: Visit, size: int, room: int) -> None:
    if size > room:
        most_gb = visit.desk.settings.max_bytes / 1e9
        raise HTTPException(413, f"A case's files may hold {most_gb:g} GB at most here.")
