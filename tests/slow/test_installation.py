"""The package as a user gets it: outside the checkout, with no extra. Needs a package index."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_plain_install_analyses_a_recording(source, tmp_path):
    def run(*command):
        return subprocess.check_output(list(map(str, command)), cwd=tmp_path, text=True)

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env")
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "--quiet", "--no-compile", requirement)
    assert "torch" not in run(programs / "pip", "freeze")
    run(programs / "cilia-train", "simulate", "demo.cine")
    report = json.loads(run(programs / "cilia-client", "analyze", "demo.cine", "--json"))
    assert report["verdict"] == "normal"
