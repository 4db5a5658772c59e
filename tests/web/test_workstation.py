"""The HTTP API on a store that lasts."""

import email
import io
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import av
import cv2
import numpy as np
import pydicom
import pytest
import writers
from fhir.resources.R4B.bundle import Bundle
from programs import installed, run, serving
from workstation_client import PASSWORD, add_accounts, analysed, new_case, settled, sign, step, user

from cilia_cases.case import Role
from cilia_core.model import bundle
from cilia_reports.json_form import from_json
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.recording import Setup, simulate

NEEDS = {
    "GET": "viewer",
    **dict.fromkeys(
        ["cases", "details", "analysis", "files", "{upload}", "options", "{video_id}"], "technician"
    ),
    **dict.fromkeys(
        ["review", "undo", "second-read-request", "second-read", "signature", "amendment"], "reader"
    ),
    **dict.fromkeys(["{case_id}", "export"], "admin"),
}
"""The least role for a route, by the last part of its path."""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    place = tmp_path_factory.mktemp("lab") / "store"
    add_accounts(place, **{str(role): role for role in Role})
    return place


@pytest.fixture(scope="module")
def site(store):
    with serving(
        "web", "--store", store, "--format", "csv,fhir,dicom", "--lab-name", "Lab"
    ) as server:
        yield server


@pytest.fixture
def http(site):
    with user(site, "reader") as http:
        yield http


def actions(http, case):
    return [event["action"] for event in http.get(f"{case}/trail").json()]


def test_each_route_refuses_those_who_may_not_use_it(site, http):
    case_id = new_case(http, {}).rpartition("/")[2]
    described = http.get("/openapi.json").json()["paths"]
    routes = [(m.upper(), path) for path in described for m in described[path] if "/cases" in path]
    assert len(routes) == 25
    assert {path for path in described if "/cases" not in path} == {"/api/session", "/api/sign-in"}
    for account in None, *Role:
        with user(site, account) as caller:
            for method, path in routes:
                last = path.rpartition("/")[2]
                least = Role(NEEDS["GET" if method == "GET" and last != "export" else last])
                if (method, last, account) != ("DELETE", "{case_id}", Role.ADMIN):
                    url = path.format(case_id=case_id, video_id=1, name="report.json", upload="u")
                    status = caller.request(method, url, json={}).status_code
                    refusal = 401 if not account else None if account.includes(least) else 403
                    assert (status if status in (401, 403) else None) == refusal, (account, path)
                    assert status < 500


def test_a_blind_reader_is_told_nothing_of_any_result(site, http, small_cine):
    case = new_case(http, {"a.cine": small_cine})
    analysed(http, case, patient="blind")
    step(http, case, "review", conclusion="abnormal", comment="secret")
    step(http, case, "videos/1/review", label="abnormal")
    step(http, case, "second-read-request", "POST")
    with user(site, "admin") as other:
        for url in case, f"{case}/samples", "/api/cases?search=blind":
            assert not re.search(r'"(ab)?normal"|secret|Hz', other.get(url).raise_for_status().text)
        for route in "trail", "export", "results/report.json", "results/frequency-1.png":
            assert other.get(f"{case}/{route}").status_code == 403
        assert other.post(f"{case}/undo", json={"revision": 0}).status_code == 403
        assert other.get(f"{case}/videos/1/frames").status_code == 200


def test_each_video_is_analysed_once_and_a_removal_leaves_its_trace(http, small_cine, tmp_path):
    ill = writers.cine(tmp_path / "ill.cine", simulate(Setup(pattern=Pattern.IMMOTILE)).frames)
    case = new_case(http, {})
    for number, path in enumerate([small_cine, ill, small_cine]):
        http.put(f"{case}/files?name={path.name}&upload={number}", content=path.read_bytes())
        assert http.post(f"{case}/uploads/{number}", json={"files": 2}).status_code == 409
        http.post(f"{case}/uploads/{number}", json={"files": 1}).raise_for_status()
        seen = settled(http, case)
    assert "copy of an earlier" in seen["videos"][2]["result"]["findings"][0]
    assert seen["result"]["verdict"] == "inconclusive"
    excluded = step(http, case, "videos/2/review", use="excluded", reason="Debris")
    assert excluded["reading"]["verdicts"] == {
        "Machine's verdict": "inconclusive",
        "Vote after the changes": "normal",
    }
    assert step(http, case, "undo", "POST")["result"]["verdict"] == "inconclusive"
    http.delete(f"{case}/videos/2").raise_for_status()
    report = from_json(http.get(f"{case}/results/report.json").content)
    assert re.match(r"ill.cine was removed by Reader Person .* \d+ abnormal", report.reasons[-1])
    assert actions(http, case).count("analysed a video") == 3


