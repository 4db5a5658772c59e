import socket
import ssl

import numpy as np
import pydicom
import pytest
import writers
from dicom_peers import counting_pacs, findings, reports, running_node, send
from orthanc import Orthanc
from programs import free_port, run, until

from cilia_core.video.collecting import collect
from cilia_core.video.readers import open_video
from cilia_host.certificates import write_certificates


@pytest.fixture
def orthanc(tmp_path_factory):
    pacs = Orthanc(tmp_path_factory.mktemp("orthanc"))
    yield pacs
    pacs.kill()


def short(folder, healthy, number, **elements):
    frames = healthy.frames[: 4 + number]
    return writers.study_video(folder / f"{number}.dcm", frames, InstanceNumber=number, **elements)


def test_a_real_recording_comes_back_into_its_study(data, orthanc, tmp_path):
    video = open_video(*collect([data / "videos" / "brushing.cine"]))
    frames = np.stack(list(video.read(video.regular)))
    study = orthanc.add(writers.study_video(tmp_path / "a.dcm", frames, video.fps))
    with running_node(tmp_path / "store", orthanc.port) as node:
        orthanc.register(node)
        orthanc.forward(study)
        (report,) = until(lambda: orthanc.instances(study, "SR"))
    assert findings(report) == ("Normal", [pytest.approx(6.3, abs=0.5)], 1)


def test_killing_the_node_or_orthanc_loses_nothing(orthanc, healthy, tmp_path):
    study = orthanc.add(writers.study_video(tmp_path / "a.dcm", healthy.frames))
    with running_node(tmp_path / "store", orthanc.port, quiet=2) as node:
        orthanc.register(node)
        orthanc.forward(study)
        node.kill()
        orthanc.kill()
        node.start()
        (reason,) = until(lambda: list(tmp_path.glob("store/studies/*/error.txt")))
        assert "cannot be reached" in reason.read_text()
        node.kill()
        node.start()
        until(lambda: node.events("failed"))
        orthanc.start()
        until(lambda: node.events("done"))
        (first,) = orthanc.instances(study, "SR")
        assert findings(first) == ("Normal", [pytest.approx(10, abs=0.3)], 1)
        assert [len(orthanc.instances(study, modality)) for modality in ("DOC", "OT")] == [1, 1]

        # A late video, which comes with the whole study and Cilia's own results.
        orthanc.forward(orthanc.add(short(tmp_path, healthy, 2)))
        until(lambda: len(node.events("done")) == 2)
        (second,) = [
            r
            for r in orthanc.instances(study, "SR")
            if r != first and "2 videos" in r.SeriesDescription
        ]
        assert findings(second)[::2] == ("Normal", 2)
        assert first.SOPInstanceUID in str(second.PredecessorDocumentsSequence[0])
        assert len(orthanc.http.get("/studies").json()) == 1
        assert not any(secret in node.text for secret in ('"4711"', "Zo", "2.25.1"))


def test_nothing_is_sent_twice(healthy, tmp_path):
    refusals = iter([True])
    video = short(tmp_path, healthy, 1)
    with (
        counting_pacs(lambda stored: len(stored) == 1 and next(refusals, False)) as (port, stored),
        running_node(tmp_path / "store", port) as node,
    ):
        assert send(node, video, video) == [0, 0]
        until(lambda: node.events("done"))
        assert len(node.events("failed")) == 1
        node.kill()
        node.start()
        assert send(node, video, short(tmp_path, healthy, 2, StudyInstanceUID="2.25.8")) == [0, 0]
        until(lambda: node.events("done"))
    assert len(stored) == len({dataset.SOPInstanceUID for dataset in stored}) == 6


def test_two_patients_under_one_study_uid_get_a_report_each(healthy, tmp_path):
    with counting_pacs() as (port, stored), running_node(tmp_path / "store", port) as node:
        send(node, short(tmp_path, healthy, 1), short(tmp_path, healthy, 2, PatientID="5"))
        until(lambda: len(node.events("done")) == 2)
    assert sorted((r.PatientID, findings(r)[2]) for r in reports(stored)) == [("4711", 1), ("5", 1)]


def test_a_corrected_video_replaces_the_first_copy(healthy, tmp_path):
    def video(**elements):
        frames = healthy.frames[:5]
        return writers.study_video(tmp_path / "a.dcm", frames, SOPInstanceUID="2.25.7", **elements)

    with counting_pacs() as (port, stored), running_node(tmp_path / "s", port, quiet=2) as node:
        send(node, video(PatientID="mistyped"))
        send(node, video())
        until(lambda: node.events("done"))
        send(node, video(PatientName="Mueller^Zoe"))
        until(lambda: len(node.events("done")) == 2)
        assert len(list(tmp_path.glob("s/studies/*"))) == 1
    said = [(r.PatientID, r.PatientName, findings(r)[2]) for r in reports(stored)]
    assert said == [("4711", "Müller^Zoë", 1), ("4711", "Mueller^Zoe", 1)]


