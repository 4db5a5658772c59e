import email
import os
import ssl
from pathlib import Path

import pytest
import writers
from programs import run, serving, until
from workstation_client import analysed, new_case, user

import cilia_web
from cilia_host.certificates import write_certificates
from cilia_reports.json_form import from_json


@pytest.fixture(scope="module")
def site():
    with serving("web", "--max-upload-gb", 0.02) as server:
        yield server


def test_it_gives_the_report_of_the_command(site, client, small_cine):
    with user(site) as http:
        case = new_case(http, {small_cine.name: small_cine})
        assert analysed(http, case, patient="Doe")["result"]["verdict"] == "normal"
        ours = from_json(http.get(f"{case}/results/report.json").content)
    theirs = client.analyze(small_cine, patient="Doe")
    for report in ours, theirs:
        report.ClearField("timings_s")
    assert ours == theirs
    assert "Doe" not in site.text


def test_the_page_keeps_its_types_whatever_the_system_says(tmp_path):
    """Windows' registry reaches Python's table of types as this start-up file does."""
    types = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
    lines = [f"mimetypes.add_type('text/plain', '{suffix}')" for suffix in types]
    (tmp_path / "sitecustomize.py").write_text("\n".join(["import mimetypes", *lines]))
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with serving("web", env=os.environ | {"PYTHONPATH": path}) as server, user(server) as http:
        for suffix, expected in types.items():
            file = next(Path(cilia_web.__file__).with_name("static").glob(f"*{suffix}"))
            assert http.get(f"/{file.name}").headers["content-type"].startswith(expected)


def test_frames_in_a_folder_are_one_video_that_needs_a_rate(site, healthy, tmp_path):
    frames = writers.images(tmp_path / "edge", healthy.frames[:90, 64:192, 64:192])
    (frames / "Thumbs.db").touch()
    with user(site) as http:
        case = new_case(http, {f"day/edge/{path.name}": path for path in frames.iterdir()})
        (video,) = http.get(case).json()["videos"]
        assert (video["name"], video["frames"], video["fps"]) == ("day/edge", 90, None)
        assert "capture rate" in http.post(f"{case}/analysis", json={}).json()["detail"]
        assert analysed(http, case, videos={video["id"]: {"fps": 200}})["state"] == "done"
        report = from_json(http.get(f"{case}/results/report.json").content)
        assert [stray.name for stray in report.ignored] == ["day/edge/Thumbs.db"]

        replay = http.get(f"{case}/videos/{video['id']}/frames", params={"start": 80})
        head = f"Content-Type: {replay.headers['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + replay.content).get_payload()
        assert [part.get_filename() for part in parts] == [f"{n}.jpg" for n in range(80, 90)]


def test_each_scene_of_a_file_is_a_video_that_can_be_removed(site, healthy, tmp_path):
    path = writers.czi(tmp_path / "a.czi", [healthy.frames[:n, None, :40, :40] for n in (5, 6)])
    with user(site) as http:
        case = new_case(http, {path.name: path})
        first, second = http.get(case).json()["videos"]
        http.delete(f"{case}/videos/{first['id']}").raise_for_status()
        (left,) = analysed(http, case, videos={second["id"]: {"fps": 200}})["videos"]
        assert (left["name"], left["frames"]) == ("a.czi, position 2", 6)


def test_the_report_records_each_change_to_the_regions(site, healthy_cine):
    sides = "x", "y", "width", "height", "origin"
    with user(site) as http:
        case = new_case(http, {"a.cine": healthy_cine})
        (video,) = analysed(http, case)["videos"]
        kept, moved, *rejected = ({s: r[s] for s in sides} for r in video["result"]["regions"])
        drawn = {"x": 0, "y": 0, "width": 20, "height": 20}
        regions = [kept, moved | {"width": moved["width"] - 2}, drawn]
        for _ in range(2):  # still against the regions that were found
            analysed(http, case, videos={video["id"]: {"regions": regions}})
            report = from_json(http.get(f"{case}/results/report.json").content)
            edits = [
                (e.HasField("before"), e.HasField("after")) for e in report.videos[0].region_edits
            ]
            assert edits == [(True, True), (False, True), *[(True, False)] * len(rejected)]
        assert "The user rejected the normal region" in http.get(f"{case}/results/report.html").text


