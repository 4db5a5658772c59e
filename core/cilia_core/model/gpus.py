"""Opens a graph on a GPU, through ONNX Runtime's CUDA provider or its WebGPU plug-in.

Each function takes the library as `runtime.onnx_runtime` has set it up. It raises a ModelError
that gives the cause as a clause, for the caller to complete with the remedy.
"""

import ctypes
import io
import sys
import threading
from contextlib import redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any

from cilia_core.errors import ModelError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, SessionOptions

CUDA, WEBGPU = "CUDAExecutionProvider", "WebGpuExecutionProvider"
WEBGPU_TURN = threading.Lock()
"""All WebGPU sessions share one device, and using two of them at once can crash the process."""


def cuda_session(ort: Any, model: bytes, options: "SessionOptions") -> "InferenceSession":
    if problem := _load_cuda(ort):
        raise ModelError(problem)
    # TF32 keeps 10 bits of mantissa, too few for the differences that flow is made of.
    cuda = CUDA, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
    session = ort.InferenceSession(model, options, providers=[cuda], enable_fallback=False)
    if session.get_providers()[0] != CUDA:
        raise ModelError("the CUDA libraries did not load")
    return session


def webgpu_session(ort: Any, model: bytes, options: "SessionOptions") -> "InferenceSession":
    with WEBGPU_TURN:
        _register_webgpu(ort)
        devices = [device for device in ort.get_ep_devices() if device.ep_name == WEBGPU]
        if not devices:
            raise ModelError("its plug-in finds no GPU")
        # The plug-in takes one device, and then chooses the adapter by this preference alone.
        options.add_provider_for_devices(devices[:1], {"powerPreference": "high-performance"})
        session = ort.InferenceSession(model, options, enable_fallback=False)
    if session.get_providers()[0] != WEBGPU:
        raise ModelError("its plug-in did not take the graph")
    return session


@cache
def _load_cuda(ort: Any) -> str | None:
    """What stands in the way of CUDA, if anything. Being listed as a provider proves nothing."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    if driver.cuInit(0) != 0:
        return "the NVIDIA driver finds no GPU"
    if CUDA not in ort.get_available_providers():
        return "this build of ONNX Runtime has no CUDA provider"
    with redirect_stdout(io.StringIO()):  # it prints what it misses, and stdout is for results
        ort.preload_dlls()
    return None


@cache
def _register_webgpu(ort: Any) -> None:
    try:
        import onnxruntime_ep_webgpu as plugin
    except ModuleNotFoundError:
        raise ModelError("its plug-in is not installed") from None
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
