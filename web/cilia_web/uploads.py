"""The files of one case, and the videos that they make up."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from cilia_core.errors import InputError
from cilia_core.video.collecting import HIDDEN_PREFIXES, is_named_by_its_folder, videos_among
from cilia_core.video.readers import open_video
from cilia_core.video.sources import Part, Source
from cilia_web import schemas


def find_videos(files: Iterable[Part]) -> dict[int, Source]:
    """By the number of each one's first file. A file's name includes its folders, if any."""
    folders: dict[str, list[Part]] = {}
    for file in files:
        folder, _, name = file.name.rpartition("/")
        if not any(step.startswith(HIDDEN_PREFIXES) for step in file.name.split("/")):
            folders.setdefault(folder, []).append(replace(file, name=name))
    sources = [source for folder, parts in folders.items() for source in _videos_in(folder, parts)]
    return dict(sorted((int(source.parts[0].path.name), source) for source in sources))


def describe(number: int, source: Source) -> schemas.Video:
    try:
        video = open_video(source)
    except InputError as error:
        return schemas.Video(id=number, name=source.name, problem=str(error))
    facts = {f: getattr(video, f) for f in ("width", "height", "frames", "fps", "fps_source")}
    return schemas.Video(id=number, name=source.name, **facts)


def _videos_in(folder: str, files: list[Part]) -> Iterator[Source]:
    videos = videos_among(files)
    if not folder:  # as on the command line, a file given by itself is never passed over
        used = {part for video in videos for part in video}
        videos += [(file,) for file in files if file not in used]
    for parts in videos:
        whole = folder and is_named_by_its_folder(videos)
        yield Source(folder if whole else f"{folder}/{parts[0].name}".removeprefix("/"), parts)