def test_no_result_outlives_its_videos(site, small_cine, tmp_path):
    (tmp_path / "notes").write_text("not a video")
    with user(site) as http:
        case = new_case(http, {"a.cine": small_cine})
        analysed(http, case)
        assert http.put(f"{case}/files?name=a.cine", content=b"x").status_code == 409
        http.put(f"{case}/files?name=notes", content=b"text")
        assert http.get(f"{case}/results/report.json").status_code == 404
        notes = http.get(case).json()["videos"][1]
        assert "not a video" in notes["problem"]
        assert http.post(f"{case}/analysis", json={}).status_code == 422
        http.delete(f"{case}/videos/{notes['id']}")
        outside = {1: {"regions": [{"x": 500, "y": 0, "width": 9, "height": 9}]}}
        assert "within the frame" in analysed(http, case, videos=outside)["error"]


def test_one_user_cannot_reach_anothers_uploads(site, small_cine):
    with user(site) as owner, user(site) as other:
        case = new_case(owner, {"a.cine": small_cine})
        analysed(owner, case)
        described = owner.get("/openapi.json").json()["paths"]
        calls = [(m, path) for path, ways in described.items() for m in ways if "{case_id}" in path]
        assert len(calls) == 23
        for method, path in calls:
            url = path.format(
                case_id=case.rpartition("/")[2], video_id=1, name="report.json", upload="u"
            )
            assert other.request(method, url, json={}).status_code == 404
            forged = {"Cookie": "cilia-session=a.b"}
            assert other.request(method, url, json={}, headers=forged).status_code == 401
        assert owner.get(case).json()["state"] == "done"
        assert [len(http.get("/api/cases").json()) for http in (owner, other)] == [1, 0]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "cilia.example"}, 400),
        ({"Host": "localhost.example"}, 400),
        ({"Origin": "http://cilia.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 201),
    ],
)
def test_foreign_hosts_and_origins_are_refused(site, headers, status):
    with user(site) as http:
        assert http.post("/api/cases", headers=headers).status_code == status


def test_what_is_too_large_is_refused(site):
    with user(site) as http:
        case = new_case(http, {})
        for content in bytes(21_000_000), iter([bytes(1_000_000)] * 21):
            assert http.put(f"{case}/files?name=a.cine", content=content).status_code == 413
        assert http.post(f"{case}/analysis", content=bytes(2 << 20)).status_code == 413
        assert http.put(f"{case}/files?name=a.cine", content=bytes(19_000_000)).status_code == 204


def test_uploads_go_when_deleted_expired_stopped_or_found_after_a_kill(small_cine, tmp_path):
    def held():
        return list(tmp_path.glob("*/*/videos/*/*"))

    def upload():
        with user(server) as http:
            case = new_case(http, {"../../Doe.cine": small_cine})
            assert [path.name for path in held()] == ["1"]
            return http.cookies, case

    with serving("web", "--spool", tmp_path, "--expire", 0.04) as server:
        cookies, case = upload()
        with user(server, cookies=cookies) as http:
            assert (http.delete(case).status_code, held()) == (204, [])
        upload()
        until(lambda: not held())
        upload()
        server.kill()
        server.start()
        upload()
    assert not list(tmp_path.iterdir())


def test_beyond_loopback_it_needs_tls_and_a_token(tmp_path):
    assert "--tls-cert" in run("cilia-bridge", "web", "--listen", "0.0.0.0:0").stderr
    assert "--host" in run("cilia-bridge", "web", "--listen", "0.0.0.0:0", "--insecure").stderr
    write_certificates(tmp_path, [])
    tls = "--tls-cert", tmp_path / "server.pem", "--tls-key", tmp_path / "server.key"
    trusting = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    with serving("web", *tls, "--token-file", tmp_path / "token") as server:
        for token, status in ("wrong", 401), ((tmp_path / "token").read_text(), 201):
            with user(
                server, verify=trusting, headers={"Authorization": f"Bearer {token}"}
            ) as http:
                assert http.post("/api/cases").status_code == status
                assert all(cookie.secure for cookie in http.cookies.jar)
