"""A trained network as the segmenter graph of a bundle."""

import numpy as np
import torch
from torch import nn

from cilia_core.arrays import Array
from cilia_core.model.runtime import cpu_graph
from cilia_segmenter.network import QUANTISED
from cilia_segmenter.tiles import Network
from cilia_training.export import checked_files, drop_zero_biases, in_8_bits, store_as_half, trace
from cilia_training.segmenter.examples import simulated_example
from cilia_training.segmenter.networks import Served

_MAX_ROUNDING = 0.01
"""Weights that 8 bits move by more, in probability or in log length, are served in float alone."""


def as_graph(network: nn.Module) -> Network:
    """A network behind the calling convention of its export, for the serving code to run."""
    served, device = Served(network).eval(), next(network.parameters()).device

    @torch.no_grad()
    def graph(planes: Array) -> dict[str, Array]:
        maps = served(torch.from_numpy(planes).to(device))
        return {name: each.cpu().numpy() for name, each in zip(served.outputs, maps, strict=True)}

    return graph


def export_segmenter(network: nn.Module) -> dict[str, bytes]:
    """Rounds the network's weights to float16, in place, which halves the file."""
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    for weight in network.parameters():
        weight.data = weight.data.half().float()
    traced = np.zeros((1, 2, 96, 160), np.float32)
    axes = {"planes": {2: "height", 3: "width"}}
    served = Served(network)
    model = trace(served, {"planes": traced}, served.outputs, axes, fold=False)
    drop_zero_biases(model)
    store_as_half(model)

    still = simulated_example(2).still
    planes = np.stack([still.image / 255, still.motion / 2], dtype=np.float32)
    probe = np.ascontiguousarray(planes[None, :, 48:208:2, 32:224:2])
    expected = as_graph(network)(planes=probe)
    files = checked_files("segmenter", model, {"planes": probe}, expected)
    if any(node.op_type == "MatMul" for node in model.graph.node):
        quantised = in_8_bits(model)
        found = cpu_graph(quantised)(planes=probe)
        if all(np.abs(found[k] - v).mean() < _MAX_ROUNDING for k, v in expected.items()):
            files[QUANTISED] = quantised
    return files
