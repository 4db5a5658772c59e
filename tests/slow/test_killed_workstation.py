"""kill -9 after each step that the server has acknowledged, and in the middle of an upload."""

import httpx
import pytest
from programs import serving, until
from workstation_client import new_case, settled, sign, step, user


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_nothing_acknowledged_is_lost(database, request, small_cine, tmp_path):
    place = tmp_path
    if database == "postgresql":
        place = f"{request.getfixturevalue('new_database')()}?files={tmp_path}"

    def restarted():
        server.kill()
        server.start()
        return settled(http, case)

    def half_sent():
        yield bytes(1 << 20)
        until(lambda: list(tmp_path.glob("arriving/*/*/file")))
        server.kill()
        yield bytes(1 << 20)

    with serving("web", "--store", place) as server, user(server) as http:
        case = new_case(http, {})
        with pytest.raises(httpx.TransportError):
            http.put(f"{case}/files?name=half.cine", content=half_sent())
        assert restarted()["videos"] == list(tmp_path.glob("arriving/*/*/file")) == []
        http.put(f"{case}/files?name=a.cine&upload=u", content=small_cine.read_bytes())
        assert restarted()["unfinished"] == [{"id": "u", "name": "a.cine", "files": 1}]
        http.post(f"{case}/uploads/u", json={"files": 1})
        assert restarted()["result"]["verdict"] == "normal"
        for route, method, body in (
            ("details", "PATCH", {"patient": "7"}),
            ("videos/1/review", "PATCH", {"label": "abnormal"}),
            ("review", "PATCH", {"comment": "Stiff"}),
            ("undo", "POST", {}),
        ):
            acknowledged = step(http, case, route, method, **body)
            assert restarted() == acknowledged
        sign(http, case, "abnormal")
        pdf = http.get(f"{case}/results/report.pdf").content
        assert restarted()["status"] == "signed"
        step(http, case, "amendment", "POST", reason="A second look")
        assert restarted()["status"] == "in review"
        assert http.get(f"{case}/results/report.pdf?version=1").content == pdf


def test_a_replica_finishes_what_a_killed_one_took_on(new_database, healthy_cine, tmp_path):
    options = "web", "--store", f"{new_database()}?files={tmp_path}"
    with serving(*options) as one, user(one) as first:
        case = new_case(first, {"a.cine": healthy_cine})
        first.post(f"{case}/analysis", json={}).raise_for_status()
        until(lambda: (first.get(case).json()["progress"] or {}).get("stage") != "wait")
        one.kill()
        with serving(*options) as other, user(other, cookies=first.cookies) as second:
            assert settled(second, case)["result"]["verdict"] == "normal"
