"""Signing in and out."""

import hmac
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from cilia_core.rpc import telemetry
from cilia_web import schemas
from cilia_web.api.access import COOKIE, Calling, Cookie, find_caller
from cilia_web.desk import Desk

router = APIRouter()
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@router.get("/sign-in")
def get_requirements(request: Request) -> schemas.Requirements:
    """What it takes to begin a session here."""
    state = request.app.state
    return schemas.Requirements(token=bool(state.token), account=bool(state.desk.accounts.users()))


@router.post("/session", status_code=204)
def begin_session(
    request: Request,
    response: Response,
    cookie: Cookie,
    bearer: Bearer,
    given: schemas.Credentials | None = None,
) -> None:
    """Sets the cookie that every other call needs. It takes the token, if the server has one."""
    desk: Desk = request.app.state.desk
    given, token = given or schemas.Credentials(), request.app.state.token
    if not given.account and find_caller(request, cookie):
        return
    if token and not hmac.compare_digest(
        token.encode(), (bearer.credentials if bearer else "").encode()
    ):
        raise HTTPException(401, "A valid token is required.", {"WWW-Authenticate": "Bearer"})
    if not (secret := desk.accounts.begin_session(given.account, given.password, token)):
        telemetry.log("refused", status=401)
        raise HTTPException(401, "The account or the password is wrong.")
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https")
    response.set_cookie(COOKIE, secret, httponly=True, samesite="strict", secure=secure)


@router.get("/session")
def get_session(caller: Calling) -> schemas.Session:
    actor, settings = caller.actor, caller.desk.settings
    return schemas.Session(
        account=actor.account,
        name=actor.name,
        role=caller.role,
        lab=settings.lab,
        expires_after_s=settings.expire_s,
    )


@router.delete("/session", status_code=204)
def end_session(caller: Calling, response: Response) -> None:
    caller.desk.accounts.end_session(caller.session)
    response.delete_cookie(COOKIE)