def test_another_recording_under_a_reused_uid_is_kept_and_a_recoded_one_counts_once(
    healthy, tmp_path
):
    frames, other = healthy.frames[:5], healthy.frames[:5].copy()
    other[1] = healthy.frames[9]

    def video(name, pixels, **elements):
        return writers.study_video(tmp_path / name, pixels, SOPInstanceUID="2.25.7", **elements)

    recoded = pydicom.dcmread(video("c.dcm", other))
    recoded.compress(pydicom.uid.RLELossless, generate_instance_uid=False)
    recoded.save_as(tmp_path / "c.dcm")
    with counting_pacs() as (port, stored), running_node(tmp_path / "s", port) as node:
        assert send(node, video("a.dcm", frames)) == [0]
        until(lambda: node.events("done"))
        assert send(node, video("b.dcm", other)) == [0]
        until(lambda: len(node.events("done")) == 2)
        assert send(node, tmp_path / "c.dcm") == [0]
        assert send(node, video("d.dcm", healthy.frames[[3, 2, 1, 0, 4]], PatientID="5")) == [0]
        until(lambda: len(node.events("done")) == 3)
        assert not node.events("withdrawn")
    said = [(report.PatientID, findings(report)[2]) for report in reports(stored)]
    assert said == [("4711", 1), ("4711", 2), ("5", 1)]
    assert len(list(tmp_path.glob("s/studies/*/videos/*"))) == 3


def test_a_study_expires_and_then_gets_no_report_on_a_part(healthy, tmp_path):
    first, late = short(tmp_path, healthy, 1), short(tmp_path, healthy, 2)
    store = tmp_path / "store"
    with counting_pacs() as (port, stored), running_node(store, port, "--keep-days", 0) as node:
        send(node, first)
        until(lambda: node.events("done") and not list(store.glob("studies/*")))
        left = [path for path in store.rglob("*") if path.is_file()]
        assert not any(b"4711" in path.read_bytes() for path in left)
        send(node, late)
        (reason,) = until(lambda: list(store.glob("studies/*/error.txt")))
        assert "Send the whole study again" in reason.read_text()
        send(node, first)
        until(lambda: len(node.events("done")) == 2)
    before, after = reports(stored)
    assert (findings(before)[2], findings(after)[2]) == (1, 2)
    assert before.SOPInstanceUID in str(after.PredecessorDocumentsSequence[0])


def test_what_cannot_be_stored_is_not_acknowledged(healthy, tmp_path):
    still = writers.study_video(tmp_path / "still.dcm", healthy.frames[0])
    with running_node(tmp_path / "store", free_port()) as node:
        assert send(node, still, short(tmp_path, healthy, 1, StudyInstanceUID="")) == [
            0xB006,
            0xC000,
        ]
        ultrasound = pydicom.uid.UltrasoundMultiFrameImageStorage
        assert send(node, short(tmp_path, healthy, 1, SOPClassUID=ultrasound)) == [0x0122]
        assert "Ultrasound" in node.events("not stored")[2]["kind"]
        (tmp_path / "store" / "studies").rmdir()
        (tmp_path / "store" / "studies").touch()
        assert send(node, short(tmp_path, healthy, 2)) == [0xA700]


@pytest.mark.parametrize(("allow", "title"), [("PACS", "OTHER"), ("PACS@127.0.0.2", "PACS")])
def test_only_configured_callers_are_accepted(healthy, tmp_path, allow, title):
    with running_node(tmp_path / "store", free_port(), allow=allow) as node:
        assert send(node, short(tmp_path, healthy, 1), title=title) is None
        assert node.events("rejected")


def test_both_ways_over_tls(healthy, tmp_path):
    write_certificates(tmp_path, [])
    ca, cert, key = (tmp_path / name for name in ("ca.pem", "server.pem", "server.key"))
    as_pacs = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca)
    as_pacs.load_cert_chain(cert, key)
    as_pacs.verify_mode = ssl.CERT_REQUIRED
    nameless, known = (ssl.create_default_context(cafile=ca) for _ in range(2))
    known.load_cert_chain(tmp_path / "client.pem", tmp_path / "client.key")
    options = "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca, "--pacs-ca", ca
    video = short(tmp_path, healthy, 1)
    with (
        counting_pacs(tls=as_pacs) as (port, stored),
        running_node(tmp_path / "store", port, *options) as node,
        socket.create_connection(node.address.split(":")),  # which says nothing, and blocks nobody
    ):
        assert send(node, video) is send(node, video, tls=nameless) is None
        assert send(node, video, tls=known) == [0]
        until(lambda: reports(stored))


def test_beyond_loopback_it_needs_tls(tmp_path):
    given = "--store", tmp_path, "--pacs", "PACS@127.0.0.1:1", "--allow", "PACS"
    result = run("cilia-bridge", "dicom", *given, "--listen", "0.0.0.0:0")
    assert result.returncode == 1
    assert "--tls-client-ca." in result.stderr
