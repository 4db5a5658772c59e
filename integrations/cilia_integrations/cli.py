"""cilia-bridge."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia_client import options
from cilia_core.cli.blocks import with_blocks
from cilia_core.cli.program import new_app, reporting_errors, stop_signal
from cilia_core.cli.security_options import CallerTls, PacsAuthority, ServerTls
from cilia_core.errors import needing
from cilia_core.files import claimed
from cilia_core.limits import MAX_UPLOAD_GB
from cilia_integrations import keeping
from cilia_reports.rendering import Format

app = new_app("Connect Cilia to a lab's systems. Options are also read from CILIA_* variables.")
app.add_typer(keeping.users, name="users")
app.add_typer(keeping.cases, name="cases")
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
    store: options.StorePlace = None,
    lab_name: options.LabName = "",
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
    from cilia_client.queue import Queue, filing_in
    from cilia_core.rpc import telemetry
    from cilia_integrations.following import follow
    from cilia_integrations.watch import WatchedFolder

    stop, chosen = stop_signal(), options.parse_formats(formats)
    shared = AnalyzeOptions(conditions=lab.conditions(), pseudonymised=pseudonymised)
    with (
        reporting_errors(),
        backend.connect(tls) as client,
        filing_in(store, client, "watch", apart_from=inbox) as filing,
        Queue(client, chosen, shared, backend.jobs(jobs), filing, lab_name) as queue,
    ):
        watched = WatchedFolder(inbox, out, queue, videos.given(), patient_level)
        with claimed(out):
            telemetry.log("serving", role="watch")
            follow(watched, queue, quiet, stop)


@app.command(context_settings=_FROM_VARIABLES)
@with_blocks
def dicom(
    *,
    store: Annotated[
        str,
        typer.Option(metavar="DIR|URL", help="Keeps the studies and their cases, on a safe disk."),
    ],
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
    hold: Annotated[
        bool, typer.Option("--hold", help="Send no report until it is signed.")
    ] = False,
    lab_name: options.LabName = "",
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
            from cilia_cases.store import Store
            from cilia_client.filing import Filing
            from cilia_client.queue import Queue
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
        settings = Settings(86400 * keep_days, videos.given(), hold)
        with ExitStack() as stack:
            cases = stack.enter_context(Store(store, create=True))
            stack.enter_context(claimed(cases.folder))
            client = stack.enter_context(backend.connect(tls))
            filing = Filing(client, cases, "dicom", keys_recur=False)
            queue = Queue(client, {Format.DICOM}, shared, backend.jobs(jobs), filing, lab_name)
            studies = Studies(filing, stack.enter_context(queue), archive, settings)
            receiver = Receiver(title, callers, studies, cases.folder / "incoming")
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
    store: options.StorePlace = None,
    lab_name: options.LabName = "",
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", metavar="csv,fhir,dicom", help="Downloads beside PDF, HTML and JSON."
        ),
    ] = None,
    expire: Annotated[
        float,
        typer.Option(
            min=0.01, metavar="MINUTES", help="Without --store: until an unused case goes."
        ),
    ] = 60,
    spool: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Without --store: where cases lie meanwhile.")
    ] = None,
    max_upload_gb: Annotated[float, typer.Option(min=0, help="For one patient.")] = MAX_UPLOAD_GB,
    jobs: options.Jobs = None,
    backend: options.Backend,
    tls: ServerTls,
) -> None:
    """Serve the workstation: a page to add videos, review them, and sign the report."""
    chosen = options.parse_formats(formats) | {Format.PDF}
    with reporting_errors():
        with needing("web"):
            from cilia_cases.accounts import Accounts
            from cilia_web.desk import Settings, opened_desk, opened_store
            from cilia_web.server import allowed_hosts, serve

        security = tls.security()
        expire_s = 60 * expire if store is None else None
        settings = Settings(
            chosen, round(max_upload_gb * 1e9), expire_s, backend.jobs(jobs), lab_name
        )
        with opened_store(store, spool) as cases:
            if not (security.tls_cert and Accounts(cases.database).users()):
                security.check_listening(listen, "accounts, --tls-client-ca or --token-file")
            hosts = allowed_hosts(listen, host or [])
            with backend.connect(tls) as client, opened_desk(client, cases, settings) as desk:
                serve(desk, listen, hosts, security)