def test_every_download_that_is_offered_can_be_had(http, small_cine):
    case = new_case(http, {"a.cine": small_cine})
    for name in analysed(http, case, patient='a"\r\nb/é')["result"]["downloads"]:
        answer = http.get(f"{case}/results/{name}")
        if name.endswith((".dcm", ".fhir.json")):
            assert "control character" in answer.json()["detail"]
        else:
            assert answer.headers["content-disposition"].endswith(f"''a_b_%C3%A9-{name}")


def test_fhir_and_dicom_carry_the_signature_and_the_amendment(http, small_cine, tmp_path):
    case = new_case(http, {"a.cine": small_cine})
    analysed(http, case, patient="7")
    step(
        http,
        case,
        "details",
        name="Doe^Jo",
        specimen="S-1",
        collected_on="2026-03-04",
        sample="cultured",
    )
    sign(http, case, "normal")
    step(http, case, "amendment", "POST", reason="A second look")
    sign(http, case, "abnormal")

    reports, requests = [], []
    for version, status, code in (1, "final", "17621005"), (2, "amended", "263654008"):
        text = http.get(f"{case}/results/report.fhir.json?version={version}").text
        Bundle.model_validate_json(text)
        assert not re.search(r': (""|\[\]|\{\}|null)', text)
        first, *entries = json.loads(text)["entry"]
        summary, (specimen,) = (
            first["resource"],
            (e["resource"] for e in entries if e["resource"]["resourceType"] == "Specimen"),
        )
        assert (summary["status"], summary["conclusionCode"][0]["coding"][0]["code"]) == (
            status,
            code,
        )
        assert summary["resultsInterpreter"][0]["display"] == "Reader Person"
        assert (
            summary["effectiveDateTime"]
            == specimen["collection"]["collectedDateTime"]
            == "2026-03-04"
        )
        requests.append([entry["request"] for entry in (first, *entries)])

        (path := tmp_path / "sr.dcm").write_bytes(
            http.get(f"{case}/results/report.sr.dcm?version={version}").content
        )
        assert (
            b"Error"
            not in subprocess.run([installed("dciodvfy"), path], capture_output=True).stderr
        )
        dump = subprocess.run(
            [installed("dsrdump"), path], capture_output=True, check=True
        ).stdout.decode()
        assert f'"Ciliary motion verdict")=({code},' in dump
        assert 'before any review")=(17621005,' in dump
        assert '"Specimen Identifier")="S-1"' in dump
        again = http.get(f"{case}/results/report.sr.dcm?version={version}")
        assert again.content == path.read_bytes()
        reports.append(sr := pydicom.dcmread(path))
        assert (sr.VerificationFlag, sr.PreliminaryFlag) == ("VERIFIED", "FINAL")
        assert sr.VerifyingObserverSequence[0].VerifyingObserverName == "Reader Person"
    assert requests[0] == requests[1]
    assert reports[0].StudyInstanceUID == reports[1].StudyInstanceUID
    assert reports[0].SOPInstanceUID in str(reports[1].PredecessorDocumentsSequence[0])


