"""The node as a real server, and the peers that send to it and receive from it."""

from contextlib import contextmanager

import highdicom
import pydicom
from programs import serving
from pynetdicom import AE, AllStoragePresentationContexts, evt


@contextmanager
def running_node(store, pacs_port, *options, quiet=0.5, allow="PACS@127.0.0.1"):
    pacs = f"PACS@127.0.0.1:{pacs_port}"
    given = "--store", store, "--pacs", pacs, "--allow", allow, "--quiet", quiet
    with serving("dicom", *given, *options) as node:
        yield node


@contextmanager
def counting_pacs(refuse=lambda stored: False, tls=None):
    """Unlike Orthanc, it keeps every object that it is sent, and so shows a duplicate."""
    stored = []

    def store(event):
        if refuse(stored):
            return 0xA700
        stored.append(event.dataset)
        return 0

    peer = AE("PACS")
    peer.supported_contexts = AllStoragePresentationContexts
    server = peer.start_server(("127.0.0.1", 0), False, tls, [(evt.EVT_C_STORE, store)])
    try:
        yield server.server_address[1], stored
    finally:
        peer.shutdown()


def send(node, *paths, title="PACS", tls=None):
    """The status of each, or None if the association is not accepted."""
    datasets, sender = [pydicom.dcmread(path) for path in paths], AE(title)
    sender.add_requested_context(datasets[0].SOPClassUID, datasets[0].file_meta.TransferSyntaxUID)
    host, port = node.address.split(":")
    association = sender.associate(host, int(port), ae_title="CILIA", tls_args=tls and (tls, host))
    if not association.is_established:
        return None
    statuses = [association.send_c_store(dataset).Status for dataset in datasets]
    association.release()
    return statuses


def findings(structured):
    content = highdicom.sr.ComprehensiveSR.from_dataset(structured).content
    patient, *videos = content.get_image_measurement_groups()
    hz = [m.value for m in patient.get_measurements() if m.name.value == "cbf"]
    return patient.get_qualitative_evaluations()[0].value.meaning, hz, len(videos)


def reports(stored):
    return [dataset for dataset in stored if dataset.Modality == "SR"]
