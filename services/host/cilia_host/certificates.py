"""Certificates for a trial. A hospital should issue its own."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import trustme

VALID_DAYS = 90
_SERVICES = "gateway", "segmenter", "motion", "workstation", "postgres"
_NAMES = "localhost", "127.0.0.1", "::1", *_SERVICES, *(f"cilia-{name}" for name in _SERVICES)
"""As the Compose and Kubernetes files name the services."""


def write_certificates(folder: Path, hosts: Sequence[str]) -> None:
    """Write ca.pem, server.pem, server.key, client.pem, client.key and token, but no CA key."""
    authority = trustme.CA(organization_name="Cilia trial")
    expiry = datetime.now(UTC) + timedelta(VALID_DAYS)
    files = {"token": secrets.token_urlsafe(32).encode()}
    for role, names in ("server", [*_NAMES, *hosts]), ("client", ["client"]):
        leaf = authority.issue_cert(*names, common_name=f"cilia-{role}", not_after=expiry)
        files[f"{role}.pem"] = leaf.cert_chain_pems[0].bytes()
        files[f"{role}.key"] = leaf.private_key_pem.bytes()
    files["ca.pem"] = authority.cert_pem.bytes()

    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).touch(0o644 if name.endswith(".pem") else 0o600, exist_ok=False)
        (folder / name).write_bytes(content)