def test_a_replay_can_be_held_still_measured_and_taken_away(http, healthy, tmp_path):
    still = cv2.normalize(healthy.frames[0], None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    drifting = np.stack([still[20:181, n : n + 161] for n in range(20)])
    case = new_case(http, {"a.cine": writers.cine(tmp_path / "a.cine", drifting)})

    def change(steady):
        answer = http.get(f"{case}/videos/1/frames?box=40,40,80,80&steady={steady}")
        head = f"Content-Type: {answer.headers['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + answer.content).get_payload()
        frames = [
            cv2.imdecode(np.frombuffer(p.get_payload(decode=True), np.uint8), 0) for p in parts
        ]
        return cv2.absdiff(frames[0], frames[-1]).mean()

    assert change(steady=True) < change(steady=False) / 4
    picture = cv2.imdecode(
        np.frombuffer(http.get(f"{case}/videos/1/kymograph?line=5,0,5,160").content, np.uint8), 0
    )
    assert np.corrcoef(picture.ravel(), drifting[:, :, 5].T.ravel())[0, 1] > 0.98
    with av.open(
        io.BytesIO(http.get(f"{case}/videos/1/clip?start=5&replay_fps=15").content)
    ) as movie:
        assert (len(list(movie.decode())), movie.streams.video[0].average_rate) == (15, 15)


def test_the_commands_keep_accounts_and_cases(site, store, http, small_cine, tmp_path):
    def bridge(*arguments, **options):
        return run("cilia-bridge", *arguments, "--store", store, **options)

    case = new_case(http, {"../a.cine": small_cine})
    analysed(http, case, patient="leaving")
    sign(http, case, "normal")
    assert bridge("users", "add", "new", "--name", "New Person", input=f"{PASSWORD}\n").stderr == ""
    with user(site, "new") as newcomer:
        assert newcomer.get(case).status_code == 200
        bridge("users", "change", "new", "--disable")
        assert newcomer.get(case).status_code == 401
    case_id, _, *facts = bridge("cases", "list", "--search", "leav").stdout.split()
    assert facts == ["signed", "leaving", "normal", "normal"]
    bridge("cases", "export", case_id, tmp_path / "case.zip")
    with zipfile.ZipFile(tmp_path / "case.zip") as archive:
        assert archive.read("videos/1/a.cine") == small_cine.read_bytes()
        assert archive.read("signed-1.pdf") == http.get(f"{case}/results/report.pdf").content
    assert bridge("cases", "delete", case_id, input="n\n").returncode == 1
    bridge("cases", "delete", case_id, "--yes")
    assert http.get(case).status_code == 404


def test_other_models_analyse_an_open_case_again_and_leave_a_signed_one(
    store, http, small_cine, tmp_path
):
    cases = [new_case(http, {"a.cine": small_cine}) for _ in range(2)]
    for case in cases:
        analysed(http, case)
    sign(http, cases[0], "normal")
    models = shutil.copytree(Path(bundle.__file__).with_name("shipped"), tmp_path / "models")
    manifest = models / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"about": "', '"about": "Changed. ', 1))
    # A copy of the store is also a backup that has been restored.
    copy = shutil.copytree(store, tmp_path / "store", ignore=shutil.ignore_patterns("arriving"))
    with serving("web", "--store", copy, "--models", models) as site, user(site, "reader") as later:
        step(later, cases[1], "review", comment="Again")
        assert [settled(later, case)["state"] for case in cases] == ["done", "done"]
        made = [
            [
                asker.get(f"{case}/results/report.json").json()["provenance"]
                for asker in (http, later)
            ]
            for case in cases
        ]
    assert [before == after for before, after in made] == [True, False]


def test_two_replicas_share_one_store_on_postgresql(new_database, small_cine, tmp_path):
    options = "web", "--store", f"{new_database()}?files={tmp_path}"
    with (
        serving(*options) as one,
        serving(*options) as other,
        user(one) as first,
        user(other, cookies=first.cookies) as second,
    ):
        case = new_case(first, {"a.cine": small_cine})
        seen = {"revision": analysed(second, case, patient="7")["revision"]}
        first.patch(f"{case}/review", json=seen | {"comment": "Kept"}).raise_for_status()
        assert second.patch(f"{case}/review", json=seen | {"comment": "Late"}).status_code == 409
        assert second.get(case).json()["reading"]["comment"] == "Kept"
        sign(second, case, "normal")
        assert [(e["patient"], e["status"]) for e in first.get("/api/cases").json()] == [
            ("7", "signed")
        ]
        assert actions(first, case).count("analysed a video") == 1
