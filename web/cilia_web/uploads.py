"""The files of one case, and the videos that they make up."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from cilia_cases import contents
from cilia_cases.case import Actor, Case
from cilia_cases.errors import Conflict
from cilia_cases.store import Store
from cilia_client.casework import MACHINE
from cilia_core.errors import InputError
from cilia_core.video.collecting import Found, Ignored
from cilia_core.video.grouping import SYSTEM_FOLDER, group, is_system_folder
from cilia_core.video.readers import each_position
from cilia_core.video.sources import Part, Source
from cilia_reports.identity import completed


def find_videos(files: Iterable[Part]) -> Found:
    """A file's name includes its folders, if any."""
    found = Found()
    folders: dict[str, list[Part]] = {}
    for file in files:
        folder, _, name = file.name.rpartition("/")
        if any(step.strip(".") and is_system_folder(step) for step in folder.split("/")):
            found.ignored.append(Ignored(file.name, f"in {SYSTEM_FOLDER}"))
        else:
            folders.setdefault(folder, []).append(replace(file, name=name))
    for folder, parts in folders.items():
        grouping, prefix = group(parts), f"{folder}/" if folder else ""
        videos = list(grouping.videos)
        for file, reason in grouping.ignored.items():
            # As on the command line, a file that was given by itself is read or refused.
            if folder or file.name.startswith("."):
                found.ignored.append(Ignored(prefix + file.name, reason))
            else:
                videos.append((file,))
        for video in videos:
            whole = folder and grouping.is_one_series
            name = folder if whole else prefix + video[0].name
            found.sources.extend(each_position(Source(name, video)))
    return found


def finish_upload(store: Store, case: Case, upload: str, sent: int, actor: Actor) -> None:
    """Asking again after a lost answer changes nothing."""
    files = store.files(case.id, upload)
    if upload not in case.unfinished and any(
        v.upload == upload for v in (*case.videos, *case.removed)
    ):
        return
    if len(files) != sent:
        raise Conflict(
            f"Only {len(files)} of its {sent} files have come. Discard them, and add it again."
        )
    found = find_videos(files)
    headers = {source: contents.header_of(source) for source in found.sources}
    known = case.details
    with suppress(InputError):  # the case then says what contradicts what
        known = completed(case.details, [s for s in found.sources if headers[s].is_dicom])
    with store.changing(case.id, actor) as change:
        if contents.files_of(change, upload) != files:
            raise Conflict("The upload changed while it was being finished. Finish it again.")
        contents.set_videos(change, upload, found.sources, found.ignored, headers)
        if change.case().details == case.details:
            contents.set_details(change, known)


def sort_loose_files(store: Store, case: Case) -> Case:
    """The case, once the files that came one by one are sorted into videos.

    Headers are read before the case is locked, since a large movie's can take seconds.
    """
    headers = {replace(v.given, fps=None, pixel_size_um=None): v.header for v in case.videos}
    files = store.files(case.id, contents.LOOSE)
    found = find_videos(files)
    headers |= {s: contents.header_of(s) for s in found.sources if s not in headers}
    with store.changing(case.id, MACHINE) as change:
        if contents.files_of(change, contents.LOOSE) == files:
            contents.set_videos(change, contents.LOOSE, found.sources, found.ignored, headers)
        return change.case()
