"""The package as a user gets it: outside the checkout, with no extra. Needs a package index."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import writers
from programs import BIN, serving

from cilia_client import Client

ROOT = Path(__file__).parents[2]
SYSTEMS = (
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
)
"""With the Python versions below, what docs/installing.md names."""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_plain_install_analyses_measures_and_validates(source, healthy, tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        return subprocess.check_output(list(map(str, command)), cwd=tmp_path, env=env, text=True)

    def cilia_client(*arguments):
        return json.loads(run(programs / "cilia-client", *arguments, "--json"))

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env")
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "--quiet", "--no-compile", requirement)
    assert "torch" not in run(programs / "pip", "freeze")
    run(programs / "cilia-train", "simulate", "healthy.cine", "--cbf", 10)
    run(programs / "cilia-train", "simulate", "stiff.cine", "--angle", 15)

    assert cilia_client("analyze", "healthy.cine", "--out", "report")["verdict"] == "normal"
    (video,) = cilia_client("field", "healthy.cine", "--out", "field")["videos"]
    assert video["field"]["cbf_hz"] == pytest.approx(10, abs=0.5)
    sheet = "patient,video,label\na,healthy.cine,normal\nb,stiff.cine,abnormal\n"
    (tmp_path / "cohort.csv").write_text(sheet)
    patients = cilia_client("validate", "cohort.csv", "--out", "validation")["patients"]
    assert [patient["verdict"] for patient in patients] == ["normal", "abnormal"]

    # It has the newest release of each reader's library, where make has those of constraints.txt.
    frames = healthy.frames[:90, 64:192, 64:192]
    with serving("all", folder=programs, env=env) as server, Client(server.address) as client:
        for name in writers.LOSSLESS.keys() - {"a.czi"}:
            path = writers.LOSSLESS[name](tmp_path / name, frames)
            assert client.analyze(path, 200).verdict == "normal", name


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
def test_every_dependency_has_a_wheel(system, python):
    extras = ["web", "postgresql", "webgpu", *["dicom"] * (python != "3.14")]
    command = [BIN / "uv", "pip", "compile", ROOT / "pyproject.toml", "--only-binary=:all:"]
    command += [f"--python-platform={system}", f"--python-version={python}", "--system-certs"]
    command += [f"--extra={extra}" for extra in extras]
    env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0", "UV_PYTHON": sys.executable}
    chosen = subprocess.check_output(command, env=env, text=True).splitlines()
    runtimes = [line for line in chosen if line.startswith(("onnxruntime==", "onnxruntime-gpu=="))]
    assert len(runtimes) == 1  # the two builds would overwrite each other
