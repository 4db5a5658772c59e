"""Checks each graph on this machine's GPU against the CPU, and times both.

    python benchmarks/gpu.py [--models DIR]

It needs no data, and from a checkout no installation. It tries every runtime that is there:
ONNX Runtime's CUDA provider, which Cilia serves with; its WebGPU plug-in, which runs the same
files through Vulkan; and PyTorch, on the modules that the graphs were exported from. The exit
status is 1 if no runtime finds a GPU, or if one disagrees with the CPU.
"""

import argparse
import importlib.util
import statistics
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEEL = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]
sys.path[:0] = [str((ROOT / package).parent) for package in WHEEL["wheel"]["packages"]]

import numpy as np

from cilia_core import runtime
from cilia_core.arrays import Array, stretch
from cilia_core.bundle import Bundle
from cilia_core.clips import CLIP_SIZE_PX
from cilia_core.cores import available_cores
from cilia_core.errors import ModelError
from cilia_core.vocabulary import Device
from cilia_training.simulator.recording import Setup, simulate

Run = Callable[..., dict[str, Array]]
Loader = Callable[[Bundle, str], Run]


def workloads(bundle: Bundle) -> dict[str, dict[str, Array]]:
    """A 640×480 key frame at the segmenter's scale, 250 frames of one region, and the probes."""
    frames = simulate(Setup(width=320, height=240, length_px=20)).frames
    planes = np.stack([stretch(frames[0]), stretch(frames.std(axis=0))])
    middle = np.s_[:, 88 : 88 + CLIP_SIZE_PX, 128 : 128 + CLIP_SIZE_PX]
    loads = {
        "segmenter": {"planes": planes[None]},
        "flow": {"frames": frames[middle].astype(np.float32)},
    }
    for name in bundle.classifier.files:
        if name.endswith(".onnx") and (graph := name.removesuffix(".onnx")) not in loads:
            loads[graph] = runtime.read_probe(bundle, graph)[0]
    return loads


def cuda(bundle: Bundle, name: str) -> Run:
    return runtime.load_graph(bundle, name, Device.CUDA)


def webgpu(bundle: Bundle, name: str) -> Run:
    if not importlib.util.find_spec("onnxruntime_ep_webgpu"):
        raise ModelError("onnxruntime-ep-webgpu is not installed")
    import onnxruntime as ort
    import onnxruntime_ep_webgpu as plugin

    def devices() -> list[object]:
        return [device for device in ort.get_ep_devices() if device.ep_name == plugin.get_ep_name()]

    if not devices():
        ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    if not devices():
        raise ModelError("the plug-in finds no GPU")
    options = runtime.session_options()
    options.add_provider_for_devices(devices()[:1], {})
    session = ort.InferenceSession(bundle.read(f"{name}.onnx"), options, enable_fallback=False)
    if session.get_providers()[0] != plugin.get_ep_name():
        raise ModelError("the plug-in did not take the graph")
    return runtime.Graph(session)


def pytorch(bundle: Bundle, name: str) -> Run:
    if name not in ("segmenter", "flow") or not importlib.util.find_spec("torch"):
        raise ModelError("there is no PyTorch module to run")
    import torch

    from cilia_training.classifier.flow import OUTPUTS, FlowParameters, MotionFrontEnd
    from cilia_training.segmenter.exporting import as_graph
    from cilia_training.segmenter.recipes import DefaultRecipe

    if not torch.cuda.is_available():
        raise ModelError("PyTorch finds no GPU")
    torch.backends.cudnn.allow_tf32 = False
    if name == "segmenter":
        return as_graph(DefaultRecipe().network(bundle.read("segmenter.onnx")).cuda())
    module = MotionFrontEnd(
        CLIP_SIZE_PX, FlowParameters(**bundle.classifier.training["flow"])
    ).cuda()

    def run(frames: Array) -> dict[str, Array]:
        fields = module(torch.from_numpy(frames).cuda())
        return {key: field.cpu().numpy() for key, field in zip(OUTPUTS, fields, strict=True)}

    return run


def median_ms(run: Run, inputs: dict[str, Array], repeats: int = 15) -> float:
    """From arrays in main memory to arrays in main memory, so transfers count."""

    def times() -> Iterator[float]:
        for _ in range(repeats + 3):
            started = time.perf_counter()
            run(**inputs)
            yield 1000 * (time.perf_counter() - started)

    return statistics.median(list(times())[3:])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--models", type=Path)
    bundle = Bundle.load(parser.parse_args().models)
    runtimes: dict[str, Loader] = {"ORT CUDA": cuda, "ORT WebGPU": webgpu, "PyTorch CUDA": pytorch}
    print(f"Bundle {bundle.id}; the CPU is ONNX Runtime on {available_cores()} cores.")
    print(f"{'graph':16}{'runtime':14}{'CPU ms':>8}{'GPU ms':>8}{'ratio':>7}{'error':>9}")

    agreed = []
    for name, inputs in workloads(bundle).items():
        on_cpu = runtime.load_graph(bundle, name, Device.CPU)
        cpu_ms = median_ms(on_cpu, inputs)
        for label, load in runtimes.items():
            try:
                on_gpu = load(bundle, name)
            except (ModelError, RuntimeError) as reason:
                print(f"{name:16}{label:14}not run: {reason}")
                continue
            error = runtime.relative_error(on_gpu(**inputs), on_cpu(**inputs))
            gpu_ms = median_ms(on_gpu, inputs)
            agreed.append(error <= runtime.PROBE_TOLERANCE)
            figures = f"{cpu_ms:8.2f}{gpu_ms:8.2f}{cpu_ms / gpu_ms:7.1f}{error:9.1e}"
            print(f"{name:16}{label:14}{figures}{'' if agreed[-1] else '  DISAGREES'}")
    return 0 if agreed and all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
