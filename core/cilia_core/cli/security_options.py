"""The command-line options of `Security`, which also reads their variables."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, text: str, metavar: str | None = "FILE") -> Any:
    variable = f"CILIA_{flag.upper().replace('-', '_')}"
    text = f"{text} Or set {variable}."
    return typer.Option(
        f"--{flag}", metavar=metavar, help=text, rich_help_panel="Security", show_envvar=False
    )


Authority = Annotated[Path | None, _option("tls-ca", "Vouches for the servers that are called.")]
Cert = Annotated[Path | None, _option("tls-cert", "This program's certificate.")]
Key = Annotated[Path | None, _option("tls-key", "Its private key.")]
ClientAuthority = Annotated[Path | None, _option("tls-client-ca", "Must vouch for each caller.")]
PacsAuthority = Annotated[Path | None, _option("pacs-ca", "Vouches for the PACS, over TLS.")]
TokenFile = Annotated[Path | None, _option("token-file", "Holds the shared token.")]
Insecure = Annotated[bool, _option("insecure", "Allow plain text, behind a service mesh.", None)]
