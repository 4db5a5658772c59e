"""Receives an upload, within limits of size, number and idle time."""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import BinaryIO

from cilia.v1.gateway_pb2 import AnalyzeOptions, AnalyzeRequest, VideoHeader
from cilia_core.cohort.identity import check_patient
from cilia_core.errors import InputError
from cilia_core.limits import MAX_FILES, MAX_VIDEOS
from cilia_core.rpc.calls import checkpoint
from cilia_core.rpc.spool import Room
from cilia_core.video.readers import each_position
from cilia_core.video.sources import HEADER_FIELDS, Part, Source

_MAX_HEADER_BYTES = 2048
_ORDER = "The upload is out of order. Send options, then video, part and chunks."


@dataclass(frozen=True)
class Limits:
    max_bytes: int
    idle_s: float


def receive(
    requests: Iterable[AnalyzeRequest], room: Room, limits: Limits, cancel: Callable[[], object]
) -> tuple[list[Source], AnalyzeOptions]:
    """Files are named by their number, so no caller's text ever becomes a path."""
    options = AnalyzeOptions()
    videos: list[tuple[VideoHeader, list[Part]]] = []
    file: BinaryIO | None = None
    size = parts = 0
    with ExitStack() as current, closing(_watched(requests, limits.idle_s, cancel)) as steps:
        for request in steps:
            step = request.WhichOneof("step")
            if step == "chunk" and file:
                size += len(chunk := request.chunk)
                _refuse_over(size, limits.max_bytes, "bytes")
                room.reserve(len(chunk))
                file.write(chunk)
                continue
            current.close()
            file = None
            _refuse_over(request.ByteSize(), _MAX_HEADER_BYTES, "bytes in a name or header")
            if step == "options" and not videos:
                options = request.options
            elif step == "video":
                shared = videos[-1][1] if request.video.same_files and videos else []
                videos.append((request.video, list(shared)))
                _refuse_over(len(videos), MAX_VIDEOS, "videos")
            elif step == "part" and videos:
                _refuse_over(parts := parts + 1, MAX_FILES, "files")
                videos[-1][1].append(Part(request.part, room.folder / str(parts)))
                file = current.enter_context((room.folder / str(parts)).open("xb"))
            else:
                raise InputError(_ORDER)
    checkpoint()  # a broken stream can end like a finished one
    sources = [each for video in videos for each in each_position(_source(*video))]
    check_patient(sources, options)
    return sources, options


def _refuse_over(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"The upload is over this gateway's limit of {limit} {what}. Send less.")


def _watched(
    requests: Iterable[AnalyzeRequest], idle_s: float, cancel: Callable[[], object]
) -> Generator[AnalyzeRequest]:
    """gRPC has no timeout for one read, so a thread cancels a call that has fallen silent."""
    heard, finished = time.monotonic(), threading.Event()

    def watch() -> None:
        while not finished.wait(heard + idle_s - time.monotonic()):
            if time.monotonic() >= heard + idle_s:
                cancel()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        for request in requests:
            checkpoint()
            yield request
            heard = time.monotonic()
    finally:
        finished.set()


def _source(header: VideoHeader, parts: list[Part]) -> Source:
    given = {field.name: value for field, value in header.ListFields()}
    optional = {name: given.get(name) for name in HEADER_FIELDS}
    rois = tuple((box.x, box.y, box.width, box.height) for box in header.rois)
    return Source(header.name, tuple(parts), rois=rois, **optional)
