"""Checks a video's graphs on this machine's GPU against the CPU, and times both.

    python benchmarks/gpu.py [VIDEO] [--fps N] [--models DIR]

Without a video it simulates one, and from a checkout it needs no installation. It tries every
runtime that is there: ONNX Runtime's CUDA provider, which Cilia serves with; its WebGPU plug-in,
which runs the same files through Vulkan; and PyTorch, on the modules that the graphs were exported
from. The exit status is 1 if no runtime finds a GPU, or if one disagrees with the CPU.
"""

import argparse
import importlib.util
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]
WHEEL = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]
sys.path[:0] = [str((ROOT / package).parent) for package in WHEEL["wheel"]["packages"]]

from measuring import median_s

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia_core.arrays import Array
from cilia_core.cores import available_cores
from cilia_core.errors import ModelError
from cilia_core.model import runtime
from cilia_core.model.bundle import Bundle
from cilia_core.video.collecting import collect
from cilia_core.video.sources import Source
from cilia_core.vocabulary import Device
from cilia_host.embedded import embedded_pipeline
from cilia_imaging.clips import CLIP_SIZE_PX
from cilia_motion.flow import FIELDS
from cilia_motion.sharing import joined
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate

Run = Callable[..., dict[str, Array]]
Loader = Callable[[Bundle, str], Run]


def workloads(bundle: Bundle, source: Source) -> dict[str, list[dict[str, Array]]]:
    """What one analysis asks of each graph on a GPU, where the regions' flow goes as one batch."""
    graph = runtime.Graph
    with patch.object(graph, "__call__", autospec=True, side_effect=graph.__call__) as run:
        list(embedded_pipeline(bundle.folder, Device.CPU).analyze([source], AnalyzeOptions()))
    inputs = [dict(call.kwargs) for call in run.call_args_list]
    return {
        "segmenter": [given for given in inputs if "planes" in given],
        "flow": [{"frames": joined([given["frames"] for given in inputs if "frames" in given])}],
    }


def cuda(bundle: Bundle, name: str) -> Run:
    return runtime.load_graph(bundle, name, Device.CUDA)


def webgpu(bundle: Bundle, name: str) -> Run:
    if not importlib.util.find_spec("onnxruntime_ep_webgpu"):
        raise ModelError("onnxruntime-ep-webgpu is not installed")
    ort = runtime.onnx_runtime()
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

    from cilia_training.classifier.flow import FlowParameters, MotionFrontEnd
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
        return {key: field.cpu().numpy() for key, field in zip(FIELDS, fields, strict=False)}

    return run


def median_ms(run: Run, calls: list[dict[str, Array]]) -> float:
    """From arrays in main memory to arrays in main memory, so transfers count."""
    return 1000 * median_s(lambda: [run(**inputs) for inputs in calls])


def compare_graphs(bundle: Bundle, source: Source) -> Iterator[bool]:
    """Yields whether each runtime that can run a graph agrees with the CPU on it."""
    runtimes: dict[str, Loader] = {"ORT CUDA": cuda, "ORT WebGPU": webgpu, "PyTorch CUDA": pytorch}
    print(f"{'graph':16}{'runtime':14}{'CPU ms':>8}{'GPU ms':>8}{'ratio':>7}{'error':>9}")
    for name, calls in workloads(bundle, source).items():
        outputs = FIELDS if name == "flow" else ()
        on_cpu = runtime.load_graph(bundle, name, Device.CPU).giving(*outputs)
        cpu_ms = median_ms(on_cpu, calls)
        for label, load in runtimes.items():
            try:
                on_gpu = load(bundle, name)
            except (ModelError, RuntimeError) as reason:
                print(f"{name:16}{label:14}{cpu_ms:8.2f}  not run: {reason}")
                continue
            on_gpu = on_gpu.giving(*outputs) if isinstance(on_gpu, runtime.Graph) else on_gpu
            error = max(runtime.relative_error(on_gpu(**call), on_cpu(**call)) for call in calls)
            gpu_ms, agrees = median_ms(on_gpu, calls), error <= runtime.PROBE_TOLERANCE
            figures = f"{cpu_ms:8.2f}{gpu_ms:8.2f}{cpu_ms / gpu_ms:7.1f}{error:9.1e}"
            print(f"{name:16}{label:14}{figures}{'' if agrees else '  DISAGREES'}")
            yield agrees


def compare_reports(models: Path | None, source: Source) -> Iterator[bool]:
    results = []
    for device in Device.CPU, Device.CUDA:
        try:
            *_, last = embedded_pipeline(models, device).analyze([source], AnalyzeOptions())
        except ModelError as reason:
            print(f"Report on {device}: not run: {reason}")
            return
        results.append(f"{last.report.verdict}, {last.report.cbf_hz:.2f} Hz")
        print(f"Report on {device}: {results[-1]}")
    yield results[0] == results[1]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("video", nargs="?", type=Path)
    parser.add_argument("--fps", type=float)
    parser.add_argument("--models", type=Path)
    given = parser.parse_args()
    bundle = Bundle.load(given.models)
    print(f"Bundle {bundle.id}; the CPU is ONNX Runtime on {available_cores()} cores.")
    with tempfile.TemporaryDirectory() as folder:
        if not (path := given.video):
            path = Path(folder, "simulated.cine")
            write_cine(path, simulate(Setup(width=640, height=480, length_px=55)).frames, 200)
        (source,) = collect([path], fps=given.fps)
        agreed = [
            *compare_graphs(bundle, source),
            *compare_reports(given.models, source),
        ]
    return 0 if agreed and all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
