"""Refuses every call, to any service on a port, that lacks the token."""

import hmac
from collections.abc import Callable
from typing import Any

import grpc

from cilia_core.rpc import telemetry


class TokenGuard(grpc.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Any],
        details: grpc.HandlerCallDetails,
    ) -> Any:
        given = dict(details.invocation_metadata).get("authorization", "")
        if hmac.compare_digest(str(given).encode(), self._expected):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(_refuse)  # which reads none of the request


def _refuse(requests: object, context: grpc.ServicerContext) -> Any:
    telemetry.CALLS.labels("any", "UNAUTHENTICATED").inc()
    telemetry.log("refused", peer=context.peer())
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "A valid token is required.")
