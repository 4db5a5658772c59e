"""Which sites may ask, and what a browser may do with the answer."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cilia_core.rpc import telemetry

_MAX_JSON_BYTES = 1 << 20
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Keeps other web sites out.

    It refuses an unknown Host, since a site can point its own name at this server, and a foreign
    Origin, which means that another site's page made the request.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope["method"], Headers(scope=scope)):
            status, reason = refusal
            telemetry.log("refused", status=status)
            await JSONResponse({"detail": reason}, status)(scope, receive, send_guarded)
            return
        try:
            await self._app(scope, receive, send_guarded)
        except Exception as error:  # already answered with 500; a traceback could name a file
            telemetry.log("failed", error=type(error).__name__)

    def _refusal(self, method: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "").lower()
        if _name(host) not in self._hosts:
            return 400, "This server is not known by that name. Start it with --host NAME."
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return 403, "Pages of other sites may not call this server."
        # FastAPI reads a JSON body whole, before it knows the caller. Only uploads are streamed.
        if method != "PUT" and (
            "transfer-encoding" in headers
            or int(headers.get("content-length", 0)) > _MAX_JSON_BYTES
        ):
            return 413, f"A request needs a Content-Length of at most {_MAX_JSON_BYTES}."
        return None


def _name(host: str) -> str | None:
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == host and "@" not in host else None
