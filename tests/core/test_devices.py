"""What happens when a GPU is only half usable."""

import json
import os
import subprocess
import sys

import pytest
from onnx import parser
from programs import installed, run

from cilia_core.errors import ModelError
from cilia_core.model import gpus, runtime
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device

FAILS_WHEN_RUN = """
    <ir_version: 10, opset_import: ["": 20]>
    flow (float[n, h, w] frames) => (float[1] out) <int64[1] shape = {1}> {
        out = Reshape(frames, shape)
    }
"""


def test_a_provider_that_starts_and_then_cannot_run_is_not_used(monkeypatch):
    """As CUDA does without cuDNN. A session that fails only when run stands in for it."""
    broken = parser.parse_model(FAILS_WHEN_RUN).SerializeToString()
    session = runtime.onnx_runtime().InferenceSession(broken, providers=[runtime.CPU])
    monkeypatch.setattr(gpus, "cuda_session", lambda *_: session)
    bundle = Bundle.load()
    fallback = runtime.load_graph(bundle, "flow", Device.AUTO)
    assert runtime.probe_error(fallback, bundle, "flow") < 1e-4
    with pytest.raises(ModelError, match="CUDA cannot be used: the flow graph does not run there"):
        runtime.load_graph(bundle, "flow", Device.CUDA)


@pytest.mark.skipif(sys.platform != "linux", reason="it builds a Linux library")
def test_a_driver_without_the_cuda_libraries_falls_back_in_silence(small_cine, tmp_path):
    compiler = [installed("gcc"), "-shared", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=b"int cuInit(unsigned flags) { return 0; }", check=True)
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    named = run("cilia-client", "analyze", small_cine, "--device", "cuda", env=env)
    (line,) = named.stderr.splitlines()
    assert "CUDA cannot be used" in line
    assert "NVIDIA driver" not in line
    result = run("cilia-client", "analyze", small_cine, "--json", env=env)
    assert (json.loads(result.stdout)["verdict"], result.stderr) == ("normal", "")
