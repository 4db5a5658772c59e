"""ONNX Runtime, set up to contact nobody and to say truly where it runs."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cilia_core.arrays import Array
from cilia_core.cores import available_cores
from cilia_core.errors import ModelError
from cilia_core.model import gpus
from cilia_core.vocabulary import Device

if TYPE_CHECKING:
    import onnxruntime as ort

CPU = "CPUExecutionProvider"
PROBE_TOLERANCE = 2e-3
"""How far another device may stray from the CPU, relative to an output's largest value."""
_GPU_NAMES = {Device.CUDA: "CUDA", Device.WEBGPU: "WebGPU"}
_FATAL = 4
"""The only level that ONNX Runtime may log. Its errors are raised as well, and told from there."""


class GraphFiles(Protocol):
    """Where a graph and its probe are kept: a bundle, or the package of one that has no weights."""

    def read(self, name: str) -> bytes: ...


class Graph:
    """An ONNX graph on one device. Threads may call it at the same time."""

    def __init__(self, session: "ort.InferenceSession", outputs: Sequence[str] = ()) -> None:
        session.disable_fallback()
        self._session = session
        self._outputs = list(outputs) or [output.name for output in session.get_outputs()]
        self.provider: str = session.get_providers()[0]
        self._turn = gpus.WEBGPU_TURN if self.provider == gpus.WEBGPU else nullcontext()

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        with self._turn:
            results = self._session.run(self._outputs, inputs)
        return dict(zip(self._outputs, results, strict=True))

    def giving(self, *outputs: str) -> "Graph":
        return Graph(self._session, outputs)


@cache
def onnx_runtime() -> Any:
    """The library. Its official builds send telemetry unless that is off before they load."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    # Providers are loaded under this logger, and not under the session's.
    onnxruntime.set_default_logger_severity(_FATAL)
    return onnxruntime


def session_options(threads: int | None = None) -> "ort.SessionOptions":
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads = threads or available_cores()
    options.log_severity_level = _FATAL
    # Idle threads would otherwise spin, and take the cores from the stage that follows.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def cpu_graph(model: bytes, threads: int | None = None) -> Graph:
    _share_cpu_memory()
    options = session_options(threads)
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_pattern = False  # it adds a block for each shape of input, and saves no time
    return Graph(onnx_runtime().InferenceSession(model, options, providers=[CPU]))


@cache
def _share_cpu_memory() -> None:
    """Each session would otherwise keep as much as its own largest run has needed."""
    ort = onnx_runtime()
    arena, memory = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, ort.OrtMemType.DEFAULT
    ort.create_and_register_allocator(ort.OrtMemoryInfo("Cpu", arena, 0, memory), None)


def load_graph(
    bundle: GraphFiles, name: str, device: Device, *, threads: int | None = None
) -> Graph:
    """One of a bundle's graphs."""
    return gpu_graph(bundle, name, device) or cpu_graph(bundle.read(f"{name}.onnx"), threads)


def gpu_graph(bundle: GraphFiles, name: str, device: Device) -> Graph | None:
    """A graph that has reproduced the bundle's CPU result. None where the CPU is to serve."""
    if device is Device.CPU:
        return None
    model = bundle.read(f"{name}.onnx")
    try:
        return _probed_graph(model, bundle, name, device)
    except ModelError as cause:
        if device is Device.AUTO:
            return None
        raise ModelError(
            f"{_GPU_NAMES[device]} cannot be used: {cause}. Install the GPU's driver and "
            f"the {device} extra, or pass --device cpu."
        ) from None


def read_probe(bundle: GraphFiles, name: str) -> tuple[dict[str, Array], dict[str, Array]]:
    """A small input of a graph, and its output on the CPU at the time of export."""
    with np.load(io.BytesIO(bundle.read(f"{name}.probe.npz"))) as probe:
        inputs, outputs = (
            {key.removeprefix(side): probe[key] for key in probe if key.startswith(side)}
            for side in ("in.", "out.")
        )
    return inputs, outputs


def probe_error(graph: Callable[..., Mapping[str, Array]], bundle: GraphFiles, name: str) -> float:
    inputs, expected = read_probe(bundle, name)
    return relative_error(graph(**inputs), expected)


def relative_error(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    """The worst difference in any output, relative to its largest value; NaN if any is NaN."""
    errors = [np.abs(actual[k] - v).max() / max(np.abs(v).max(), 1e-6) for k, v in expected.items()]
    return float(np.max(errors))


def _probed_graph(model: bytes, bundle: GraphFiles, name: str, device: Device) -> Graph:
    """The probe is also the first run, and only a run shows that cuDNN is missing."""
    open_session = gpus.webgpu_session if device is Device.WEBGPU else gpus.cuda_session
    try:
        graph = Graph(open_session(onnx_runtime(), model, session_options()))
        difference = probe_error(graph, bundle, name)
    except ModelError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise ModelError(f"the {name} graph does not run there ({cause})") from None
    if not difference <= PROBE_TOLERANCE:
        raise ModelError(f"the {name} graph differs there from the CPU by {difference:.1e}")
    return graph
