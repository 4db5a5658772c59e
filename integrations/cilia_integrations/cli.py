"""cilia-bridge."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia_client import options
from cilia_core.cli.blocks import with_blocks
from cilia_core.cli.program import new_app, reporting_errors, stop_signal
from cilia_core.cli.security_options import CallerTls, PacsAuthority, ServerTls
from cilia_core.errors import needing
from cilia_core.files import claimed
from cilia_core.limits import MAX_UPLOAD_GB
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
@with_blocks
def watch(
    *,
    inbox: Annotated[
        Path, typer.Argument(metavar="INBOX", help="Holds a folder for each patient.")
    ],
    out: options.CohortOut,
    quiet: Quiet = 20,
    patient_level: options.PatientLevel = None,
    pseudonymised: options.Pseudonymised = False,
    formats: options.Formats = None,
    videos: options.OfVideos,
    lab: options.OfSample,
    jobs: options.Jobs = None,
    backend: options.Backend,
    tls: CallerTls,
) -> None:
    """Analyse patients' folders as they arrive."""
    from cilia_core.rpc import telemetry
    from cilia_integrations.following import follow
    from cilia_integrations.watch import WatchedFolder

    stop, chosen = stop_signal(), options.parse_formats(formats)
    shared = AnalyzeOptions(conditions=lab.conditions(), pseudonymised=pseudonymised)
    with reporting_errors(), _queue(backend, tls, chosen, shared, jobs) as queue:
        watched = WatchedFolder(inbox, out, queue, videos.given(), patient_level)
        with claimed(out):
            telemetry.log("serving", role="watch")
            follow(watched, queue, quiet, stop)


@app.command(context_settings=_FROM_VARIABLES)
@with_blocks
def dicom(
    *,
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
    videos: options.OfVideos,
    lab: options.OfSample,
    jobs: options.Jobs = None,
    backend: options.Backend,
    pacs_ca: PacsAuthority = None,
    tls: ServerTls,
) -> None:
    """Receive videos as a DICOM node, and store each study's report in the PACS."""
    stop = stop_signal()
    with reporting_errors():
        with needing("dicom"):
            from cilia_core.rpc import telemetry
            from cilia_integrations.dicom.pacs import Pacs, check_title
            from cilia_integrations.dicom.receiver import Caller, Receiver, check_listening
            from cilia_integrations.dicom.studies import Settings, Studies
            from cilia_integrations.following import follow

        security, title = tls.security(), check_title(title, "--title")
        check_listening(listen, security)
        callers = list(map(Caller.parse, allow))
        archive = Pacs.at(pacs, title, replace(security, tls_ca=pacs_ca))
        shared = AnalyzeOptions(conditions=lab.conditions())
        with claimed(store), _queue(backend, tls, {Format.DICOM}, shared, jobs) as queue:
            studies = Studies(store, queue, archive, Settings(86400 * keep_days, videos.given()))
            receiver = Receiver(title, callers, studies, store / "incoming")
            with receiver.listening(listen, security) as address:
                telemetry.log("serving", role="dicom", address=address)
                follow(studies, queue, quiet, stop)


@app.command(context_settings=_FROM_VARIABLES)
@with_blocks
def web(
    *,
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
    max_upload_gb: Annotated[float, typer.Option(min=0, help="For one patient.")] = MAX_UPLOAD_GB,
    jobs: options.Jobs = None,
    backend: options.Backend,
    tls: ServerTls,
) -> None:
    """Serve a page to upload videos, check and change their regions, and get the report."""
    chosen = options.parse_formats(formats) | {Format.PDF}
    with reporting_errors():
        with needing("web"):
            from cilia_web.cases import Cases, Limits
            from cilia_web.server import allowed_hosts, serve

        security = tls.security()
        security.check_listening(listen)
        hosts = allowed_hosts(listen, host or [])
        limits = Limits(round(max_upload_gb * 1e9), 60 * expire, backend.jobs(jobs))
        with (
            backend.connect(tls) as client,
            Cases(client, chosen, spool, limits) as cases,
        ):
            serve(cases, listen, hosts, security)


@contextmanager
def _queue(
    backend: options.Backend,
    tls: CallerTls,
    formats: set[Format],
    shared: AnalyzeOptions,
    jobs: int | None,
) -> Iterator["Queue"]:
    from cilia_client.queue import Queue

    with (
        backend.connect(tls) as client,
        Queue(client, formats, shared, backend.jobs(jobs)) as queue,
    ):
        yield queue
