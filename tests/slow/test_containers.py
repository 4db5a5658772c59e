"""Each image's environment, as the Dockerfile makes it, and the deployment files as rendered.

It needs a package index, and no container engine.
"""

import os
import ssl
import subprocess

import pytest
import writers
import yaml
from cluster import untimed
from cryptography import x509
from deployment import (
    ALL_FORMATS,
    DOCKER,
    IMAGES,
    analyse_and_download,
    check_formats,
    gateway_with_workers,
)
from programs import installed, serving
from workstation_client import PASSWORD, user

from cilia_client import Client
from cilia_core.rpc.security import Security

CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    for image in IMAGES:
        subprocess.run(["sh", DOCKER / "install.sh", image, root / image], check=True, env=CLEAN)
    return {image: {"folder": root / image / "bin", "env": CLEAN} for image in IMAGES}


@pytest.fixture(scope="module")
def certs(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("certs")
    command = [images["worker"]["folder"] / "cilia-serve", "certs", folder]
    subprocess.run(command, check=True, env=CLEAN)
    return folder


def tls(certs):
    files = {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}
    return [f"--tls-{option}={certs / name}" for option, name in files.items()]


@pytest.fixture(scope="module")
def gateway(images, certs):
    with gateway_with_workers(images, *tls(certs), "--tls-client-ca", certs / "ca.pem") as server:
        yield server


@pytest.fixture
def served(gateway, certs):
    security = Security(certs / "ca.pem", certs / "client.pem", certs / "client.key")
    with Client(gateway.address, security=security) as client:
        yield client


def test_the_gateway_is_under_450_mb(images):
    sizes_mb = {}
    for image in IMAGES:
        command = ["du", "--summarize", "--block-size=MB", images[image]["folder"].parent]
        sizes_mb[image] = int(subprocess.check_output(command).partition(b"MB")[0])
    print(sizes_mb)
    assert sizes_mb["gateway"] < 450


@pytest.mark.parametrize(
    ("name", "fps"),
    [
        ("videos/brushing.cine", None),
        ("videos/fast-stiff.mp4", 180),
        ("formats/timelapse.nd2", None),
    ],
)
def test_they_give_the_embedded_report_on_a_real_recording(served, client, data, name, fps):
    assert untimed(served.analyze(data / name, fps)) == untimed(client.analyze(data / name, fps))


def test_the_gateway_reads_every_format_that_needs_no_extra(served, client, healthy, tmp_path):
    names = [name for name in writers.LOSSLESS if name != "a.czi"]
    check_formats(served, client, healthy.frames[:90, 64:160, 64:160], tmp_path, names)


def test_the_workstation_starts_as_in_kubernetes(
    images, gateway, certs, new_database, small_cine, tmp_path
):
    manifest = DOCKER / "kubernetes" / "workstation" / "workstation.yaml"
    pod = next(yaml.safe_load_all(manifest.read_text()))["spec"]["template"]["spec"]
    *shell, script = pod["initContainers"][0]["command"]
    folder = images["workstation"]["folder"]
    env = CLEAN | {
        "PATH": f"{folder}:{os.defpath}",
        "CILIA_STORE": f"{new_database()}?files={tmp_path / 'store'}",
        "CILIA_SERVER": gateway.address,
    }
    (tmp_path / "password").write_text(PASSWORD)
    for _ in "first start", "restart":
        subprocess.run([*shell, script.replace("/first", str(tmp_path))], check=True, env=env)
    trust = ssl.create_default_context(cafile=certs / "ca.pem")
    with (
        serving("web", *tls(certs), *ALL_FORMATS, folder=folder, env=env) as site,
        user(site, "admin", verify=trust) as http,
    ):
        probe = pod["containers"][0]["readinessProbe"]["httpGet"]
        assert http.get(probe["path"]).json()["account"]
        assert analyse_and_download(http, small_cine) == "normal"


def kustomized(overlay):
    command = [installed("kubectl"), "kustomize", DOCKER / "kubernetes" / overlay]
    return list(yaml.safe_load_all(subprocess.check_output(command)))


def test_the_trial_certificate_names_every_service(certs):
    rendered = kustomized("base") + kustomized("workstation")
    services = {each["metadata"]["name"] for each in rendered if each["kind"] == "Service"}
    certificate = x509.load_pem_x509_certificate((certs / "server.pem").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert len(services) == 5
    assert services <= set(names.get_values_for_type(x509.DNSName))


def test_the_gpu_overlay_needs_one_gpu_even_during_an_update():
    rendered = kustomized("gpu")
    (workers,) = [each for each in rendered if "nvidia.com/gpu" in str(each)]
    assert (
        workers["spec"]["replicas"] + workers["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 1
    )
    scaled = [each["spec"].get("scaleTargetRef", {}).get("name") for each in rendered]
    assert workers["metadata"]["name"] not in scaled


def test_compose_has_no_default_password():
    files = [f"--file={path}" for path in (DOCKER / "compose.yaml", *DOCKER.glob("compose.*.yaml"))]

    def render(password):
        command = [installed("docker-compose"), *files, "config", "--quiet"]
        env = os.environ | {"CILIA_DATABASE_PASSWORD": password}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert "CILIA_DATABASE_PASSWORD is missing" in render("").stderr
    assert render(PASSWORD).returncode == 0
