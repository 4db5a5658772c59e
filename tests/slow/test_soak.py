import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
from cluster import analyses_while_replicas_die, untimed
from programs import serving

from cilia.v1.gateway_pb2 import AnalyzeRequest
from cilia.v1.gateway_pb2_grpc import GatewayServiceStub
from cilia_client import Client


def megabytes(server):
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def test_200_analyses_from_8_clients_survive_dying_replicas(client, small_cine):
    reports, kills = analyses_while_replicas_die(small_cine, analyses=200, clients=8)
    print(f"{kills} replicas killed")
    assert kills >= 4
    assert reports == [untimed(client.analyze(small_cine))] * 200


def test_ten_times_capacity_is_refused_and_service_recovers(small_cine):
    steps = {"video": {"name": "v"}}, {"part": "v"}, {"chunk": small_cine.read_bytes()}
    with serving("all", "--concurrency", 2, "--queue", 2) as server:
        stub = GatewayServiceStub(grpc.insecure_channel(server.address))

        def call(_):
            started, events = time.monotonic(), stub.Analyze(AnalyzeRequest(**s) for s in steps)
            try:
                list(events)
            except grpc.RpcError:
                time.sleep(0.05)
            return events.code().name, time.monotonic() - started, megabytes(server)

        at_capacity = max(row[2] for row in ThreadPoolExecutor(4).map(call, range(40)))
        rows = list(ThreadPoolExecutor(40).map(call, range(2000)))
        refusals_s = [seconds - 0.05 for code, seconds, _ in rows if code != "OK"]
        peak = max(row[2] for row in rows)
        print(f"{at_capacity:.0f}, {peak:.0f} MB; refusal in {statistics.median(refusals_s):.3f} s")
        assert {row[0] for row in rows} == {"OK", "RESOURCE_EXHAUSTED"}
        assert peak < 2 * at_capacity
        assert Client(server.address).analyze(small_cine).verdict == "normal"


def test_memory_is_flat_over_1000_analyses(small_cine):
    with serving("segmenter") as segmenter, serving("motion") as motion:
        addresses = "--segmenter", segmenter.address, "--motion", motion.address
        with serving("gateway", *addresses) as gateway, Client(gateway.address) as client:
            sizes = []
            for _ in range(10):
                list(ThreadPoolExecutor(2).map(client.analyze, [small_cine] * 100))
                sizes.append([round(megabytes(s)) for s in (gateway, segmenter, motion)])
    print(sizes)
    for series in zip(*sizes, strict=True):
        assert statistics.mean(series[-3:]) < 1.1 * statistics.mean(series[2:5])
