"""Calling a service: balancing, retries and credentials, and how its errors come back."""

import json
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc

from cilia_core.errors import Busy, InputError, ServiceError, Transient
from cilia_core.rpc.calls import REQUEST_ID
from cilia_core.rpc.security import Security, split_address

MAX_MESSAGE_BYTES = 96 << 20
"""Room for the key frame and motion map of the largest video that a reader accepts."""
EXPLAINED = "cilia-explained"
"""A trailer that marks a status message as ours, and so as written for the user."""

_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            # The workers are stateless, so a call may safely run twice.
            "name": [
                {"service": "cilia.v1.SegmenterService"},
                {"service": "cilia.v1.MotionService"},
            ],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.1s",
                "maxBackoff": "1s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
            },
        }
    ],
}
_CHANNEL_OPTIONS = [
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # gRPC retries no call larger than this, and its default of 256 KiB is less than a clip.
    ("grpc.per_rpc_retry_buffer_size", MAX_MESSAGE_BYTES),
    # Recordings go to the address that was given, and never to a proxy from the environment.
    ("grpc.enable_http_proxy", 0),
    ("grpc.dns_min_time_between_resolutions_ms", 2_000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    # Despite its name, this is how long one attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", 4_000),
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclass(frozen=True)
class Patience:
    """Without pings, a peer that falls silent would hold a call until its deadline."""

    ping_after_s: int
    answer_within_s: int


WITH_A_GATEWAY = Patience(20, 60)
"""On a slow link, a ping waits behind the upload."""
WITH_A_WORKER = Patience(2, 5)
"""Workers are near, and a call that is given up goes to another replica."""


class Connection:
    """A channel to the replicas of one service."""

    def __init__(
        self,
        service: str,
        addresses: Sequence[str],
        security: Security,
        patience: Patience = WITH_A_GATEWAY,
    ) -> None:
        self._name = f"{service} at {', '.join(addresses)}"
        self._token = security.token
        target = _target(addresses)
        options = [
            *_CHANNEL_OPTIONS,
            ("grpc.keepalive_time_ms", 1000 * patience.ping_after_s),
            ("grpc.keepalive_timeout_ms", 1000 * patience.answer_within_s),
            ("grpc.http2.ping_timeout_ms", 1000 * patience.answer_within_s),
        ]
        if len(addresses) > 1:
            options.append(("grpc.default_authority", addresses[0]))
        if security.dials_tls(list(addresses)):
            files = security.tls_ca, security.tls_key, security.tls_cert
            credentials = grpc.ssl_channel_credentials(*map(read_pem, files))
            self.channel = grpc.secure_channel(target, credentials, options)
        else:
            self.channel = grpc.insecure_channel(target, options)

    def metadata(self, request_id: str) -> tuple[tuple[str, str], ...]:
        bearer = [("authorization", f"Bearer {self._token}")] if self._token else []
        return (REQUEST_ID, request_id), *bearer

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Turn a failed call back into the error that the embedded mode would raise."""
        try:
            yield
        except grpc.RpcError as error:
            raise self._explain(error) from None

    def _explain(self, error: grpc.RpcError) -> Exception:
        code, details, status = error.code(), error.details() or "", grpc.StatusCode
        ours = any(trailer.key == EXPLAINED for trailer in error.trailing_metadata() or ())
        if code is status.INVALID_ARGUMENT:
            return InputError(details)
        if code is status.RESOURCE_EXHAUSTED:
            return Busy(details if ours else f"The {self._name} is busy. Try again later.")
        if ours:
            return Transient(details) if code is status.UNAVAILABLE else ServiceError(details)
        if code is status.UNAVAILABLE:
            return Transient(
                f"Cannot reach the {self._name}. Check that cilia-serve is running there, "
                "and that both sides have matching TLS settings."
            )
        if code is status.UNAUTHENTICATED:
            return ServiceError(f"The {self._name} refused the token. Check --token-file.")
        if code is status.DEADLINE_EXCEEDED:
            return ServiceError(f"The {self._name} did not answer in time. See its log.")
        kind = Transient if code is status.CANCELLED else ServiceError
        return kind(f"The {self._name} failed with {code.name}. See its log.")


def read_pem(path: Path | None) -> bytes | None:
    return path.read_bytes() if path else None


def _target(addresses: Sequence[str]) -> str:
    """One name is looked up again as replicas come and go. A list is resolved once."""
    places = [split_address(address) for address in addresses]
    if len(places) == 1:
        return f"dns:///{addresses[0]}"
    try:
        return "ipv4:" + ",".join(f"{socket.gethostbyname(host)}:{port}" for host, port in places)
    except OSError:
        raise ServiceError(
            f"Not all of {', '.join(addresses)} have an IPv4 address. Check the names."
        ) from None
