"""Review and sign-off. A call gives the `revision` or `basis` of the case as the reader saw it."""

from dataclasses import replace

from fastapi import APIRouter

from cilia_cases import reviewing
from cilia_cases.accounts import check_signer
from cilia_client import casework
from cilia_web import schemas, steps
from cilia_web.api.access import AsReader

router = APIRouter(prefix="/cases/{case_id}")


@router.patch("/review")
def review_case(visit: AsReader, step: schemas.CaseStep) -> schemas.Case:
    """Sets the conclusion or the comment."""
    visit.sighted()
    with visit.changing(step.revision) as change:
        steps.review_case(change, step)
    return visit.view()


@router.patch("/videos/{video_id}/review")
def review_video(visit: AsReader, video_id: int, step: schemas.VideoStep) -> schemas.Case:
    """Changes the fields that are given. Null clears one. Only new `regions` need an analysis."""
    visit.sighted()
    with visit.changing(step.revision) as change:
        steps.review_video(change, video_id, step)
    return visit.view()


@router.post("/undo")
def undo(visit: AsReader, step: schemas.Step) -> schemas.Case:
    """Takes back the last step of the review."""
    visit.sighted()
    with visit.changing(step.revision) as change:
        reviewing.undo(change)
    return visit.view()


@router.post("/second-read-request")
def ask_second_read(visit: AsReader, request: schemas.SecondReadRequest) -> schemas.Case:
    """Until another reader has given it, only the first readers see any result."""
    visit.sighted()
    with visit.changing(request.revision) as change:
        reviewing.ask_second_read(change, request.wanted)
    return visit.view()


@router.post("/second-read")
def give_second_read(visit: AsReader, read: schemas.SecondRead) -> schemas.Case:
    """It cannot be changed afterwards."""
    with visit.changing() as change:
        reviewing.give_second_read(change, read.conclusion, read.comment)
    return visit.view()


@router.post("/signature")
def sign(visit: AsReader, signing: schemas.Signing) -> schemas.Case:
    """Signs the report, which then never changes."""
    desk, signer = visit.desk, visit.caller.actor
    if not signer.account:
        check_signer(signing.name)
        signer = replace(signer, name=signing.name.strip())
    casework.sign(
        desk.client, desk.store, visit.sighted(), signing.basis, signer, desk.settings.lab
    )
    return visit.view()


@router.post("/amendment")
def amend(visit: AsReader, amendment: schemas.Amendment) -> schemas.Case:
    """Opens a signed case again. Its next signed report supersedes the last."""
    with visit.changing(amendment.revision) as change:
        reviewing.amend(change, amendment.reason)
    return visit.view()
