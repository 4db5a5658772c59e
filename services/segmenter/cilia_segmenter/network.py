"""The segmenter's network, in the form that suits its device."""

from collections.abc import Callable
from functools import lru_cache, partial

from cilia_core.arrays import Array
from cilia_core.model.bundle import Bundle
from cilia_core.model.gpus import CUDA
from cilia_core.model.runtime import CPU, Graph, cpu_graph, gpu_graph, load_graph
from cilia_core.vocabulary import Device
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
    return cpu_graph(bundle.read(name)), CPU


def one_per_shape(load: Callable[[], Graph]) -> Network:
    """Gives each shape of input a graph of its own.

    The CUDA provider plans every convolution anew whenever its input differs in shape from the one
    before. Padding all inputs to one shape would avoid that too, but would change the mask.
    """
    graph_for = lru_cache(_MAX_SHAPES)(lambda _shape: load())

    def network(*, planes: Array) -> dict[str, Array]:
        return graph_for(planes.shape)(planes=planes)

    return network
