"""Each role does its work with only the packages that its image installs."""

import os
from importlib import metadata

import pytest
from deployment import (
    ALL_FORMATS,
    DOCKER,
    IMAGES,
    analyse_and_download,
    check_formats,
    gateway_with_workers,
)
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from programs import run, serving
from workstation_client import user

from cilia_client import Client


def listed(name):
    for line in (DOCKER / "requirements" / name).read_text().splitlines():
        if line.startswith("-r "):
            yield from listed(line.removeprefix("-r "))
        elif text := line.partition("#")[0].strip():
            yield Requirement(text)


def with_dependencies(requirement):
    yield canonicalize_name(requirement.name)
    for needed in map(Requirement, metadata.requires(requirement.name) or []):
        extras = "", *requirement.extras
        if not needed.marker or any(needed.marker.evaluate({"extra": each}) for each in extras):
            yield from with_dependencies(needed)


def absent_modules(image):
    """Those that are installed here, and not in an image."""
    requirements = list(listed(f"{image}.txt"))
    owners = metadata.packages_distributions()
    if image == "worker":
        requirements += map(Requirement, owners["onnxruntime"])  # either of its two builds
    present = {name for each in requirements for name in with_dependencies(each)}
    present |= {"cilia-analyzer"}
    if image != "worker":
        present |= {each.name for each in listed("without-dependencies.txt")}
    return {name for name, of in owners.items() if present.isdisjoint(map(canonicalize_name, of))}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """For each image, an environment in which Python finds no module that the image lacks."""
    options = {}
    for image in IMAGES:
        folder = tmp_path_factory.mktemp(image)
        hiding = f"import sys; sys.modules.update(dict.fromkeys({absent_modules(image)}))"
        (folder / "sitecustomize.py").write_text(hiding)
        path = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
        options[image] = {"env": os.environ | {"PYTHONPATH": path}}
    return options


@pytest.fixture(scope="module")
def gateway(images):
    with gateway_with_workers(images) as server:
        yield server


def test_only_the_workers_have_onnx_runtime_and_they_have_no_readers(images, tmp_path):
    assert "onnxruntime" in absent_modules("gateway") & absent_modules("workstation")
    assert {"av", "pydicom", "tifffile", "PIL", "reportlab"} <= absent_modules("worker")
    assert "onnxruntime" in run("cilia-serve", "motion", **images["gateway"]).stderr
    assert run("cilia-serve", "certs", tmp_path, **images["worker"]).returncode == 0


def test_the_services_read_each_kind_of_file_and_measure_fields(gateway, client, healthy, tmp_path):
    names = "ffv1.mkv", "lzw.tif", "a.ome.tif", "png", "jpeg.dcm", "a.cine"
    with Client(gateway.address) as served:
        check_formats(served, client, healthy.frames[:90, 64:160, 64:160], tmp_path, names)
        video = tmp_path / "a.cine"
        assert served.field(video).videos == client.field(video).videos


def test_the_gateway_reads_nd2_without_that_librarys_dependencies(gateway, client, data):
    video = data / "formats" / "timelapse.nd2"
    with Client(gateway.address) as served:
        assert served.analyze(video).videos == client.analyze(video).videos


def test_the_workstation_gives_every_format(images, gateway, small_cine, tmp_path):
    arguments = "--server", gateway.address, "--store", tmp_path, *ALL_FORMATS
    with serving("web", *arguments, **images["workstation"]) as site, user(site) as http:
        assert analyse_and_download(http, small_cine) == "normal"
