"""From a stored case to its report. Each video was analysed on its own; the gateway votes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Region, RegionEdit, Report
from cilia.v1.review_pb2 import CaseReport, ChosenRegion, Review
from cilia_cases import analysing, reviewing
from cilia_cases.case import Actor, Analysis, AnalysisKey, Case, Status, Video
from cilia_cases.errors import Conflict, Missing
from cilia_cases.store import Store
from cilia_client.client import Client
from cilia_core.clock import timestamp
from cilia_core.cohort.identity import check_patient
from cilia_core.errors import InputError
from cilia_core.video.sources import Source
from cilia_reports import case_wording
from cilia_reports.identity import completed, find_record, identity_of
from cilia_reports.rendering import FOR_THE_RECORD, Dossier, Format

MACHINE = Actor("Cilia")


class Outdated(Conflict):
    """Some of a case's analyses come from other models than those now in use."""


@dataclass(frozen=True)
class Analysed:
    video: Video
    found: Analysis
    """With the machine's own regions."""
    shown: Analysis
    """With a reader's regions, once those are analysed."""


def analysed(case: Case) -> list[Analysed]:
    """The videos of the case's unsigned report, in its order."""
    return [
        Analysed(video, found, case.analysis(video, chosen=True) or found)
        for video in case.videos
        if (found := case.analysis(video))
    ]


def outdated(case: Case, bundle: str) -> Iterator[tuple[Video, Source]]:
    """What must be analysed again before the models of `bundle` can vote on the case."""
    for video in case.videos:
        for chosen in False, True:
            analysis = case.analysis(video, chosen=chosen)
            if analysis and analysis.key.bundle != bundle and not case.problem(video):
                yield video, case.source(video, chosen=chosen)


def current_report(client: Client, store: Store, case: Case) -> CaseReport | None:
    """The signed report, or else the draft on the videos that are analysed so far, if any is."""
    if case.status is Status.SIGNED:
        return case.signed[-1].report
    if case.has_current_draft:
        return case.draft
    draft, refusal = None, None
    try:
        draft = _draft(client, case)
    except InputError as error:
        refusal = error
    if draft or case.draft_basis != case.basis:
        with store.changing(case.id, MACHINE) as change:
            analysing.keep_draft(change, case.basis, draft)
    if refusal:
        raise refusal
    return draft


def current_dossier(
    client: Client, store: Store, case: Case, formats: set[Format], lab: str
) -> Dossier:
    """No document rests on a part of the videos."""
    if case.status is Status.SIGNED:
        return signed_dossier(store, case, len(case.signed), formats)
    if not (case.is_complete and (draft := current_report(client, store, case))):
        raise Missing("There is no report until every video is analysed, or removed.")
    report = CaseReport(lab=lab)
    report.MergeFrom(draft)
    sources = [case.source(video) for video in case.videos]
    return _dossier(store, case, report, shown_keys(case), sources, formats)


def signed_dossier(store: Store, case: Case, version: int, formats: set[Format]) -> Dossier:
    pdf, signed = store.signed_pdf(case.id, version), case.signed[version - 1]
    dossier = _dossier(
        store, case, signed.report, signed.analyses, case.signed_sources(signed), formats
    )
    return replace(
        dossier, pdf=pdf, superseded=case.signed[version - 2].report if version > 1 else None
    )


def shown_keys(case: Case) -> Sequence[AnalysisKey]:
    """The analysis behind each video of `current_report`."""
    if case.status is Status.SIGNED:
        return case.signed[-1].analyses
    return [each.shown.key for each in analysed(case)]


def sign(client: Client, store: Store, case: Case, basis: str, signer: Actor, lab: str) -> None:
    """`basis` is that of the case as the signer saw it."""
    from cilia_reports.pdf import to_pdf

    reviewing.check_signable(case, basis)
    dossier = current_dossier(client, store, case, set(), lab)
    dossier.case.signature.CopyFrom(signer.signature())
    pdf = to_pdf(dossier.case, dossier.evidence)
    with store.changing(case.id, signer) as change:
        reviewing.sign(change, basis, dossier.case, shown_keys(case), pdf)


def _dossier(
    store: Store,
    case: Case,
    report: CaseReport,
    keys: Sequence[AnalysisKey],
    sources: Sequence[Source],
    formats: set[Format],
) -> Dossier:
    record = None
    if formats & FOR_THE_RECORD:
        record = find_record(report.details.patient, identity_of(report.details), sources)
    return Dossier(report, analysing.load_evidence(store.database, case.id, keys), record)


def _draft(client: Client, case: Case) -> CaseReport | None:
    if not (videos := analysed(case)):
        return None
    bundles = {analysis.key.bundle for each in videos for analysis in (each.found, each.shown)}
    if bundles != {client.describe().bundle.id}:
        raise Outdated("The models have changed, so the videos are being analysed again.")
    dicom = [case.source(each.video) for each in videos if each.video.header.is_dicom]
    details = completed(case.details, dicom)
    check_patient(
        dicom, AnalyzeOptions(patient=details.patient, pseudonymised=details.pseudonymised)
    )

    review = Review(conclusion=case.review.conclusion, comment=case.review.comment)
    found, shown = (
        _gathered(case, [v.found for v in videos]),
        _gathered(case, [v.shown for v in videos]),
    )
    found.patient = shown.patient = details.patient
    for index, each in enumerate(videos):
        if each.video.number in case.review.videos:
            review.videos[index].CopyFrom(case.review_of(each.video))
        if each.shown is not each.found:
            edits = _edits(found.videos[index].regions, review.videos[index].regions)
            shown.videos[index].region_edits.extend(edits)
    contents = [
        (v.found.report.videos[0].sha256, v.video.given.identity_within_file) for v in videos
    ]
    copies = [index for index, content in enumerate(contents) if content in contents[:index]]
    draft = CaseReport(
        case_id=case.id,
        details=details,
        analysed_at=timestamp(max(each.shown.made_at for each in videos)),
        machine=client.conclude(found, copies=copies),
        reviewed=client.conclude(shown, review, copies),
        review=review,
        removed=[video.removal for video in case.removed if video.removal],
        version=len(case.signed) + 1,
        amendment_reason=case.amendment_reason,
        second_read=case.second_read,
    )
    traces = [case_wording.removal(video) for video in draft.removed if video.HasField("result")]
    for report in draft.machine, draft.reviewed:
        report.reasons.extend(traces)
    return draft


def _gathered(case: Case, analyses: Sequence[Analysis]) -> Report:
    """The results of single videos in one Report, which has no verdict yet."""
    first = analyses[0].report
    report = Report(
        format_version=first.format_version,
        conditions=case.details.conditions,
        provenance=first.provenance,
        videos=(analysis.report.videos[0] for analysis in analyses),
    )
    report.provenance.devices[:] = sorted(
        {d for a in analyses for d in a.report.provenance.devices}
    )
    for analysis in analyses:
        for stage, seconds in analysis.report.timings_s.items():
            report.timings_s[stage] += seconds
    for stray in case.ignored:
        report.ignored.add(name=stray.name, reason=stray.reason)
    return report


def _edits(found: Sequence[Region], chosen: Sequence[ChosenRegion]) -> Iterator[RegionEdit]:
    remaining = dict(enumerate(found))
    for region in chosen:
        if not region.HasField("origin") or (old := remaining.pop(region.origin, None)) is None:
            yield RegionEdit(after=region.box)
        elif old.box != region.box:
            yield RegionEdit(before=old.box, label_before=old.label, after=region.box)
    yield from (RegionEdit(before=old.box, label_before=old.label) for old in remaining.values())
