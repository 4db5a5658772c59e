"""Runs one service, or all three, with the ports for probes and metrics."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from cilia_core.rpc import telemetry
from cilia_core.rpc.connection import MAX_MESSAGE_BYTES, WITH_A_WORKER, read_pem
from cilia_core.rpc.security import Security, address_taken, split_address, with_port
from cilia_host.guard import TokenGuard
from cilia_host.wiring import Services, Work

_SPARE_THREADS = 8
"""More than the queues can occupy, so that a refusal or a health check never waits."""


@dataclass(frozen=True)
class Network:
    listen: str
    health_listen: str | None
    metrics_listen: str | None
    security: Security
    max_connection_age_s: float
    drain_s: float


def serve(work: Work, network: Network, stop: threading.Event) -> None:
    """Serve until `stop` is set; then finish the calls in hand, and take no more."""
    network.security.check_listening(network.listen)
    checks = health.HealthServicer()
    checks.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
    with ExitStack() as running:
        addresses = {}
        if network.health_listen:  # in plain text, since Kubernetes probes cannot use TLS
            probes = grpc.server(ThreadPoolExecutor(2), options=[("grpc.so_reuseport", 0)])
            health_pb2_grpc.add_HealthServicer_to_server(checks, probes)
            addresses["health"] = _start(probes, network.health_listen, None)
            running.callback(probes.stop, None)
        if network.metrics_listen:
            addresses["metrics"] = _start_metrics(network.metrics_listen)

        services = Services(work, network.security)
        running.callback(services.close)
        server = _new_server(network, services.capacity + _SPARE_THREADS)
        names = services.add_to(server)
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection([*names, health.SERVICE_NAME], server)
        address = _start(server, network.listen, _credentials(network.security))
        for name in "", *names:
            checks.set(name, health_pb2.HealthCheckResponse.SERVING)
        telemetry.log("serving", role=work.role, address=address, **addresses)

        while not stop.wait(1):  # on Windows, a wait without end would not see Ctrl+C
            pass
        checks.enter_graceful_shutdown()
        telemetry.log("draining")
        server.stop(network.drain_s).wait()


def _new_server(network: Network, threads: int) -> grpc.Server:
    token = network.security.token
    return grpc.server(
        ThreadPoolExecutor(threads),
        interceptors=[TokenGuard(token)] if token else [],
        maximum_concurrent_rpcs=threads,
        options=[
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            # By default two servers may share a port, and would silently split its calls.
            ("grpc.so_reuseport", 0),
            (
                "grpc.http2.min_ping_interval_without_data_ms",
                1000 * WITH_A_WORKER.ping_after_s // 2,
            ),
            # A caller that has to reconnect looks the name up again, and so finds new replicas.
            ("grpc.max_connection_age_ms", round(1000 * network.max_connection_age_s)),
        ],
    )


def _credentials(security: Security) -> grpc.ServerCredentials | None:
    if not (security.tls_key and security.tls_cert):
        return None
    pair = security.tls_key.read_bytes(), security.tls_cert.read_bytes()
    callers = read_pem(security.tls_client_ca)
    return grpc.ssl_server_credentials([pair], callers, require_client_auth=callers is not None)


def _start(server: grpc.Server, address: str, credentials: grpc.ServerCredentials | None) -> str:
    """Start it, and return its address. Port 0 becomes whichever port was free."""
    split_address(address)
    try:
        if credentials:
            port = server.add_secure_port(address, credentials)
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise address_taken(address) from None
    server.start()
    return with_port(address, port)


def _start_metrics(address: str) -> str:
    host, port = split_address(address)
    prometheus_client.ProcessCollector(registry=telemetry.REGISTRY)
    try:
        server, _ = prometheus_client.start_http_server(port, host, telemetry.REGISTRY)
    except OSError:
        raise address_taken(address) from None
    return with_port(address, server.server_port)
