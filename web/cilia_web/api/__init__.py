"""The HTTP API. Each route only converts, calls and converts back."""

from fastapi import APIRouter

from cilia_web.api import cases, files, review, sessions, videos

router = APIRouter(prefix="/api")
for part in sessions, cases, files, videos, review:
    router.include_router(part.router)
