"""Receives an upload into a private folder that lasts as long as its analysis."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from cilia.v1.gateway_pb2 import AnalyzeOptions, AnalyzeRequest, VideoHeader
from cilia_core.errors import InputError
from cilia_core.sources import Part, Source


@contextmanager
def receive(requests: Iterable[AnalyzeRequest]) -> Iterator[tuple[list[Source], AnalyzeOptions]]:
    with tempfile.TemporaryDirectory(prefix="cilia-upload-") as folder:
        yield _spool(requests, Path(folder))


def _spool(requests: Iterable[AnalyzeRequest], folder: Path) -> tuple[list[Source], AnalyzeOptions]:
    options = AnalyzeOptions()
    videos: list[tuple[VideoHeader, list[Part]]] = []
    file: BinaryIO | None = None
    with ExitStack() as current:
        for request in requests:
            step = request.WhichOneof("step")
            if step == "chunk" and file:
                file.write(request.chunk)
                continue
            current.close()
            file = None
            if step == "options" and not videos:
                options = request.options
            elif step == "video":
                videos.append((request.video, []))
            elif step == "part" and videos:
                parts = videos[-1][1]
                parts.append(Part(request.part, folder / f"{len(videos)}-{len(parts)}"))
                file = current.enter_context(parts[-1].path.open("xb"))
            else:
                raise InputError(
                    "The upload is out of order. Send options, then video, part and chunks."
                )
    return [_source(header, parts) for header, parts in videos], options


def _source(header: VideoHeader, parts: list[Part]) -> Source:
    fps = header.fps if header.HasField("fps") else None
    pixel_size_um = header.pixel_size_um if header.HasField("pixel_size_um") else None
    rois = tuple((box.x, box.y, box.width, box.height) for box in header.rois)
    return Source(header.name, tuple(parts), fps, pixel_size_um, rois)
