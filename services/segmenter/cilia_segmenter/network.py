"""The segmenter's network, in the form that suits its device."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

from cilia_core.arrays import Array
from cilia_core.model.bundle import Bundle
from cilia_core.model.gpus import CUDA
from cilia_core.model.runtime import CPU, Graph, cpu_graph, gpu_graph, load_graph
from cilia_core.vocabulary import Device
from cilia_core.workload import workload
from cilia_segmenter.tiles import Network

QUANTISED = "segmenter.int8.onnx"
"""The same weights in 8 bits, for the CPU. A bundle need not have it."""
_MAX_SHAPES = 16
"""One camera gives about a dozen: four looks at each of a few scales."""


def load_network(bundle: Bundle, device: Device) -> tuple[Network, str]:
    """The network, and the provider that runs it."""
    if graph := gpu_graph(bundle, "segmenter", device):
        if graph.provider == CUDA:
            return one_per_shape(partial(load_graph, bundle, "segmenter", Device.CUDA)), CUDA
        return graph, graph.provider
    name = QUANTISED if QUANTISED in bundle.segmenter.files else "segmenter.onnx"
    return on_idle_cores(bundle.read(name)), CPU


def on_idle_cores(model: bytes) -> Network:
    """Runs on all cores, or on one while other tasks fill them. The result is the same.

    ONNX Runtime's threads spin while they wait for each other, so they must not share a core.
    """
    spread, alone = cpu_graph(model), cache(partial(cpu_graph, model, threads=1))

    def network(*, planes: Array) -> dict[str, Array]:
        return (alone() if workload().fills_the_cores else spread)(planes=planes)

    return network


def one_per_shape(load: Callable[[], Graph]) -> Network:
    """Gives each shape of input a graph of its own.

    The CUDA provider plans every convolution anew whenever its input differs in shape from the one
    before. Padding all inputs to one shape would avoid that too, but would change the mask.
    """
    graph_for = lru_cache(_MAX_SHAPES)(lambda _shape: load())

    def network(*, planes: Array) -> dict[str, Array]:
        return graph_for(planes.shape)(planes=planes)

    return network
