"""The served pipeline through the WebGPU plug-in, against the CPU. Needs a package index.

It skips without a GPU. docs/performance.md says how a software driver can stand in for one.
"""

import csv
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from programs import run, serving

from cilia_client import Client
from cilia_core.model.gpus import WEBGPU

CONSTRAINTS = Path(__file__).parents[2] / "constraints.txt"
ONLY_OUR_LOG = "bash", "-c", """exec "$@" 2> >(grep --line-buffered '^{' >&2)""", "bash"
"""The plug-in and the driver write warnings of their own to stderr, which are not JSON."""


@pytest.fixture(scope="module")
def served(tmp_path_factory, small_cine):
    plugin = tmp_path_factory.mktemp("plugin")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", CONSTRAINTS]
    subprocess.run([*pip, "--target", plugin, "onnxruntime-ep-webgpu"], check=True)
    path = os.pathsep.join([str(plugin), os.environ.get("PYTHONPATH", "")])
    env = os.environ | {"PYTHONPATH": path}
    trial = run("cilia-client", "field", small_cine, "--device", "webgpu", env=env)
    if "finds no GPU" in trial.stderr:
        pytest.skip("the WebGPU plug-in finds no GPU")
    with serving("workers", "--device", "webgpu", env=env, under=ONLY_OUR_LOG) as workers:
        addresses = "--segmenter", workers.address, "--motion", workers.address
        with serving("gateway", *addresses) as gateway, Client(gateway.address) as client:
            yield client


def test_real_clips_get_the_verdicts_of_the_cpu(served, client, data):
    with (data / "videos" / "ladder.csv").open(newline="") as sheet:
        clips = [
            (data / "videos" / row["file"], float(row["fps"])) for row in csv.DictReader(sheet)
        ]
    with ThreadPoolExecutor(2) as pool:  # so that two graphs want the device at once
        reports = list(pool.map(lambda clip: served.analyze(*clip), clips))
    for clip, report in zip(clips, reports, strict=True):
        expected = client.analyze(*clip)
        print(clip[0].name, expected.verdict, report.verdict, expected.cbf_hz, report.cbf_hz)
        assert list(report.provenance.devices) == [WEBGPU]
        assert report.verdict == expected.verdict
        assert report.cbf_hz == pytest.approx(expected.cbf_hz, abs=0.1)


def test_a_real_field_is_measured_as_on_the_cpu(served, client, data):
    video = data / "videos" / "brushing.cine"
    ours, expected = (each.field(video).videos[0].field for each in (served, client))
    assert ours.cbf_hz == pytest.approx(expected.cbf_hz, abs=0.01)
    assert ours.active_fraction == pytest.approx(expected.active_fraction, abs=0.001)
