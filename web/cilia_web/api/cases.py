"""The worklist, and each case as a whole."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from cilia_cases import contents, worklist
from cilia_cases.analysing import load_evidence
from cilia_cases.case import Case, Role, Status
from cilia_cases.change import DOWNLOADED
from cilia_cases.errors import Conflict, Missing
from cilia_cases.export import export_case
from cilia_client import casework
from cilia_core.errors import CiliaError
from cilia_core.limits import MAX_NAME_LENGTH
from cilia_core.video.sources import CHUNK_BYTES
from cilia_reports import wording
from cilia_reports.json_form import to_json
from cilia_reports.rendering import render
from cilia_web import details, downloads, layers, schemas
from cilia_web.analysis_request import request_analysis
from cilia_web.api.access import BYTES, AsAdmin, AsTechnician, AsViewer, Caller, Calling, Visit
from cilia_web.views import entry_view

router = APIRouter(prefix="/cases")
_MAX_SAMPLES = 20


@router.get("")
def list_cases(
    caller: Calling,
    search: Annotated[str, Query(max_length=MAX_NAME_LENGTH)] = "",
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=1 << 30)] = 0,
) -> list[schemas.Entry]:
    """The newest first. `search` looks in the ID, name, birth date, accession and specimen."""
    query = worklist.Query(search, status, limit=limit, offset=offset)
    return list(map(entry_view, _listed(caller, query)))


@router.post("", status_code=201)
def create_case(caller: Calling) -> schemas.Case:
    """A place for the videos of one sample. Without a store, only this session can reach it."""
    caller.require(Role.TECHNICIAN)
    return Visit(caller, caller.desk.create(caller.actor, caller.session)).view()


@router.get("/{case_id}")
def get_case(visit: AsViewer) -> schemas.Case:
    """Its videos, and the progress or result of its analysis."""
    if visit.caller.actor.account:
        visit.desk.store.note_visit(visit.case_id, visit.caller.actor)
    return visit.view()


@router.delete("/{case_id}", status_code=204)
def delete_case(visit: AsAdmin) -> None:
    """Deletes its videos, results and signed reports, for good."""
    visit.desk.delete(visit.case_id, visit.caller.actor)


@router.patch("/{case_id}/details")
def change_details(visit: AsTechnician, given: schemas.NewDetails) -> schemas.Case:
    """Changes the fields that are given. Null clears one."""
    values = given.model_dump(mode="json", exclude_unset=True, exclude={"revision"})
    with visit.changing(given.revision) as change:
        contents.set_details(change, details.changed(change.case().details, values))
    return visit.view()


@router.post("/{case_id}/analysis", status_code=202)
def analyze(visit: AsTechnician, settings: schemas.Settings) -> schemas.Case:
    """Analyses each video that needs it. Get the case until it is no longer running.

    Without accounts, the settings replace the last ones. With accounts, those left out stay.
    """
    if any("regions" in video.model_fields_set for video in settings.videos.values()):
        visit.caller.require(Role.READER)
    request_analysis(visit.desk.store, visit.sighted(), settings, visit.caller.actor)
    visit.desk.analysts.wake()
    return visit.view()


@router.get("/{case_id}/samples")
def list_samples(visit: AsViewer) -> list[schemas.PatientSample]:
    """The latest cases that have this patient's ID and issuer, the oldest of them first."""
    desk, own = visit.desk, visit.case().details
    query = worklist.Query(same_patient_as=own, limit=_MAX_SAMPLES)
    samples = []
    for entry in reversed(_listed(visit.caller, query) if own.patient else []):
        measurements = {}
        with suppress(CiliaError):  # its own page says what is wrong
            case = Visit(visit.caller, entry.id).sighted()
            if case.is_complete and (
                report := casework.current_report(desk.client, desk.store, case)
            ):
                measurements = wording.measurements(report.reviewed)
        samples.append(schemas.PatientSample(**dict(entry_view(entry)), measurements=measurements))
    return samples


@router.get("/{case_id}/trail")
def get_trail(visit: AsViewer) -> list[schemas.Event]:
    """Who did what to the case, from the first event on."""
    events = visit.desk.store.trail(visit.sighted().id)
    return [schemas.Event(**{n: getattr(e, n) for n in schemas.Event.model_fields}) for e in events]


@router.get(
    "/{case_id}/results/{name}",
    response_class=Response,
    responses={200: {"content": {"*/*": BYTES}}},
)
def download(
    visit: AsViewer,
    name: str,
    version: Annotated[
        int | None, Query(ge=1, le=1 << 20, description="Of a signed report.")
    ] = None,
    basis: Annotated[str | None, Query(description="Refuse unless the case still has it.")] = None,
) -> Response:
    """One of the result's downloads, or a video's layer, such as mask-ID.png."""
    desk, case = visit.desk, visit.sighted()
    if layer := re.fullmatch(r"([a-z]+)-(\d{1,9})\.png", name):
        return Response(_layer(visit, case, layer[1], int(layer[2])), media_type="image/png")
    if basis not in (None, case.basis):
        raise Conflict("The case has changed since you last saw it. Look again, and then download.")
    if not (formats := downloads.formats_for(name)) <= desk.settings.formats:
        raise Missing("This server does not offer that format.")
    if version:
        dossier = casework.signed_dossier(desk.store, case, version, formats)
    else:
        dossier = casework.current_dossier(
            desk.client, desk.store, case, formats, desk.settings.lab
        )
    content = next((content for made, content in render(dossier, formats) if made == name), None)
    if name == downloads.CASE_REPORT:
        content = to_json(dossier.case).encode()
    if content is None:
        raise Missing("There is no such result.")
    with desk.store.changing(case.id, visit.caller.actor) as change:
        change.note(DOWNLOADED, name)
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Response(
        content, headers=downloads.attachment(dossier.case.details, name), media_type=kind
    )


@router.get(
    "/{case_id}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": BYTES}}},
)
def export(visit: AsAdmin) -> StreamingResponse:
    """Its videos, analyses, review, signed reports and audit trail."""
    case, store = visit.sighted(), visit.desk.store
    with ExitStack() as stack:
        path = stack.enter_context(store.incoming()) / "case.zip"
        export_case(store, case.id, path, visit.caller.actor)
        file = stack.enter_context(path.open("rb"))
        held = stack.pop_all()

    def chunks() -> Iterator[bytes]:
        with held:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    return StreamingResponse(
        chunks(), 200, downloads.attachment(case.details, "case.zip"), "application/zip"
    )


def _listed(caller: Caller, query: worklist.Query) -> list[worklist.Entry]:
    mine = replace(query, owner=caller.session if caller.desk.is_temporary else None)
    return worklist.list_cases(caller.desk.store.database, mine, caller.actor)


def _layer(visit: Visit, case: Case, name: str, number: int) -> bytes:
    for analysis in case.analyses:
        if analysis.key.video == number and analysis.key in casework.shown_keys(case):
            evidence = load_evidence(visit.desk.store.database, case.id, [analysis.key])
            return layers.layer(name, analysis.report.videos[0], evidence)
    raise Missing("There is no such result. Analyse first.")
