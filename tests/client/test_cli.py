import json
import os

import pytest
from google.protobuf import json_format
from programs import run

from cilia.v1.report_pb2 import Report


def test_a_simulated_recording_gets_a_readable_verdict(tmp_path):
    path = tmp_path / "[bold]demo\x1b[2J.cine"
    assert run("cilia-train", "simulate", path, "--frames", 120).returncode == 0
    result = run("cilia-client", "analyze", path, "--patient", "[red]007")
    assert (result.returncode, result.stderr) == (0, "")
    words = " ".join(result.stdout.split())
    for expected in "Verdict normal", " Hz", "Regions", "simulated", "[red]007", "[bold]demo\\x1b":
        assert expected in words


def test_json_is_the_report_and_nothing_else(healthy_cine):
    printed = run("cilia-client", "analyze", healthy_cine, "--json").stdout
    assert json_format.Parse(printed, Report()).verdict == "normal"
    video = json.loads(printed)["videos"][0]
    assert {"fps_source", "cbf_hz", "immotile_fraction", "regions"} <= set(video)
    assert set(video["regions"][0]["scores"]) == {"histograms", "ar_rotation", "ar_deformation"}


def test_inspect_says_what_a_file_holds(healthy_cine):
    assert json.loads(run("cilia-client", "inspect", healthy_cine, "--json").stdout) == {
        "name": "healthy.cine",
        "width": 256,
        "height": 256,
        "frames": 160,
        "fps": pytest.approx(200),
        "fps_source": "frame times",
    }
    assert "256×256, 160 frames, 200 fps" in run("cilia-client", "inspect", healthy_cine).stdout


def test_inspect_describes_each_path_that_it_can(healthy_cine, small_cine):
    result = run("cilia-client", "inspect", healthy_cine, "missing.avi", small_cine, "--json")
    assert [video["frames"] for video in json.loads(result.stdout)] == [160, 90]
    assert (result.returncode, "missing.avi" in result.stderr) == (1, True)


@pytest.mark.parametrize("command", ["analyze", "inspect"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"CI,\0\0\0\1\0", "truncated"),
        (b"%PDF-1.7 and so on", "not a video"),
    ],
)
def test_a_bad_file_is_one_message_and_status_1(tmp_path, command, content, cause):
    path = tmp_path / "bad.cine"
    if content is not None:
        path.write_bytes(content)
    result = run("cilia-client", command, path)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "bad.cine" in line
    assert cause in line


def test_models_do_not_go_with_a_server(healthy_cine):
    arguments = "--server", "127.0.0.1:1", "--device", "cpu"
    assert run("cilia-client", "analyze", healthy_cine, *arguments).returncode == 2


@pytest.mark.parametrize("command", [("cilia-client", "analyze", "v"), ("cilia-serve", "motion")])
@pytest.mark.parametrize("device", ["CUDA", "WebGPU"])
def test_a_named_gpu_fails_rather_than_falls_back(command, device):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "VK_ICD_FILENAMES": os.devnull}
    result = run(*command, "--device", device.lower(), env=os.environ | hidden)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{device} cannot be used" in result.stderr


def test_simulate_does_not_replace_a_recording(healthy_cine):
    before = healthy_cine.stat().st_mtime_ns
    assert run("cilia-train", "simulate", healthy_cine).returncode == 1
    assert healthy_cine.stat().st_mtime_ns == before


@pytest.mark.parametrize("code_page", ["cp1252", "cp437", "cp932"])
def test_redirected_output_is_utf_8_under_any_code_page(small_cine, code_page):
    env = os.environ | {"PYTHONIOENCODING": code_page}
    result = run("cilia-client", "analyze", small_cine, "--patient", "Łucja", env=env)
    assert "Łucja" in result.stdout
    assert "°" in result.stdout
    assert "Łucja.cine" in run("cilia-client", "inspect", "Łucja.cine", env=env).stderr
