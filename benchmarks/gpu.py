"""Checks a video's graphs on this machine's GPU against the CPU, and times both.

    python benchmarks/gpu.py [VIDEO] [--fps N] [--models DIR]

Without a video it simulates one, and from a checkout it needs no installation. It tries every
runtime that is there: ONNX Runtime's CUDA provider and its WebGPU plug-in, which Cilia serves with,
and PyTorch, on the modules that the graphs were exported from. Then it runs the whole pipeline on
each of the first two. The exit status is 1 if no runtime finds a GPU, or if one disagrees with the
CPU.
"""

import argparse
import importlib.util
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]
WHEEL = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]
sys.path[:0] = [str((ROOT / package).parent) for package in WHEEL["wheel"]["packages"]]

from measuring import median_s

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia.v1.report_pb2 import Report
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
from cilia_segmenter.network import load_network
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate

Run = Callable[..., dict[str, Array]]
Loader = Callable[[Bundle, str], Run]

SAME_HZ = 0.1
"""The CPU runs the segmenter in 8 bits, so its regions are not quite those of a GPU."""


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


def served(device: Device, bundle: Bundle, name: str) -> Run:
    if name == "segmenter":
        return load_network(bundle, device)[0]
    return runtime.load_graph(bundle, name, device)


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
    runtimes: dict[str, Loader] = {
        "ORT CUDA": partial(served, Device.CUDA),
        "ORT WebGPU": partial(served, Device.WEBGPU),
        "PyTorch CUDA": pytorch,
    }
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


def analysed(bundle: Bundle, source: Source, device: Device) -> Report:
    """The whole pipeline's Report, which is printed with its time."""
    with closing(embedded_pipeline(bundle.folder, device)) as pipeline:
        reports = []

        def analyse() -> None:
            *_, last = pipeline.analyze([source], AnalyzeOptions())
            reports.append(last.report)

        seconds = median_s(analyse)
    report: Report = reports[-1]
    print(f"Report on {device}: {report.verdict}, {report.cbf_hz:.2f} Hz, in {seconds:.2f} s")
    return report


def compare_reports(bundle: Bundle, source: Source) -> Iterator[bool]:
    """Yields whether each device that can serve gives the CPU's verdict and frequency."""
    expected = analysed(bundle, source, Device.CPU)
    for device in Device.CUDA, Device.WEBGPU:
        try:
            report = analysed(bundle, source, device)
        except ModelError as reason:
            print(f"Report on {device}: not run: {reason}")
            continue
        yield report.verdict == expected.verdict and abs(report.cbf_hz - expected.cbf_hz) < SAME_HZ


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
            *compare_reports(bundle, source),
        ]
    return 0 if agreed and all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
