import re
import shutil
from dataclasses import replace

import grpc
import psutil
import pytest
from programs import BIN, run, serving

from cilia_client import Client, Security, ServiceError
from cilia_core.rpc.connection import Connection

METHODS = [
    "/cilia.v1.SegmenterService/Segment",
    "/cilia.v1.MotionService/AnalyzeRegion",
    "/cilia.v1.GatewayService/Analyze",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
]


def issue(folder):
    assert run("cilia-serve", "certs", folder).returncode == 0
    return folder


@pytest.fixture(scope="module")
def certs(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("certs"))


def flags(certs, role):
    files = "--tls-cert", certs / f"{role}.pem", "--tls-key", certs / f"{role}.key"
    return *files, "--tls-ca", certs / "ca.pem"


def statuses(address, security):
    connection, codes = Connection("server", [address], security), set()
    for method in METHODS:
        call = connection.channel.stream_stream(method)(iter([b""]), 10, connection.metadata("id"))
        with pytest.raises(grpc.RpcError) as failure:
            list(call)
        codes.add(failure.value.code().name)
    return codes


def test_mutual_tls_holds_between_all_three_services(certs, small_cine, tmp_path):
    secured = *flags(certs, "server"), "--tls-client-ca", certs / "ca.pem"
    other = issue(tmp_path)
    with (
        serving("segmenter", *secured) as segmenter,
        serving("motion", *secured) as motion,
        serving(
            "gateway",
            *("--segmenter", segmenter.address, "--motion", f"{motion.address},{motion.address}"),
            *secured,
        ) as gateway,
    ):
        result = run(
            "cilia-client",
            "analyze",
            small_cine,
            "--server",
            gateway.address,
            *flags(certs, "client"),
        )
        assert "normal" in result.stdout.split()
        assert gateway.events("audit")[0]["caller"] == "cilia-client"
        foreign = Security(certs / "ca.pem", other / "client.pem", other / "client.key")
        for server in segmenter, motion, gateway:
            for caller in Security(), Security(certs / "ca.pem"), foreign:
                assert statuses(server.address, caller) == {"UNAVAILABLE"}


def test_a_token_is_required_by_every_service(certs, small_cine):
    right = Security.configured(tls_ca=certs / "ca.pem", token_file=certs / "token")
    with serving("all", *flags(certs, "server"), "--token-file", certs / "token") as server:
        assert Client(server.address, security=right).analyze(small_cine).verdict == "normal"
        for token in None, "x" * 43:
            assert statuses(server.address, replace(right, token=token)) == {"UNAUTHENTICATED"}
        with pytest.raises(ServiceError, match="refused the token"):
            Client(server.address, security=replace(right, token=None)).analyze(small_cine)
        assert right.token not in server.text


def test_only_loopback_may_be_served_without_protection(certs):
    for partial in (), flags(certs, "server"), ("--token-file", certs / "token"):
        result = run("cilia-serve", "gateway", "--listen", "0.0.0.0:0", *partial)
        assert (result.returncode, "not loopback" in result.stderr) == (1, True)


def test_only_loopback_is_called_in_plain_text():
    assert not Security().dials_tls(["127.0.0.1:1", "[::1]:1", "localhost:1"])
    assert Security().dials_tls(["127.0.0.1:1", "localhost.example:1"])
    assert not Security(insecure=True).dials_tls(["gateway:1"])


def test_keys_are_private(certs):
    assert {path.stat().st_mode & 0o77 for path in [*certs.glob("*.key"), certs / "token"]} == {0}


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_an_analysis_connects_to_nothing_but_its_addresses(small_cine, tmp_path):
    def traced(name):
        calls = "trace=connect,sendto,sendmsg,sendmmsg"
        return "strace", "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", tmp_path / name

    def ports(name):
        return set(re.findall(r"sin6?_port=htons\((\d+)\)", (tmp_path / name).read_text()))

    def analyze(name, *arguments):
        command = *traced(name)[1:], BIN / "cilia-client", "analyze", small_cine, *arguments
        assert run(shutil.which("strace"), *command).returncode == 0

    analyze("embedded", "--out", tmp_path / "out", "--format", "pdf")
    with serving("all", under=traced("workers")) as workers:
        addresses = "--segmenter", workers.address, "--motion", workers.address
        with serving("gateway", *addresses, under=traced("gateway")) as gateway:
            analyze("client", "--server", gateway.address)
            for server in gateway, workers:
                psutil.Process(server.process.pid).children()[0].terminate()
                server.process.wait()
    assert ports("embedded") == ports("workers") == set()
    assert ports("gateway") == {workers.address.split(":")[1]}
    assert ports("client") == {gateway.address.split(":")[1]}
