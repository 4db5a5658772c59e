"""What readers do to a case: review it step by step, read it a second time, sign and amend it."""

from collections.abc import Sequence

import sqlalchemy as sa

from cilia.v1.review_pb2 import CaseReport, Review, SecondRead
from cilia_cases.case import Actor, AnalysisKey, Case, Status
from cilia_cases.change import Change
from cilia_cases.errors import Conflict, Forbidden
from cilia_cases.schema import events, reviews, signed_reports
from cilia_core.errors import InputError
from cilia_core.vocabulary import Use

_REVIEWED, _UNDID, _ASKED, _SIGNED = "reviewed", "undid", "asked for a second read", "signed"
_OF_FIRST_READERS = _REVIEWED, _UNDID, _ASKED, _SIGNED


def save_review(change: Change, review: Review, summary: str) -> None:
    """One step, which `summary` puts into words. The keys of `review.videos` are their numbers."""
    change.check_open()
    case = change.case()
    if any(video.use and not video.reason.strip() for video in review.videos.values()):
        raise InputError(f"Give the reason for which a video is {' or '.join(Use)}.")
    if review != case.review:
        change.insert(
            reviews, step=case.step + 1, summary=summary, review=review.SerializeToString()
        )
        _after_step(change, _REVIEWED, summary)


def undo(change: Change) -> None:
    """Take back the last step. The audit trail keeps both."""
    change.check_open()
    if not (case := change.case()).can_undo:
        raise Conflict("There is no step to undo.")
    change.delete(reviews, reviews.c.step == case.step)
    _after_step(change, _UNDID, case.step_summary)


def ask_second_read(change: Change, wanted: bool) -> None:
    """While it is awaited, the case is blind to all but its first readers."""
    change.check_open()
    case = change.case()
    if not change.actor.account:
        raise Conflict("A second read needs accounts, to tell the two readers apart.")
    if case.second_read:
        raise Conflict("This case has had its second read.")
    change.revise(status=Status.SECOND_READ if wanted else Status.IN_REVIEW)
    change.note(_ASKED if wanted else "withdrew the request for a second read")


def give_second_read(change: Change, conclusion: str, comment: str) -> None:
    if change.get("status") != Status.SECOND_READ:
        raise Conflict("No second read is awaited for this case.")
    if not is_blind(change.connection, change.case_id, change.actor):
        raise Forbidden("You have reviewed this case. Ask another reader for the second read.")
    read = SecondRead(conclusion=conclusion, comment=comment, signature=change.actor.signature())
    change.revise(second_read=read.SerializeToString(), status=Status.IN_REVIEW, due=True)
    change.note("gave a second read", conclusion)


def is_blind(connection: sa.Connection, case_id: str, actor: Actor) -> bool:
    """For a case that awaits its second read: whether this person could still give it."""
    own = events.c.case_id == case_id, events.c.account == actor.account
    return not connection.scalar(
        sa.select(sa.exists().where(*own, events.c.action.in_(_OF_FIRST_READERS)))
    )


def check_signable(case: Case, basis: str) -> None:
    """`basis` is that of the case as the signer saw it."""
    if case.status is Status.SIGNED:
        raise Conflict("This report is signed already.")
    if case.basis != basis:
        raise Conflict("The case has changed since you last saw it. Look again, and then sign.")
    if case.status is Status.SECOND_READ:
        raise Conflict("A second read is awaited. Wait for it, or withdraw the request.")
    if not case.is_complete or case.unfinished:
        raise Conflict("Not every video is analysed. Wait for each, or remove it.")
    if not case.review.conclusion:
        raise Conflict("Choose your conclusion before you sign.")


def sign(
    change: Change, basis: str, report: CaseReport, analyses: Sequence[AnalysisKey], pdf: bytes
) -> None:
    """Keep a report that bears its signature, as it is and for good."""
    check_signable(case := change.case(), basis)
    change.insert(
        signed_reports,
        version=len(case.signed) + 1,
        last_step=case.step,
        analyses=analyses,
        report=report.SerializeToString(),
        pdf=pdf,
    )
    change.revise(status=Status.SIGNED, verdict=report.machine.verdict, draft=None, due=False)
    change.note(_SIGNED, f"version {len(case.signed) + 1}, as {report.signature.name}")


def amend(change: Change, reason: str) -> None:
    """Open a signed case again. Its report stands until the next one is signed."""
    if change.get("status") != Status.SIGNED:
        raise Conflict("Only a signed report can be amended.")
    if not reason.strip():
        raise InputError("Give the reason for the amendment.")
    change.revise(status=Status.IN_REVIEW, amendment_reason=reason, due=True)
    change.note("began an amendment", reason)


def _after_step(change: Change, action: str, summary: str) -> None:
    case = change.case()
    status = Status.IN_REVIEW if case.status is Status.NEW else case.status
    change.revise(status=status, conclusion=case.review.conclusion, due=True)
    change.note(action, summary)
