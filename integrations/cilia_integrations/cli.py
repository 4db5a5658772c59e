"""cilia-bridge."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cilia_client import options
from cilia_client.client import TIMEOUT_S, conditions
from cilia_core.cli import security_options as tls
from cilia_core.cli.program import new_app, reporting_errors, stop_signal
from cilia_core.errors import needing
from cilia_reports.folder import Format

if TYPE_CHECKING:
    from cilia_client.queue import Queue

app = new_app("Connect Cilia to a lab's systems. Options are also read from CILIA_* variables.")
_FROM_VARIABLES = {"auto_envvar_prefix": "CILIA"}

Listen = Annotated[str, typer.Option(metavar="HOST:PORT", help="Beyond loopback it needs TLS.")]
Quiet = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long nothing must arrive first.")
]


@app.command(context_settings=_FROM_VARIABLES)
def watch(
    context: typer.Context,
    inbox: Annotated[
        Path, typer.Argument(metavar="INBOX", help="Holds a folder for each patient.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each patient.")],
    quiet: Quiet = 20,
    formats: options.Formats = None,
    fps: options.Fps = None,
    pixel_size: options.PixelSize = None,
    normal_range: options.NormalRange = None,
    temperature: options.Temperature = None,
    sample: options.SampleKind = None,
    server: options.Server = None,
    models: options.Models = None,
    device: options.DeviceChoice = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = TIMEOUT_S,
    tls_ca: tls.Authority = None,
    tls_cert: tls.Cert = None,
    tls_key: tls.Key = None,
    token_file: tls.TokenFile = None,
    insecure: tls.Insecure = False,
) -> None:
    """Analyse patients' folders as they arrive."""
    from cilia_core.rpc import telemetry
    from cilia_integrations.following import claimed, follow
    from cilia_integrations.watch import WatchedFolder

    stop, chosen = stop_signal(), options.parse_formats(formats)
    with reporting_errors(), _queue(context.params, chosen) as queue:
        watched = WatchedFolder(inbox, out, queue, fps, pixel_size)
        out.mkdir(parents=True, exist_ok=True)
        with claimed(out):
            telemetry.log("serving", role="watch")
            follow(watched, queue, quiet, stop)


@app.command(context_settings=_FROM_VARIABLES)
def dicom(
    context: typer.Context,
    store: Annotated[Path, typer.Option(metavar="DIR", help="Keeps the studies, on a safe disk.")],
    pacs: Annotated[str, typer.Option(metavar="TITLE@HOST:PORT", help="Gets the results.")],
    allow: Annotated[
        list[str], typer.Option(metavar="TITLE[@IP]", help="A caller to accept; repeatable.")
    ],
    listen: Listen = "127.0.0.1:11112",
    title: Annotated[str, typer.Option(metavar="TITLE", help="This node's AE title.")] = "CILIA",
    quiet: Quiet = 60,
    keep_days: Annotated[
        float, typer.Option(min=0, help="How long a delivered study waits for a late video.")
    ] = 7,
    fps: options.Fps = None,
    pixel_size: options.PixelSize = None,
    normal_range: options.NormalRange = None,
    temperature: options.Temperature = None,
    sample: options.SampleKind = None,
    server: options.Server = None,
    models: options.Models = None,
    device: options.DeviceChoice = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = TIMEOUT_S,
    pacs_ca: tls.PacsAuthority = None,
    tls_ca: tls.Authority = None,
    tls_cert: tls.Cert = None,
    tls_key: tls.Key = None,
    tls_client_ca: tls.ClientAuthority = None,
    token_file: tls.TokenFile = None,
    insecure: tls.Insecure = False,
) -> None:
    """Receive videos as a DICOM node, and store each study's report in the PACS."""
    stop = stop_signal()
    with reporting_errors():
        with needing("dicom"):
            from cilia_core.rpc import telemetry
            from cilia_integrations.dicom.pacs import Pacs, check_title
            from cilia_integrations.dicom.receiver import Caller, Receiver, check_listening
            from cilia_integrations.dicom.studies import Settings, Studies
            from cilia_integrations.following import claimed, follow

        security, title = options.security(context.params), check_title(title, "--title")
        check_listening(listen, security)
        callers = list(map(Caller.parse, allow))
        archive = Pacs.at(pacs, title, replace(security, tls_ca=pacs_ca))
        store.mkdir(mode=0o700, parents=True, exist_ok=True)
        with claimed(store), _queue(context.params, {Format.DICOM}) as queue:
            studies = Studies(store, queue, archive, Settings(86400 * keep_days, fps, pixel_size))
            receiver = Receiver(title, callers, studies, store / "incoming")
            with receiver.listening(listen, security) as address:
                telemetry.log("serving", role="dicom", address=address)
                follow(studies, queue, quiet, stop)


@app.command(context_settings=_FROM_VARIABLES)
def web(
    context: typer.Context,
    listen: Listen = "127.0.0.1:8080",
    host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another name that browsers call it by; repeatable."),
    ] = None,
    formats: options.Formats = None,
    expire: Annotated[
        float, typer.Option(min=0.01, metavar="MINUTES", help="Until unused uploads are deleted.")
    ] = 60,
    spool: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For uploads; by default the temporary one.")
    ] = None,
    max_upload_gb: Annotated[float, typer.Option(min=0, help="For one patient.")] = 32,
    server: options.Server = None,
    models: options.Models = None,
    device: options.DeviceChoice = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = TIMEOUT_S,
    tls_ca: tls.Authority = None,
    tls_cert: tls.Cert = None,
    tls_key: tls.Key = None,
    tls_client_ca: tls.ClientAuthority = None,
    token_file: tls.TokenFile = None,
    insecure: tls.Insecure = False,
) -> None:
    """Serve a page to upload videos, check and change their regions, and get the report."""
    chosen = options.parse_formats(formats) | {Format.PDF}
    with reporting_errors():
        with needing("web"):
            from cilia_web.cases import Cases, Limits
            from cilia_web.server import allowed_hosts, serve

        security = options.security(context.params)
        security.check_listening(listen)
        hosts = allowed_hosts(listen, host or [])
        limits = Limits(round(max_upload_gb * 1e9), 60 * expire, options.jobs(context.params))
        with (
            options.connect(context.params) as client,
            Cases(client, chosen, spool, limits) as cases,
        ):
            serve(cases, listen, hosts, security)


@contextmanager
def _queue(given: Mapping[str, Any], formats: set[Format]) -> Iterator["Queue"]:
    from cilia_client.queue import Queue

    known = conditions(given["normal_range"], given["temperature"], given["sample"])
    with (
        options.connect(given) as client,
        Queue(client, formats, known, options.jobs(given)) as queue,
    ):
        yield queue
