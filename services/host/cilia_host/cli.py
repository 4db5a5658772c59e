"""cilia-serve."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from cilia_core.cli.blocks import with_blocks
from cilia_core.cli.program import new_app, reporting_errors, stop_signal
from cilia_core.cli.security_options import ServerTls
from cilia_core.errors import ServiceError
from cilia_core.limits import MAX_UPLOAD_GB, UPLOAD_IDLE_S
from cilia_core.rpc.security import Security
from cilia_core.vocabulary import Device
from cilia_host.roles import ADDRESSES, Role

app = new_app("Serve Cilia over gRPC. Each option is also read from its CILIA_* variable.")

_SUMMARIES = {
    Role.SEGMENTER: "Find cilia in images.",
    Role.MOTION: "Measure and classify regions.",
    Role.WORKERS: "Run both of those in one process, on one port, to share a GPU.",
    Role.GATEWAY: "Turn videos into Reports, by way of the two workers.",
    Role.ALL: "Run all three services in one process, on one port.",
}


def _option(name: str, metavar: str | None, text: str, **limits: Any) -> Any:
    return typer.Option(envvar=f"CILIA_{name}", metavar=metavar, help=text, **limits)


@with_blocks
def serve(
    *,
    context: typer.Context,
    listen: Annotated[
        str | None,
        _option("LISTEN", "HOST:PORT", "By default 127.0.0.1, on 50051, 50052 or 50053."),
    ] = None,
    segmenter: Annotated[
        str, _option("SEGMENTER", "ADDR,...", "A gateway's segmenters.")
    ] = ADDRESSES[Role.SEGMENTER],
    motion: Annotated[
        str, _option("MOTION", "ADDR,...", "A gateway's motion services.")
    ] = ADDRESSES[Role.MOTION],
    models: Annotated[
        Path | None, _option("MODELS", "DIR", "By default the shipped bundle.")
    ] = None,
    device: Annotated[
        Device, _option("DEVICE", None, "With cuda or webgpu, fail rather than fall back.")
    ] = Device.AUTO,
    health_listen: Annotated[
        str | None, _option("HEALTH_LISTEN", "HOST:PORT", "For health checks in plain text.")
    ] = None,
    metrics_listen: Annotated[
        str | None, _option("METRICS_LISTEN", "HOST:PORT", "For Prometheus.")
    ] = None,
    concurrency: Annotated[
        int | None, _option("CONCURRENCY", "N", "Calls at work; by default the cores.", min=1)
    ] = None,
    queue: Annotated[int, _option("QUEUE", "N", "Calls that may wait.", min=0)] = 16,
    spool: Annotated[
        Path | None, _option("SPOOL", "DIR", "For uploads; by default the temporary folder.")
    ] = None,
    max_upload_gb: Annotated[
        float, _option("MAX_UPLOAD_GB", "N", "For one patient.", min=0)
    ] = MAX_UPLOAD_GB,
    max_spool_gb: Annotated[
        float | None,
        _option("MAX_SPOOL_GB", "N", "For all uploads; by default twice one patient's.", min=0),
    ] = None,
    upload_idle: Annotated[
        float, _option("UPLOAD_IDLE", "SECONDS", "Silence that ends an upload.", min=0.1)
    ] = UPLOAD_IDLE_S,
    max_connection_age: Annotated[
        float,
        _option("MAX_CONNECTION_AGE", "SECONDS", "Until callers reconnect.", min=1, max=86400),
    ] = 30,
    drain: Annotated[
        float, _option("DRAIN", "SECONDS", "For calls in hand after SIGTERM.", min=0)
    ] = 50,
    tls: ServerTls,
) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    stop = stop_signal()
    from cilia_host import listening, wiring

    role = Role(context.info_name or "")
    spool_gb = 2 * max_upload_gb if max_spool_gb is None else max_spool_gb
    uploads = wiring.Uploads(spool, round(max_upload_gb * 1e9), round(spool_gb * 1e9), upload_idle)
    work = wiring.Work(
        role, _split(segmenter), _split(motion), models, device, concurrency, queue, uploads
    )
    with reporting_errors():
        security = tls.security()
        addresses = listen or ADDRESSES[role], health_listen, metrics_listen
        network = listening.Network(*addresses, security, max_connection_age, drain)
        listening.serve(work, network, stop)


for _role, _summary in _SUMMARIES.items():
    app.command(_role.value, help=_summary)(serve)


@app.command()
def certs(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    host: Annotated[
        list[str] | None, typer.Option(help="Another name or address of the servers; repeatable.")
    ] = None,
) -> None:
    """Make a certificate authority, certificates and a token for a trial."""
    from cilia_host.certificates import VALID_DAYS, write_certificates

    if (folder / "ca.pem").exists():
        typer.echo(f"{folder} already holds certificates, which were left as they are.")
        return
    with reporting_errors():
        write_certificates(folder, host or [])
    typer.echo(f"Wrote certificates to {folder}, valid for {VALID_DAYS} days.")


@app.command()
def probe(address: Annotated[str, typer.Argument(metavar="HOST:PORT")]) -> None:
    """Exit with 0 if the server with this --health-listen is ready, and else with 1."""
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    from cilia_core.rpc.connection import Connection

    with reporting_errors():
        connection = Connection("server", [address], Security(insecure=True))
        with connection.calling():
            stub: Any = health_pb2_grpc.HealthStub(connection.channel)
            answer = stub.Check(health_pb2.HealthCheckRequest(), timeout=3)
        if answer.status != answer.SERVING:
            raise ServiceError(f"The server at {address} is not ready.")


def _split(addresses: str) -> list[str]:
    return [address.strip() for address in addresses.split(",")]
