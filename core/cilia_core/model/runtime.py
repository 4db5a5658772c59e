"""ONNX Runtime, set up to contact nobody and to say truly where it runs."""

import ctypes
import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cilia_core.arrays import Array
from cilia_core.cores import available_cores
from cilia_core.errors import ModelError
from cilia_core.vocabulary import Device

if TYPE_CHECKING:
    import onnxruntime as ort

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
PROBE_TOLERANCE = 2e-3
"""How far another device may stray from the CPU, relative to an output's largest value."""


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

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))

    def giving(self, *outputs: str) -> "Graph":
        return Graph(self._session, outputs)


@cache
def onnx_runtime() -> Any:
    """The library. Its official builds send telemetry unless that is off before they load."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def session_options(threads: int | None = None) -> "ort.SessionOptions":
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads = threads or available_cores()
    options.log_severity_level = 4  # failures are raised as well
    # Idle threads would otherwise spin, and take the cores from the stage that follows.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def cpu_graph(model: bytes, threads: int | None = None) -> Graph:
    return Graph(onnx_runtime().InferenceSession(model, session_options(threads), providers=[CPU]))


def load_graph(
    bundle: GraphFiles, name: str, device: Device, *, threads: int | None = None
) -> Graph:
    """One of a bundle's graphs. On a GPU it must first reproduce the bundle's CPU result."""
    model = bundle.read(f"{name}.onnx")
    if device is not Device.CPU:
        try:
            graph = _cuda_graph(model)
            if (error := probe_error(graph, bundle, name)) <= PROBE_TOLERANCE:
                return graph
            raise ModelError(f"the {name} graph differs there from the CPU by {error:.1e}")
        except ModelError as cause:
            if device is Device.CUDA:
                raise ModelError(
                    f"CUDA cannot be used: {cause}. Install the driver and the cuda extra, "
                    "or pass --device cpu."
                ) from None
    return cpu_graph(model, threads)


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


def _cuda_graph(model: bytes) -> Graph:
    if problem := _load_cuda():
        raise ModelError(problem)
    # TF32 keeps 10 bits of mantissa, too few for the differences that flow is made of.
    cuda = CUDA, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
    try:
        session = onnx_runtime().InferenceSession(
            model, session_options(), providers=[cuda, CPU], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(f"ONNX Runtime could not start on it ({error})") from None
    if session.get_providers()[0] != CUDA:
        raise ModelError("the CUDA or cuDNN libraries did not load")
    return Graph(session)


@cache
def _load_cuda() -> str | None:
    """What stands in the way of CUDA, if anything. Being listed as a provider proves nothing."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    if driver.cuInit(0) != 0:
        return "the NVIDIA driver finds no GPU"
    if CUDA not in onnx_runtime().get_available_providers():
        return "this build of ONNX Runtime has no CUDA provider"
    with redirect_stdout(io.StringIO()):  # it prints what it misses, and stdout is for results
        onnx_runtime().preload_dlls()
    return None
