"""batch, watch and dicom file their patients in a store, for the workstation."""

import shutil

import writers
from dicom_peers import counting_pacs, findings, reports, running_node, send
from programs import run, serving, until
from workstation_client import sign, step, user

from cilia_cases.store import Store
from cilia_cases.worklist import Query, list_cases


def listed(place):
    with Store(place) as store:
        return sorted(
            (e.details.patient, e.verdict, e.status) for e in list_cases(store.database, Query())
        )


def test_a_batch_files_each_patient_once_and_a_later_video_reopens_a_signed_case(
    healthy, small_cine, tmp_path
):
    def batch(status=0):
        result = run(
            "cilia-client", "batch", tmp_path / "in", "--out", tmp_path / "out", "--store", store
        )
        assert result.returncode == status, result.stderr

    store = tmp_path / "store"
    (tmp_path / "in" / "7").mkdir(parents=True)
    shutil.copy(small_cine, tmp_path / "in" / "7")
    batch()
    with serving("web", "--store", store) as site, user(site) as http:
        (entry,) = http.get("/api/cases").json()
        case = f"/api/cases/{entry['id']}"
        assert (entry["origin"], entry["verdict"]) == ("batch", "normal")
        step(http, case, "details", name="Doe^Jo")
        step(http, case, "videos/1/review", dyskinesia=1)
        sign(http, case, "normal")
        (unfinished := tmp_path / "in" / "7" / "late.cine.part").write_bytes(b"CI")
        batch(status=1)
        seen = http.get(case).json()
        assert (seen["status"], "unfinished copy" in seen["ignored"][0]) == ("signed", True)
        unfinished.unlink()
        writers.cine(tmp_path / "in" / "7" / "late.cine", healthy.frames[:5])
        batch()
        shutil.rmtree(tmp_path / "in")
        seen = http.get(case).json()
        assert (seen["state"], len(seen["videos"]), seen["name"]) == ("done", 2, "Doe, Jo")
        assert (seen["videos"][0]["review"]["dyskinesia"], seen["ignored"]) == (1, [])
        assert "is to supersede version 1" in seen["reading"]["standing"]
        assert http.get(f"{case}/videos/1/frames").status_code == 200
    assert listed(store) == [("7", "normal", "in review")]


def test_a_renamed_folder_leaves_no_verdict_under_the_mistyped_id(small_cine, tmp_path):
    inbox, store = tmp_path / "in", tmp_path / "store"
    (inbox / "typo").mkdir(parents=True)
    shutil.copy(small_cine, inbox / "typo")
    with serving("watch", inbox, "--out", tmp_path / "out", "--quiet", 0, "--store", store):
        until(lambda: listed(store) == [("typo", "normal", "new")])
        (inbox / "typo").rename(inbox / "7")
        until(lambda: listed(store) == [("7", "normal", "new"), ("typo", "", "new")])
        (inbox / "7").rename(inbox / "typo")
        until(lambda: listed(store) == [("7", "", "new"), ("typo", "normal", "new")])
    assert len(list(store.glob("videos/*/*"))) == 2


def test_the_node_holds_a_report_until_it_is_signed_and_sends_its_amendment(healthy, tmp_path):
    store, video = (
        tmp_path / "store",
        writers.study_video(tmp_path / "a.dcm", healthy.frames[:90, 64:192, 64:192]),
    )
    with (
        counting_pacs() as (port, stored),
        running_node(store, port, "--hold", "--keep-days", 0) as node,
        serving("web", "--store", store) as site,
        user(site) as http,
    ):
        send(node, video)
        until(lambda: node.events("held"))
        (entry,) = http.get("/api/cases").json()
        assert (entry["patient"], entry["name"], stored) == ("4711", "Müller, Zoë", [])
        sign(http, case := f"/api/cases/{entry['id']}", "inconclusive")
        until(lambda: reports(stored) and not list(store.glob("studies/*")))
        step(http, case, "amendment", "POST", reason="A second look")
        sign(http, case, "normal")
        until(lambda: len(reports(stored)) == 2)
    first, second = reports(stored)
    assert [findings(report)[0] for report in (first, second)] == ["Indeterminate", "Normal"]
    assert {(r.VerificationFlag, r.StudyInstanceUID) for r in (first, second)} == {
        ("VERIFIED", "2.25.1")
    }
    assert first.SOPInstanceUID in str(second.PredecessorDocumentsSequence[0])
