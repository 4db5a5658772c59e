"""The files of one case, and the videos that they make up."""

from collections.abc import Iterable
from dataclasses import replace

from cilia_core.errors import InputError
from cilia_core.video.collecting import Found, Ignored
from cilia_core.video.grouping import SYSTEM_FOLDER, group, is_system_folder
from cilia_core.video.readers import each_position, open_video
from cilia_core.video.sources import Part, Source
from cilia_web import schemas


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


def describe(number: int, source: Source) -> schemas.Video:
    try:
        video = open_video(source)
    except InputError as error:
        return schemas.Video(id=number, name=source.name, problem=str(error))
    facts = {f: getattr(video, f) for f in ("width", "height", "frames", "fps", "fps_source")}
    return schemas.Video(id=number, name=source.name, **facts)
