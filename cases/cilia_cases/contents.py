"""Changes to what a case holds: its details, its files, and the videos that those make up."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import sqlalchemy as sa

from cilia.v1.review_pb2 import Details, RemovedVideo
from cilia_cases.case import Header, Video
from cilia_cases.change import Change
from cilia_cases.errors import Conflict
from cilia_cases.loading import load_files
from cilia_cases.schema import files, trash, videos
from cilia_core.errors import InputError
from cilia_core.files import make_folder, sync_names
from cilia_core.limits import MAX_FILES, MAX_VIDEOS
from cilia_core.video.collecting import Ignored
from cilia_core.video.readers import open_video
from cilia_core.video.sources import HEADER_FIELDS, Part, Source

LOOSE = ""
"""The upload of files that come one by one, with no word on when they are complete."""


def set_details(change: Change, details: Details) -> None:
    change.check_open()
    if differences := list(_differences(Details.FromString(change.get("details")), details)):
        change.revise(**details_columns(details), due=True)
        change.note("changed the details", "; ".join(differences))


def details_columns(details: Details) -> dict[str, object]:
    words = details.patient, details.name, details.accession, details.specimen, details.birth_date
    return {
        "details": details.SerializeToString(),
        "patient": unicodedata.normalize("NFC", details.patient),
        "issuer": details.issuer,
        "search": folded(" ".join(words)),
    }


def folded(text: str) -> str:
    """Without case or accents, so that "dvorak" finds Dvořák."""
    letters = unicodedata.normalize("NFKD", text.replace("^", " ").casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def check_new_file(change: Change, upload: str, name: str) -> int:
    """Refuse a file that could not be added. Returns the bytes that the case holds so far."""
    change.check_open()
    if change.rows(files, files.c.upload == upload, files.c.name == name):
        raise Conflict(f"{name} is here already. Remove that one, or rename this.")
    if upload != LOOSE and change.rows(videos, videos.c.upload == upload):
        raise Conflict("That upload is finished. Begin another.")
    sums = sa.select(sa.func.count(), sa.func.sum(files.c.size))
    number, size = change.connection.execute(sums.where(files.c.case_id == change.case_id)).one()
    if number >= MAX_FILES:
        raise InputError(f"A case can have {MAX_FILES} files at most.")
    return int(size or 0)


def add_file(change: Change, upload: str, name: str, arrived: Path) -> Path:
    """Move in a synced file from `Store.incoming`. No user's text becomes part of its path."""
    check_new_file(change, upload, name)
    number, size = _next_number(change), arrived.stat().st_size
    change.insert(files, number=number, upload=upload, name=name, size=size, staged=upload != LOOSE)
    if upload == LOOSE and not change.get("ungrouped"):
        change.set(ungrouped=True)
        change.note("sent files", f"{name} first")
    make_folder(change.folder)
    path = arrived.replace(change.folder / str(number))
    for folder in path.parents[:3]:
        sync_names(folder)
    return path


def files_of(change: Change, upload: str) -> list[Part]:
    return load_files(change.connection, change.case_id, change.folder, upload)


def discard_upload(change: Change, upload: str) -> None:
    """Delete the files of an upload that was not finished."""
    staged = change.rows(files, files.c.upload == upload, files.c.staged)
    _discard(change, [row.number for row in staged])


def set_videos(
    change: Change,
    upload: str,
    sources: Sequence[Source],
    ignored: Sequence[Ignored],
    headers: Mapping[Source, Header] | None = None,
) -> list[int]:
    """Say which videos the files of an upload make up. Returns the numbers of the new ones.

    Any `headers` that were read beforehand spare others the wait for the store.
    """
    change.check_open()
    case = change.case()
    known = {_identity(v.given): v for v in (*case.videos, *case.removed) if v.upload == upload}
    names, added = {video.given.name for video in case.videos}, []
    for source in sources:
        header = headers[source] if headers else header_of(source)
        if (video := known.pop(_identity(source), None)) is None:
            added.append(_add_video(change, upload, source, header, names))
        elif video.given.parts != source.parts and not video.removal:  # more frames have come
            change.update(
                videos, videos.c.number == video.number, parts=_parts(source), header=asdict(header)
            )
    for video in (video for video in known.values() if not video.removal):
        if any(analysis.key.video == video.number for analysis in case.analyses):
            _mark_removed(change, video, "Its files became part of another video.")
        else:
            change.delete(videos, videos.c.number == video.number)
    if len(change.case().videos) > MAX_VIDEOS and upload != LOOSE:
        raise InputError(f"A case can have {MAX_VIDEOS} videos at most. Remove some.")
    change.update(files, files.c.upload == upload, staged=False)
    if upload == LOOSE:
        change.set(ungrouped=False)
    set_ignored(change, upload, ignored)
    return added


