"""A request to analyse a whole case, whose settings are details, options and regions at once."""

from dataclasses import replace

from cilia_cases import contents
from cilia_cases.case import Actor, Case
from cilia_cases.store import Store
from cilia_core.cohort.identity import open_patient
from cilia_core.errors import InputError
from cilia_core.limits import MAX_VIDEOS
from cilia_web import details, schemas, steps


def request_analysis(store: Store, case: Case, settings: schemas.Settings, actor: Actor) -> None:
    """Where people have accounts, what the settings leave out stays as it is."""
    if not 0 < (count := len(case.videos)) <= MAX_VIDEOS:
        raise InputError(f"A case needs 1 to {MAX_VIDEOS} videos to analyse, and has {count}.")
    merges = bool(actor.account)
    own = {video.number: schemas.VideoSettings() for video in case.videos}
    own |= {case.video(number).number: given for number, given in settings.videos.items()}
    options = {n: own[n].model_dump(exclude_unset=merges, exclude={"regions"}) for n in own}
    videos = [replace(v, given=replace(v.given, **options[v.number])) for v in case.videos]
    open_patient(list(map(case.source, videos)))
    headers = [contents.header_of(video.given) for video in videos]

    values = settings.model_dump(mode="json", exclude_unset=merges, exclude={"videos"})
    if "normal_range_hz" in values:
        ends = values.pop("normal_range_hz") or (None, None)
        values["normal_min_hz"], values["normal_max_hz"] = ends
    with store.changing(case.id, actor, case.revision) as change:
        contents.set_details(change, details.changed(case.details, values))
        for video, header in zip(videos, headers, strict=True):
            contents.set_options(change, video.number, video.given, header)
        for number, given in own.items():
            if "regions" in given.model_fields_set or not merges:
                step = schemas.VideoStep(revision=case.revision, regions=given.regions)
                steps.review_video(change, number, step)
