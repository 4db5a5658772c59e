"""Serves the page and the API."""

import mimetypes
import socket
import ssl
from collections.abc import Collection, Sequence

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from cilia_cases.errors import Conflict, Forbidden, Missing
from cilia_core import __version__
from cilia_core.cli.program import stop_signal
from cilia_core.errors import CiliaError, InputError
from cilia_core.rpc import telemetry
from cilia_core.rpc.security import Security, address_taken, split_address, with_port
from cilia_web.api import router
from cilia_web.desk import Desk
from cilia_web.guard import Guard
from cilia_web.phrasing import for_the_page

_STATUS: dict[type[Exception], int] = {
    InputError: 422,
    RequestValidationError: 422,
    Forbidden: 403,
    Missing: 404,
    Conflict: 409,
    CiliaError: 503,
    ClientDisconnect: 400,
    TimeoutError: 408,
    OSError: 507,
}
_MEDIA_TYPES = {
    ".css": "text/css",
    ".csv": "text/csv",
    ".dcm": "application/dicom",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".pdf": "application/pdf",
    ".svg": "image/svg+xml",
}
"""Windows' registry may call a script plain text, and a browser then refuses to run the page."""


def allowed_hosts(listen: str, others: Sequence[str]) -> set[str]:
    host, _ = split_address(listen)
    if host in ("0.0.0.0", "::") and not others:
        raise InputError(f"{listen} is every address. Give the name that browsers use with --host.")
    return {name.lower().strip("[]") for name in (host, *others, "localhost", "127.0.0.1", "::1")}


def create_app(desk: Desk, token: str | None) -> FastAPI:
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = FastAPI(
        title="Cilia",
        version=__version__,
        docs_url=None,  # its two viewers load their scripts from another site
        redoc_url=None,
        # A request's address holds a file's name, and must not reach a collector.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(_STATUS, _explain),
    )
    app.state.desk, app.state.token = desk, token or ""
    app.include_router(router)
    app.mount("/", StaticFiles(packages=[(__package__, "static")], html=True))
    return app


def serve(desk: Desk, listen: str, hosts: Collection[str], security: Security) -> None:
    """Until Ctrl+C or SIGTERM."""
    host, port = split_address(listen)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError:
        raise address_taken(listen) from None
    config = uvicorn.Config(
        Guard(create_app(desk, security.token), hosts),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
        ssl_certfile=security.tls_cert,
        ssl_keyfile=security.tls_key,
        ssl_ca_certs=security.tls_client_ca and str(security.tls_client_ca),
        ssl_cert_reqs=ssl.CERT_REQUIRED if security.tls_client_ca else ssl.CERT_NONE,
    )
    address = with_port(listen, listener.getsockname()[1])
    scheme = "https" if security.tls_cert else "http"
    stop_signal()  # uvicorn raises the signal again as it ends, which would skip the clean-up
    telemetry.log("serving", role="web", address=address, url=f"{scheme}://{address}")
    uvicorn.Server(config).run([listener])


async def _explain(request: Request, error: Exception) -> JSONResponse:
    """Every refusal is one `detail` for the user to read."""
    reason = for_the_page(str(error))
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:])) or "The body"
        reason = f"{field}: {first['msg'].removeprefix('Value error, ')}."
    elif not isinstance(error, CiliaError):
        reason = f"The request failed: {getattr(error, 'strerror', None) or 'it stopped midway'}."
    status = next(_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS)
    return JSONResponse({"detail": reason}, status)
