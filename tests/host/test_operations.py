import hashlib
import queue
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from cluster import analyses_while_replicas_die, untimed
from programs import run, serving, until

from cilia.v1.gateway_pb2 import AnalyzeRequest
from cilia.v1.gateway_pb2_grpc import GatewayServiceStub
from cilia_client import Client, InputError

PORTS = "--health-listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"


@contextmanager
def upload_in_progress(server, video, spool):
    """A call that has sent its file, and ends its upload when None is put into the queue."""
    steps = queue.Queue()
    for step in {"video": {"name": "v"}}, {"part": "v"}, {"chunk": video.read_bytes()}:
        steps.put(AnalyzeRequest(**step))
    with grpc.insecure_channel(server.address) as channel:
        call = GatewayServiceStub(channel).Analyze(iter(steps.get, None))
        until(lambda: uploads(spool))
        try:
            yield call, steps
        finally:
            steps.put(None)


def uploads(spool):
    return list(spool.glob("*/*/*"))


def metrics(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(f"http://{server.ports['metrics']}/metrics").read().decode()


def test_no_analysis_is_lost_while_replicas_die(client, small_cine):
    reports, kills = analyses_while_replicas_die(small_cine, analyses=24, clients=4)
    assert kills
    assert reports == [untimed(client.analyze(small_cine))] * 24


def test_logs_and_metrics_follow_a_request_and_name_nobody(small_cine):
    with serving("all", *PORTS) as workers:
        addresses = "--segmenter", workers.address, "--motion", workers.address
        with serving("gateway", *addresses, *PORTS) as gateway, Client(gateway.address) as client:
            assert run("cilia-serve", "probe", gateway.ports["health"]).returncode == 0
            report = client.analyze(small_cine, patient="Roe")
            with pytest.raises(InputError, match="Doe"):
                client.analyze(small_cine, patient="Roe", rois=[(500, 0, 10, 10)])
            (audit,) = gateway.events("audit")
            assert audit["sha256"] == [hashlib.sha256(small_cine.read_bytes()).hexdigest()]
            assert audit["bundle"] == report.provenance.bundle.id
            calls = {(line["method"], line["request_id"]) for line in workers.events("call")}
            (refused,) = {line["request_id"] for line in gateway.events("call")} - {
                audit["request_id"]
            }
            assert calls == {
                ("DescribeBundle", audit["request_id"]),
                ("DescribeBundle", refused),
                ("Segment", audit["request_id"]),
                ("AnalyzeRegion", audit["request_id"]),
            }
            assert 'cilia_stage_seconds_count{stage="segment"} 1.0' in metrics(gateway)
            assert 'cilia_queue_waiting{service="motion"} 0.0' in metrics(workers)
            everything = gateway.text + workers.text + metrics(gateway) + metrics(workers)
            assert "Doe" not in everything
            assert "Roe" not in everything


def test_a_full_queue_refuses_and_the_client_comes_back(small_cine, tmp_path):
    with serving("all", "--concurrency", 1, "--queue", 0, "--spool", tmp_path) as server:
        with upload_in_progress(server, small_cine, tmp_path) as (call, _):
            patient = ThreadPoolExecutor().submit(Client(server.address).analyze, small_cine)
            until(lambda: "RESOURCE_EXHAUSTED" in server.text)
            call.cancel()
        assert patient.result().verdict == "normal"
        until(lambda: not uploads(tmp_path))


def test_uploads_are_limited_in_size_and_idle_time(small_cine, healthy_cine, tmp_path):
    limits = "--max-upload-gb", 0.002, "--upload-idle", 1, "--spool", tmp_path
    with serving("gateway", *limits) as server:
        with pytest.raises(InputError, match="limit of 2000000 bytes"):
            Client(server.address).analyze(healthy_cine)
        with upload_in_progress(server, small_cine, tmp_path) as (call, _):
            assert call.code() == grpc.StatusCode.CANCELLED
        until(lambda: not uploads(tmp_path))


def test_a_full_spool_refuses_until_there_is_room(small_cine, healthy_cine, tmp_path):
    room_for_one = 1.5 * small_cine.stat().st_size / 1e9
    with serving("all", "--max-spool-gb", room_for_one, "--spool", tmp_path) as server:
        with upload_in_progress(server, small_cine, tmp_path) as (call, _):
            until(lambda: uploads(tmp_path)[0].stat().st_size)
            patient = ThreadPoolExecutor().submit(Client(server.address).analyze, small_cine)
            until(lambda: "RESOURCE_EXHAUSTED" in server.text)
            call.cancel()
        assert patient.result().verdict == "normal"
        with pytest.raises(InputError, match="over this gateway's limit"):
            Client(server.address).analyze(healthy_cine)


def test_a_frozen_replica_is_passed_over(small_cine):
    with serving("workers") as frozen, serving("workers") as sound:
        both = f"{frozen.address},{sound.address}"
        with (
            serving("gateway", "--segmenter", both, "--motion", both) as gateway,
            Client(gateway.address, timeout_s=55) as client,  # gRPC's own patience is 60 s
        ):
            expected = untimed(client.analyze(small_cine))
            assert frozen.events("call")
            frozen.process.send_signal(signal.SIGSTOP)
            try:
                assert untimed(client.analyze(small_cine)) == expected
            finally:
                frozen.process.send_signal(signal.SIGCONT)
            assert {line["code"] for line in gateway.events("call")} == {"OK"}


def test_cancelling_stops_the_work(healthy_cine, tmp_path):
    def give_up(progress):
        if progress.stage == "read":
            raise KeyboardInterrupt

    links = [tmp_path / f"{number}.cine" for number in range(12)]
    for link in links:
        link.hardlink_to(healthy_cine)
    with serving("all") as workers:
        addresses = "--segmenter", workers.address, "--motion", workers.address
        with serving("gateway", *addresses) as gateway, Client(gateway.address) as client:
            with pytest.raises(KeyboardInterrupt):
                client.analyze(links, on_progress=give_up)
            assert until(lambda: gateway.events("call"))[0]["code"] == "CANCELLED"
        assert sum(line["method"] == "Segment" for line in workers.events("call")) < 3


def test_sigterm_finishes_the_calls_in_hand(small_cine, tmp_path):
    with serving("all", "--spool", tmp_path, *PORTS) as server:
        with upload_in_progress(server, small_cine, tmp_path) as (call, steps):
            server.process.terminate()
            until(lambda: server.events("draining"))
            assert "not ready" in run("cilia-serve", "probe", server.ports["health"]).stderr
            steps.put(None)
            assert list(call)[-1].report.verdict == "normal"
        assert server.process.wait() == 0
    assert not list(tmp_path.iterdir())


def test_what_a_crash_leaves_is_private_and_goes_at_the_next_start(small_cine, tmp_path):
    with (
        serving("gateway", "--spool", tmp_path) as first,
        upload_in_progress(first, small_cine, tmp_path),
    ):
        with serving("gateway", "--spool", tmp_path):
            (left,) = uploads(tmp_path)
        first.kill()
        assert left.parent.stat().st_mode & 0o77 == 0
        first.start()
        assert not uploads(tmp_path)
