"""Receives videos by C-STORE, from the callers that are allowed."""

import ipaddress
import shutil
import socket
import ssl
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pynetdicom
from pydicom import Dataset, uid
from pynetdicom import evt

from cilia_core.cohort.identity import stated
from cilia_core.errors import InputError
from cilia_core.rpc import telemetry
from cilia_core.rpc.security import Security, address_taken, split_address, with_port
from cilia_core.video.readers.binary import parsing
from cilia_core.video.readers.dicom import frames_in, read_header
from cilia_integrations.dicom.pacs import check_title
from cilia_integrations.dicom.studies import Studies

_SUCCESS, _DISCARDED = 0x0000, 0xB006
_CLASS_REFUSED, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0122, 0xA700, 0xC000
_NOT_RECOGNISED = 0x01, 0x01, 0x03
"""Rejected for good, by the service user, for the calling AE title."""
_VERIFICATION = "1.2.840.10008.1.1"
_VIDEOS = {
    uid.VideoMicroscopicImageStorage,
    uid.VideoPhotographicImageStorage,
    uid.VLMicroscopicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.JPEGBaseline8Bit,
)
"""By preference."""


@dataclass(frozen=True)
class Caller:
    title: str
    network: ipaddress.IPv4Network | ipaddress.IPv6Network | None

    @classmethod
    def parse(cls, text: str) -> "Caller":
        """From TITLE, or TITLE@ADDRESS with an IP address or a network."""
        title, _, address = text.partition("@")
        try:
            network = ipaddress.ip_network(address, strict=False) if address else None
        except ValueError:
            raise InputError(f"--allow {text}: give an IP address after the @.") from None
        return cls(check_title(title, "--allow"), network)

    def matches(self, title: str, address: str) -> bool:
        placed = self.network is None or ipaddress.ip_address(address) in self.network
        return title == self.title and placed


class Receiver:
    def __init__(self, title: str, callers: Sequence[Caller], studies: Studies, incoming: Path):
        self._title, self._callers, self._studies = title, callers, studies
        self._incoming = incoming
        self._open: set[object] = set()
        self._counting = threading.Lock()

    @contextmanager
    def listening(self, address: str, security: Security) -> Iterator[str]:
        """Listen, and yield the address. Port 0 becomes whichever port was free."""
        # A video then goes to disk as it arrives, into a folder as private as the store.
        pynetdicom._config.STORE_RECV_CHUNKED_DATASET = True
        pynetdicom._config.LOG_HANDLER_LEVEL = "none"
        self._incoming.mkdir(mode=0o700, exist_ok=True)
        tempfile.tempdir = str(self._incoming)
        self._clear_incoming()

        node = pynetdicom.AE(self._title)
        node.require_called_aet = True
        node.require_calling_aet = [caller.title for caller in self._callers]
        node.maximum_pdu_size = 1 << 20
        node.add_supported_context(_VERIFICATION)
        for context in pynetdicom.AllStoragePresentationContexts:
            node.add_supported_context(str(context.abstract_syntax), list(_SYNTAXES))
        handlers: list[Any] = [
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_CONN_CLOSE, self._closed),
        ]
        try:
            server = node.start_server(
                split_address(address), False, _tls(security), evt_handlers=handlers
            )
        except OSError:
            raise address_taken(address) from None
        assert server
        try:
            yield with_port(address, server.server_address[1])
        finally:
            node.shutdown()
            shutil.rmtree(self._incoming, ignore_errors=True)

    def _admit(self, event: evt.Event) -> None:
        requestor: Any = event.assoc.requestor
        title = requestor.primitive.calling_ae_title.strip()
        if any(caller.matches(title, requestor.address) for caller in self._callers):
            with self._counting:
                self._open.add(event.assoc)
        else:
            telemetry.log("rejected", caller=title, peer=requestor.address)
            event.assoc.acse.send_reject(*_NOT_RECOGNISED)
            event.assoc.kill()

    def _store(self, event: evt.Event) -> int | Dataset:
        try:
            with parsing("DICOM"):
                header = read_header(event.dataset_path)
                placed = stated(header, "StudyInstanceUID") and stated(header, "SOPInstanceUID")
            # A PACS that forwards a whole study sends these, and Cilia's own results among them.
            if frames_in(header) < 2:
                return _not_kept(event, _DISCARDED, "Not a video, so not kept")
            if event.request.AffectedSOPClassUID not in _VIDEOS:
                return _not_kept(event, _CLASS_REFUSED, "Not a class for a microscope's video")
            if not placed:
                return _not_kept(event, _CANNOT_UNDERSTAND, "It lacks a study or instance UID")
            key = self._studies.add(event.dataset_path, header)
        except InputError:
            return _not_kept(event, _CANNOT_UNDERSTAND, "Its header cannot be read")
        except OSError as error:
            return _not_kept(event, _OUT_OF_RESOURCES, f"Not written: {error.strerror}"[:64])
        with self._counting:
            if event.assoc in self._open:
                self._studies.arriving[event.assoc] = key
        telemetry.log("received", caller=event.assoc.requestor.ae_title, study=key)
        return _SUCCESS

    def _closed(self, event: evt.Event) -> None:
        with self._counting:
            self._studies.arriving.pop(event.assoc, None)
            self._open.discard(event.assoc)
            if not self._open:
                self._clear_incoming()

    def _clear_incoming(self) -> None:
        """pynetdicom leaves behind the part of a video whose sender broke off."""
        for path in self._incoming.glob("*.dcm"):
            path.unlink(missing_ok=True)


def check_listening(address: str, security: Security) -> None:
    """Beyond loopback, require certificates: AE titles can be forged, and DICOM has no token."""
    replace(security, token=None).check_listening(address, "--tls-client-ca")


def _not_kept(event: evt.Event, code: int, comment: str) -> Dataset:
    kind = uid.UID(event.context.abstract_syntax).name
    telemetry.log("not stored", caller=event.assoc.requestor.ae_title, kind=kind, cause=comment)
    status = Dataset()
    status.Status, status.ErrorComment = code, comment
    return status


class _LateHandshake(ssl.SSLContext):
    """pynetdicom shakes hands in the one thread that accepts, where a silent caller blocks all."""

    def wrap_socket(self, sock: socket.socket, *_: Any, **options: Any) -> ssl.SSLSocket:
        sock.settimeout(60)
        return super().wrap_socket(sock, do_handshake_on_connect=False, **options)


def _tls(security: Security) -> ssl.SSLContext | None:
    if not security.tls_cert:
        return None
    context = _LateHandshake(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(security.tls_cert, security.tls_key)
    if security.tls_client_ca:
        context.load_verify_locations(security.tls_client_ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return context