def set_ignored(change: Change, upload: str, ignored: Sequence[Ignored]) -> None:
    strays = [(stray.name, stray.reason) for stray in ignored]
    change.set(ignored=change.get("ignored") | {upload: strays}, due=True)


def set_options(change: Change, number: int, wanted: Source, header: Header) -> None:
    """Take the frame rate and other options of `wanted`, and ask for the video's analysis."""
    change.check_open()
    before, after = _options(change.case().video(number).given), _options(wanted)
    change.update(
        videos,
        videos.c.number == number,
        options=after,
        header=asdict(header),
        wanted=True,
        failures={},
    )
    change.set(due=True)
    if before != after:
        change.revise()
        stated = ", ".join(f"{name} {value}" for name, value in after.items())
        change.note("changed a video's options", f"{wanted.name}: {stated or 'none'}")


def remove_video(change: Change, number: int, reason: str) -> None:
    """Its files go, unless another video or a signed report needs them. The report says so."""
    change.check_open()
    case = change.case()
    _mark_removed(change, video := case.video(number), reason)
    kept = {key.video for signed in case.signed for key in signed.analyses}
    kept |= {other.number for other in case.videos if other is not video}
    needed = {p for v in (*case.videos, *case.removed) if v.number in kept for p in v.given.parts}
    _discard(change, [int(part.path.name) for part in set(video.given.parts) - needed])
    change.set(due=True)


def withdraw_video(change: Change, number: int, reason: str) -> None:
    """As `remove_video`, but its files stay, since no person has asked for this."""
    change.check_open()
    _mark_removed(change, change.case().video(number), reason)
    change.set(due=True)


def restore_video(change: Change, video: Video) -> None:
    """Bring back one that was withdrawn, with any review of it."""
    change.check_open()
    change.update(videos, videos.c.number == video.number, removal=None)
    change.revise(due=True)
    change.note("restored a video", video.given.name)


def _add_video(change: Change, upload: str, source: Source, header: Header, names: set[str]) -> int:
    # A video has the number of its first file. Each further stage position has one of its own.
    number = _next_number(change) if source.position else int(source.parts[0].path.name)
    others = (f"{source.name} ({copy})" for copy in count(2))
    name = next(n for n in others if n not in names) if source.name in names else source.name
    names.add(name)
    change.insert(
        videos,
        number=number,
        upload=upload,
        name=name,
        parts=_parts(source),
        position=source.position,
        options=_options(source),
        header=asdict(header),
        wanted=upload != LOOSE,
    )
    change.note("added a video", name)
    return number


def _mark_removed(change: Change, video: Video, reason: str) -> None:
    found = [a for a in change.case().analyses if a.key.video == video.number]
    automatic = [a.report.videos[0] for a in found if not a.report.videos[0].regions_chosen]
    removal = RemovedVideo(
        name=video.given.name,
        by=change.actor.signature(),
        reason=reason,
        result=automatic[-1] if automatic else None,
    )
    change.update(videos, videos.c.number == video.number, removal=removal.SerializeToString())
    change.note("removed a video", f"{video.given.name}: {reason or 'no reason was given'}")


def _discard(change: Change, numbers: Sequence[int]) -> None:
    for number in numbers:
        change.delete(files, files.c.number == number)
        change.connection.execute(trash.insert().values(path=f"{change.case_id}/{number}"))


def header_of(source: Source) -> Header:
    try:
        video = open_video(replace(source, fps=None))
    except InputError as error:
        return Header(problem=str(error))
    size = video.width, video.height, video.frames
    return Header("", *size, video.fps, video.fps_source, is_dicom=video.dicom is not None)


def _next_number(change: Change) -> int:
    number: int = change.get("last_number") + 1
    change.set(last_number=number)
    return number


def _identity(source: Source) -> tuple[Path, int]:
    return source.parts[0].path, source.position or 0


def _parts(source: Source) -> list[tuple[str, int]]:
    return [(part.name, int(part.path.name)) for part in source.parts]


def _options(source: Source) -> dict[str, object]:
    given = {name: getattr(source, name) for name in HEADER_FIELDS if name != "position"}
    return {name: value for name, value in given.items() if value is not None}


def _differences(before: Details, after: Details) -> Iterator[str]:
    def flat(details: Details) -> dict[str, object]:
        fields = *details.ListFields(), *details.conditions.ListFields()
        return {field.name: value for field, value in fields if field.name != "conditions"}

    old, new = flat(before), flat(after)
    for name in old | new:
        if old.get(name) != new.get(name):
            yield f"{name} from {old.get(name, 'nothing')} to {new.get(name, 'nothing')}"
