"""The command-line options of `Security`, which also reads their variables."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from cilia_core.rpc.security import Security


def _option(flag: str, text: str, metavar: str | None = "FILE") -> Any:
    variable = f"CILIA_{flag.upper().replace('-', '_')}"
    text = f"{text} Or set {variable}."
    return typer.Option(
        f"--{flag}", metavar=metavar, help=text, rich_help_panel="Security", show_envvar=False
    )


PacsAuthority = Annotated[Path | None, _option("pacs-ca", "Vouches for the PACS, over TLS.")]


@dataclass(frozen=True)
class CallerTls:
    """Of a program that only calls servers."""

    tls_ca: Annotated[Path | None, _option("tls-ca", "Vouches for the servers called.")] = None
    tls_cert: Annotated[Path | None, _option("tls-cert", "This program's certificate.")] = None
    tls_key: Annotated[Path | None, _option("tls-key", "Its private key.")] = None
    token_file: Annotated[Path | None, _option("token-file", "Holds the shared token.")] = None
    insecure: Annotated[
        bool, _option("insecure", "Allow plain text, behind a service mesh.", None)
    ] = False

    def security(self) -> Security:
        return Security.configured(**asdict(self))


@dataclass(frozen=True)
class ServerTls(CallerTls):
    """Of a program that listens as well."""

    tls_client_ca: Annotated[
        Path | None, _option("tls-client-ca", "Must vouch for each caller.")
    ] = None
