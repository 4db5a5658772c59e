"""Who may connect, and what protects the bytes. Only loopback may do without."""

import ipaddress
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cilia_core.errors import InputError, ServiceError

_MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class Security:
    tls_ca: Path | None = None
    """Vouches for the servers that this process calls; by default, gRPC's public roots."""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    """Callers of this server must show a certificate from it."""
    token: str | None = field(default=None, repr=False)
    """Sent with each call, and required of each caller."""
    insecure: bool = False
    """Allows plain text beyond loopback, for a service mesh that encrypts and authenticates."""

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InputError("--tls-cert and --tls-key go together.")
        token = self.token
        if token is not None and not (
            len(token) >= _MIN_TOKEN_LENGTH and token.isascii() and token.isprintable()
        ):
            raise InputError(f"A token must be at least {_MIN_TOKEN_LENGTH} ASCII characters.")
        if not (self.tls_ca or self.tls_client_ca or self.tls_cert):
            return
        import ssl

        # gRPC says nothing useful about a bad file, so the standard library looks first.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        path = None
        try:
            for path in filter(None, [self.tls_ca, self.tls_client_ca]):
                context.load_verify_locations(path)
            if path := self.tls_cert:
                context.load_cert_chain(path, self.tls_key, password="")
        except OSError:
            raise InputError(
                f"{path}: not a readable PEM certificate, or not that of its key. Check the paths."
            ) from None

    @classmethod
    def configured(
        cls, *, token_file: Path | None = None, insecure: bool = False, **files: Path | None
    ) -> Self:
        """From these settings, and for those left out from CILIA_* variables."""

        def path(name: str, given: Path | None) -> Path | None:
            text = given or os.environ.get(f"CILIA_{name.upper()}")
            return Path(text) if text else None

        token_file = path("token_file", token_file)
        token = (
            token_file.read_text("latin-1") if token_file else os.environ.get("CILIA_TOKEN") or None
        )
        ca, cert, key, client_ca = (
            path(name, files.get(name))
            for name in ("tls_ca", "tls_cert", "tls_key", "tls_client_ca")
        )
        insecure |= os.environ.get("CILIA_INSECURE", "").lower() in ("1", "true", "yes")
        return cls(ca, cert, key, client_ca, token and token.strip(), insecure)

    def check_listening(self, address: str, means: str = "--tls-client-ca or --token-file") -> None:
        if self.tls_client_ca and not self.tls_cert:
            raise InputError("--tls-client-ca needs this server's own --tls-cert and --tls-key.")
        protected = self.tls_cert and (self.tls_client_ca or self.token)
        if not (protected or self.insecure or is_loopback(address)):
            raise InputError(
                f"{address} is not loopback, so it needs --tls-cert and --tls-key, with "
                f"{means}. Behind a service mesh, pass --insecure."
            )

    def dials_tls(self, addresses: list[str]) -> bool:
        may_be_plain = self.insecure or all(map(is_loopback, addresses))
        return bool(self.tls_ca or self.tls_cert) or not may_be_plain


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536) or "/" in host:
        raise InputError(f"{address!r} is not an address. Give it as HOST:PORT.")
    return host.strip("[]"), int(port)


def with_port(address: str, port: int) -> str:
    """The address that a server got, which differs from the one asked for where that had port 0."""
    return f"{address.rpartition(':')[0]}:{port}"


def is_loopback(address: str) -> bool:
    """By its text alone: what a name resolves to can change."""
    host, _ = split_address(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def address_taken(address: str) -> ServiceError:
    return ServiceError(f"Cannot listen on {address}. Check that it is this machine's and is free.")
