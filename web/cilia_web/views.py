"""A case as the API shows it."""

from dataclasses import asdict, replace

from cilia.v1.report_pb2 import VideoResult
from cilia.v1.review_pb2 import CaseReport, Review, VideoReview
from cilia_cases.case import Case, Status, Video
from cilia_cases.worklist import Entry
from cilia_client.casework import Outdated, current_report, shown_keys
from cilia_core.errors import CiliaError
from cilia_reports import case_wording, wording
from cilia_web import details, downloads, schemas, steps
from cilia_web.advice import advice
from cilia_web.desk import Desk
from cilia_web.layers import Outline
from cilia_web.phrasing import for_the_page


def entry_view(entry: Entry) -> schemas.Entry:
    return schemas.Entry(
        id=entry.id,
        origin=entry.origin,
        created_at=entry.created_at,
        status=entry.status,
        patient=entry.details.patient,
        name=case_wording.person(entry.details.name),
        birth_date=entry.details.birth_date,
        accession=entry.details.accession,
        sample=case_wording.sample(entry.details),
        collected_on=entry.details.collected_on,
        verdict=entry.verdict,
        conclusion=entry.conclusion,
    )


def case_view(desk: Desk, case: Case, blind: bool) -> schemas.Case:
    """A `blind` one holds nothing that the machine or another reader thinks of the beat."""
    waiting = [video.number for video, _ in case.waiting()]
    problems = [
        problem for video in case.videos if video.wanted and (problem := case.problem(video))
    ]
    report = None
    try:
        report = current_report(desk.client, desk.store, case)
    except Outdated:
        waiting = waiting or [video.number for video in case.videos if not problems]
    except CiliaError as error:
        problems.append(str(error))
    keys = shown_keys(case) if report else []
    outlines = [desk.outline(case.id, key) for key in keys]
    is_done = report is not None and case.is_complete and not waiting
    ended: schemas.State = "done" if is_done else "failed" if problems else "idle"
    results = {}
    if report:
        for index, (key, outline) in enumerate(zip(keys, outlines, strict=True)):
            results[key.video] = _video_result(report, index, outline, blind)
    shown = replace(case, review=Review()) if blind else case
    numbers = [video.number for video in case.videos]
    return schemas.Case(
        id=case.id,
        state="running" if waiting else ended,
        videos=[_video(shown, v, results.get(v.number), v.number in waiting) for v in case.videos],
        settings=_settings(shown),
        progress=schemas.Progress(
            video=numbers.index(waiting[0]), videos=len(numbers), stage=case.stage or "wait"
        )
        if waiting
        else None,
        result=_result(desk, report) if report and is_done and not blind else None,
        error=for_the_page(next(iter(problems), "")),
        expires_after_s=desk.settings.expire_s,
        status=case.status,
        revision=case.revision,
        basis=case.basis,
        blind=blind,
        details=details.flat(case.details),
        name=case_wording.person((report or case).details.name),
        unfinished=[
            schemas.Upload(id=upload, name=name, files=count)
            for upload, (name, count) in case.unfinished.items()
        ],
        ignored=[f"{stray.name}: {for_the_page(stray.reason)}" for stray in case.ignored],
        reading=None if blind else _reading(case, report),
    )


def _reading(case: Case, report: CaseReport | None) -> schemas.Reading:
    removals = [case_wording.removal(video.removal) for video in case.removed if video.removal]
    is_live = report is not None and case.status is not Status.SIGNED
    return schemas.Reading(
        conclusion=case.review.conclusion,
        comment=case.review.comment,
        undo=case.step_summary if case.can_undo and case.status is not Status.SIGNED else None,
        has_second_read=case.second_read is not None,
        signed=[case_wording.standing(signed.report) for signed in case.signed],
        standing=case_wording.standing(report) if report else "",
        verdicts=case_wording.verdicts(report) if report else {},
        reasons=list(report.machine.reasons) if report else [],
        measurements=wording.measurements(report.reviewed) if report else {},
        changes=[*case_wording.changes(report), *case_wording.comments(report)]
        if report
        else removals,
        notes=_notes(report) if report else [],
        advice=advice(report) if report and is_live else [],
    )


def _result(desk: Desk, case: CaseReport) -> schemas.Result:
    report = case.reviewed
    return schemas.Result(
        verdict=report.verdict,
        reasons=list(report.reasons),
        measurements=wording.measurements(report),
        notes=_notes(case),
        downloads=downloads.offered(desk.settings.formats, len(report.videos)),
    )


def _notes(case: CaseReport) -> list[str]:
    return [wording.DISCLAIMER, case.machine.provenance.bundle.validation]


def _settings(case: Case) -> schemas.Settings:
    known = details.flat(case.details)
    ends = known.normal_min_hz, known.normal_max_hz
    return schemas.Settings.model_construct(
        patient=known.patient,
        pseudonymised=known.pseudonymised,
        temperature_c=known.temperature_c,
        sample=known.sample,
        normal_range_hz=(ends[0], ends[1]) if ends[0] and ends[1] else None,
        videos={
            video.number: schemas.VideoSettings(
                fps=video.given.fps,
                pixel_size_um=video.given.pixel_size_um,
                channel=video.given.channel,
                regions=steps.chosen_regions(case, video),
            )
            for video in case.videos
        },
    )


def _video(
    case: Case, video: Video, result: schemas.VideoResult | None, waiting: bool
) -> schemas.Video:
    header, review = asdict(video.header), case.review_of(video)
    del header["is_dicom"]
    header["problem"] = for_the_page(video.header.problem)
    stated = {field.name: value for field, value in review.ListFields()}
    return schemas.Video(
        id=video.number,
        name=video.given.name,
        **header,
        failure=for_the_page(case.problem(video)) if video.wanted else "",
        waiting=waiting,
        result=result,
        review=schemas.VideoReview(
            **{n: stated[n] for n in schemas.VideoReview.model_fields if n in stated}
        ),
    )


def _video_result(
    case: CaseReport, index: int, outline: Outline, blind: bool
) -> schemas.VideoResult:
    found = case.machine.videos[index]
    video = found if blind else case.reviewed.videos[index]
    review = case.review.videos.get(index, VideoReview())
    findings = [*(finding.message for finding in video.findings), *wording.edits(video)]
    return schemas.VideoResult(
        summary=""
        if blind
        else f"Regions: {wording.tally(video)}. Frequency: {wording.frequency(video)}.",
        findings=[] if blind else findings,
        measurements={} if blind else wording.measurements(video),
        set_aside=video.set_aside and not blind,
        found_set_aside=found.set_aside and not blind,
        view=video.view,
        fps=video.fps,
        first_frame=video.first_frame,
        last_frame=video.last_frame,
        frequency_range_hz=None if blind else outline.frequency_range_hz,
        layers=[] if blind else list(outline.layers),
        regions=[
            _region(video, number, found, review, blind) for number in range(len(video.regions))
        ],
    )


def _region(
    video: VideoResult, index: int, found: VideoResult, review: VideoReview, blind: bool
) -> schemas.RegionResult:
    region, origin = video.regions[index], index if index < len(found.regions) else None
    if video.regions_chosen and index < len(review.regions):
        origin = review.regions[index].origin if review.regions[index].HasField("origin") else None
    given = next((given.label for given in review.labels if given.box == region.box), "")
    return schemas.RegionResult(
        **steps.sides(region.box),
        origin=origin,
        label="" if blind else region.label,
        given_label="" if blind else given,
        machine_label=""
        if blind
        else next((r.label for r in found.regions if r.box == region.box), ""),
        measurements={} if blind else wording.measurements(region),
    )
