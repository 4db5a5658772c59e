"""Stores results in the PACS."""

import ssl
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydicom import Dataset, uid
from pynetdicom import AE

from cilia_core.errors import InputError, ServiceError
from cilia_core.rpc import telemetry
from cilia_core.rpc.security import Security, is_loopback, split_address

_STORED = {0x0000, 0xB000, 0xB006, 0xB007, 0x0111}
"""Success, the warnings of PS3.4 B.2.3, and "duplicate SOP instance"."""


def check_title(title: str, option: str) -> str:
    if (
        not (0 < len(title.strip()) <= 16 and title.isascii() and title.isprintable())
        or "\\" in title
    ):
        raise InputError(f"{option}: an AE title is 1 to 16 ASCII characters, with no backslash.")
    return title.strip()


@dataclass(frozen=True)
class Pacs:
    own_title: str
    title: str
    host: str
    port: int
    tls: ssl.SSLContext | None

    @classmethod
    def at(cls, target: str, own_title: str, security: Security) -> "Pacs":
        """From TITLE@HOST:PORT. Beyond loopback it takes TLS, unless that is waived."""
        title, _, address = target.rpartition("@")
        tls = None
        if security.tls_ca or not (security.insecure or is_loopback(address)):
            tls = ssl.create_default_context(cafile=security.tls_ca)
            if security.tls_cert:
                tls.load_cert_chain(security.tls_cert, security.tls_key)
        return cls(own_title, check_title(title, "--pacs"), *split_address(address), tls)

    def store(self, results: Sequence[Dataset]) -> Iterator[Dataset]:
        """Yields each as the PACS confirms it."""
        if not results:
            return
        sender = AE(self.own_title)
        sender.connection_timeout = 10
        for kind in {result.SOPClassUID for result in results}:
            sender.add_requested_context(
                kind, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
            )
        association = sender.associate(
            self.host,
            self.port,
            ae_title=self.title,
            tls_args=(self.tls, self.host) if self.tls else None,
        )
        if association.is_rejected:
            raise self._trouble(f"rejects the call. Register {self.own_title} there")
        unwanted = {context.abstract_syntax for context in association.rejected_contexts}
        try:
            for result in (result for result in results if result.SOPClassUID not in unwanted):
                if not association.is_established:
                    means = " over TLS" if self.tls else ""
                    raise self._trouble(f"cannot be reached{means}. Check that it is running")
                if (status := association.send_c_store(result).get("Status")) is None:
                    raise self._trouble("broke off. Check that it is running")
                if status not in _STORED:
                    raise self._trouble(f"answers with status {status:04X}. See its log")
                yield result
        finally:
            association.release()
        if names := sorted(kind.name for kind in unwanted if kind):
            raise self._trouble(f"takes no {' or '.join(names)}. Enable that there")

    def _trouble(self, what: str) -> ServiceError:
        telemetry.log("undelivered", cause=f"The PACS {what}.")
        return ServiceError(f"The PACS at {self.host}:{self.port} {what}; the node keeps trying.")
