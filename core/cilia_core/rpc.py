"""gRPC set-up, and the way that errors cross the wire."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from cilia_core.errors import InputError, ServiceError

MAX_MESSAGE_BYTES = 64 << 20
"""Room for the key frame and motion map of the largest video that a reader accepts."""

CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Recordings go to the address that was given, and never to a proxy from the environment.
    ("grpc.enable_http_proxy", 0),
    # Without these, a peer that accepts and then falls silent would hold a call for ever.
    ("grpc.min_reconnect_backoff_ms", 5_000),
    ("grpc.max_reconnect_backoff_ms", 5_000),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)
SERVER_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # By default two servers may share a port, and would silently split its calls.
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
)


def open_channel(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, CHANNEL_OPTIONS)


@contextmanager
def calling(service: str, address: str) -> Iterator[None]:
    """On a caller: turn a failed call back into the error that the embedded mode would raise."""
    try:
        yield
    except grpc.RpcError as error:
        code, details = error.code(), error.details() or ""
        if code is grpc.StatusCode.INVALID_ARGUMENT:
            raise InputError(details) from None
        if code is grpc.StatusCode.FAILED_PRECONDITION:
            raise ServiceError(details) from None
        if code is grpc.StatusCode.UNAVAILABLE:
            raise ServiceError(
                f"Cannot reach the {service} at {address}. "
                "Check the address, and that cilia-serve is running there."
            ) from None
        raise ServiceError(
            f"The {service} at {address} failed with {code.name}. Check that it is a Cilia "
            f"{service}, and see its log."
        ) from None


@contextmanager
def answering(context: grpc.ServicerContext) -> Iterator[None]:
    """On a server: send our errors as status codes, with their messages."""
    try:
        yield
    except InputError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except ServiceError as error:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
