"""A whole case as one ZIP file, which can be read without Cilia."""

import json
import re
import zipfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from cilia_cases.case import Actor, Case
from cilia_cases.change import EXPORTED
from cilia_cases.store import Store
from cilia_core.files import replacing


def export_case(store: Store, case_id: str, path: Path, actor: Actor) -> None:
    with store.changing(case_id, actor) as change:
        change.note(EXPORTED)
        case = change.case()
    with replacing(path) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for name, content in _documents(store, case):
            archive.writestr(name, content, zipfile.ZIP_DEFLATED)
        for video in *case.videos, *case.removed:
            for part in (p for p in video.given.parts if not video.removal or p.path.exists()):
                archive.write(part.path, f"videos/{video.number}/{file_name(part.name)}")


def file_name(text: str) -> str:
    """A user's text as one name that every file system takes."""
    return re.sub(r"[^\w.-]+", "_", text).strip("._")[-120:] or "unnamed"


def _documents(store: Store, case: Case) -> Iterable[tuple[str, bytes]]:
    summary = {
        "id": case.id,
        "status": case.status,
        "details": _plain(case.details),
        "videos": {video.number: video.given.name for video in (*case.videos, *case.removed)},
        "removed": [_plain(video.removal) for video in case.removed if video.removal],
        "review": _plain(case.review),
        "analyses": [{"video": a.key.video, "report": _plain(a.report)} for a in case.analyses],
        "trail": [asdict(event) for event in store.trail(case.id)],
    }
    yield "case.json", _json(summary)
    for version, signed in enumerate(case.signed, 1):
        yield f"signed-{version}.json", _json(_plain(signed.report))
        yield f"signed-{version}.pdf", store.signed_pdf(case.id, version)


def _plain(message: Message) -> object:
    return MessageToDict(message, preserving_proto_field_name=True)


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str).encode()
