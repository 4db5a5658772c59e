"""cilia-serve."""

import os
import re
import signal
from pathlib import Path
from typing import Annotated

import typer

from cilia_core.commands import new_app, reporting_errors
from cilia_core.vocabulary import Device
from cilia_host.roles import ADDRESSES, Role

_DRAIN_S = 25

app = new_app()


@app.command()
def serve(
    role: Annotated[Role, typer.Argument(help="The service to run, or all three on one port.")],
    listen: Annotated[
        str | None,
        typer.Option(
            envvar="CILIA_LISTEN",
            metavar="HOST:PORT",
            help="By default 127.0.0.1, on 50051 (gateway, all), 50052 or 50053 (the workers).",
        ),
    ] = None,
    segmenter: Annotated[
        str,
        typer.Option(envvar="CILIA_SEGMENTER", metavar="ADDR,...", help="A gateway's segmenters."),
    ] = ADDRESSES[Role.SEGMENTER],
    motion: Annotated[
        str,
        typer.Option(
            envvar="CILIA_MOTION", metavar="ADDR,...", help="A gateway's motion services."
        ),
    ] = ADDRESSES[Role.MOTION],
    models: Annotated[
        Path | None,
        typer.Option(envvar="CILIA_MODELS", metavar="DIR", help="A bundle other than the shipped."),
    ] = None,
    device: Annotated[
        Device, typer.Option(envvar="CILIA_DEVICE", help="With cuda, fail rather than fall back.")
    ] = Device.AUTO,
) -> None:
    """Serve Cilia over gRPC until interrupted."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from cilia_host.servers import Settings, start

    listen = listen or ADDRESSES[role]
    if not re.fullmatch(r".+:\d{1,5}", listen):
        raise typer.BadParameter("give it as HOST:PORT.", param_hint="--listen")
    settings = Settings(role, listen, _split(segmenter), _split(motion), models, device)
    with reporting_errors():
        server, address = start(settings)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: server.stop(_DRAIN_S))
    typer.echo(f"Serving {role} on {address}", err=True)
    server.wait_for_termination()


def _split(addresses: str) -> list[str]:
    return [address.strip() for address in addresses.split(",")]
