import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import writers
from cluster import untimed
from grpc_health.v1 import health_pb2, health_pb2_grpc
from programs import run, serving

from cilia.v1.gateway_pb2 import AnalyzeRequest
from cilia.v1.gateway_pb2_grpc import GatewayServiceStub
from cilia.v1.motion_pb2 import AnalyzeRegionRequest
from cilia.v1.motion_pb2_grpc import MotionServiceStub
from cilia_client import Client, InputError, ServiceError
from cilia_core.model.bundle import MANIFEST, SHIPPED


@pytest.fixture(scope="module")
def spool(tmp_path_factory):
    return tmp_path_factory.mktemp("spool")


@pytest.fixture(scope="module")
def servers(spool):
    with (
        serving("segmenter", "--device", "cpu") as segmenter,
        serving("motion", "--device", "cpu") as motion,
        serving(
            "gateway",
            *("--segmenter", segmenter.address),
            env=os.environ | {"CILIA_MOTION": motion.address, "TMPDIR": str(spool)},
        ) as gateway,
    ):
        yield {"segmenter": segmenter.address, "motion": motion.address, "gateway": gateway.address}


@pytest.fixture
def remote(servers):
    with Client(servers["gateway"]) as client:
        yield client


@pytest.fixture
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_three_servers_give_the_embedded_report(client, remote, healthy_cine, spool):
    options = {"patient": "Zoë", "pixel_size_um": 0.19, "temperature_c": 37}
    stages = []
    served = remote.analyze(healthy_cine, on_progress=lambda at: stages.append(at.stage), **options)
    assert served.verdict == "normal"
    assert untimed(served) == untimed(client.analyze(healthy_cine, **options))
    assert stages == ["upload", "read", "segment", "stabilise", "classify"]
    assert not list(spool.glob("cilia-*/*/"))


@pytest.mark.parametrize(("name", "fps"), [("brushing.cine", None), ("biopsy-a", 200)])
def test_they_agree_on_real_recordings_too(client, remote, data, name, fps):
    path = data / "videos" / name
    assert untimed(remote.analyze(path, fps)) == untimed(client.analyze(path, fps))


def test_evidence_and_companion_files_cross_the_wire(client, remote, healthy, tmp_path):
    frames = healthy.frames[:90]
    (tmp_path / "a.chd").write_bytes(writers.cine(tmp_path / "a.cine", frames).read_bytes()[:12000])
    video, rois = writers.tiff(tmp_path / "a.tif", frames), [(0, 0, 200, 256)]
    for name, each in ("here", client), ("there", remote):
        each.analyze(video, rois=rois, out=tmp_path / name)
    assert (tmp_path / "here/report.html").read_text() == (
        tmp_path / "there/report.html"
    ).read_text()


def test_one_server_of_all_three_takes_calls_at_once(client, healthy_cine):
    with serving("all", "--device", "cpu") as server, Client(server.address) as remote:
        reports = list(ThreadPoolExecutor(3).map(remote.analyze, [healthy_cine] * 3))
    assert list(map(untimed, reports)) == [untimed(client.analyze(healthy_cine))] * 3


def test_bad_input_gives_the_embedded_message(client, remote, healthy_cine, tmp_path, spool):
    path = tmp_path / "cut.cine"
    path.write_bytes(healthy_cine.read_bytes()[:-100])
    for each in client, remote:
        with pytest.raises(InputError, match=r"^cut\.cine: the file is truncated"):
            each.analyze(path)
    assert not list(spool.glob("cilia-*/*/"))


def test_a_parts_name_is_never_a_path(servers, healthy_cine):
    steps = [AnalyzeRequest(video={"name": "v"}), AnalyzeRequest(part=str(healthy_cine))]
    with grpc.insecure_channel(servers["gateway"]) as channel, pytest.raises(grpc.RpcError) as call:
        list(GatewayServiceStub(channel).Analyze(iter(steps)))
    assert "empty" in call.value.details()


def test_malformed_requests_are_invalid_arguments(servers):
    with (
        grpc.insecure_channel(servers["gateway"]) as channel,
        pytest.raises(grpc.RpcError) as first,
    ):
        list(GatewayServiceStub(channel).Analyze(iter([AnalyzeRequest(chunk=b"CI")])))
    with (
        grpc.insecure_channel(servers["motion"]) as channel,
        pytest.raises(grpc.RpcError) as second,
    ):
        MotionServiceStub(channel).AnalyzeRegion(AnalyzeRegionRequest(fps=200))
    assert first.value.code() == second.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_each_service_reports_its_health(servers):
    for address in servers.values():
        with grpc.insecure_channel(address) as channel:
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert answer.status == answer.SERVING


def test_an_unreachable_gateway_is_one_message(healthy_cine, dead_address):
    result = run("cilia-client", "analyze", healthy_cine, "--server", dead_address)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert f"Cannot reach the gateway at {dead_address}" in line


def test_a_missing_worker_is_an_error_and_not_a_verdict(servers, healthy_cine, dead_address):
    with (
        serving(
            "gateway", "--segmenter", servers["segmenter"], "--motion", dead_address
        ) as gateway,
        pytest.raises(ServiceError, match="Cannot reach the motion service"),
    ):
        Client(gateway.address, timeout_s=5).analyze(healthy_cine)


def test_results_of_different_bundles_are_never_mixed(servers, healthy_cine, tmp_path):
    manifest = shutil.copytree(SHIPPED, tmp_path / "other") / MANIFEST
    manifest.write_text(manifest.read_text().replace('"validation": "', '"validation": "Other. '))
    with (
        serving("motion", "--models", manifest.parent) as motion,
        serving(
            "gateway", "--segmenter", servers["segmenter"], "--motion", motion.address
        ) as gateway,
        pytest.raises(ServiceError, match="different bundles"),
    ):
        Client(gateway.address).analyze(healthy_cine)


def test_a_port_in_use_is_one_message(servers):
    result = run("cilia-serve", "gateway", "--listen", servers["gateway"])
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "Cannot listen" in line
