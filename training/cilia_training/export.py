"""From a trained model to the two files of a graph in a bundle, checked against that model."""

import io
import logging
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxscript.optimizer import optimize, remove_unused_nodes

from cilia_core.arrays import Array
from cilia_core.errors import ModelError
from cilia_core.model.runtime import cpu_graph, onnx_runtime, relative_error

OPSET = 20
EXPORT_TOLERANCE = 1e-3


def trace(
    module: torch.nn.Module,
    inputs: Mapping[str, Array],
    outputs: Sequence[str],
    free_axes: Mapping[str, Mapping[int, str]],
    *,
    fold: bool = True,
) -> onnx.ModelProto:
    """A module as ONNX. Without `fold`, each weight keeps its name and can be read back."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's own deprecations
        program = torch.onnx.export(
            module.eval(),
            tuple(torch.from_numpy(value) for value in inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=tuple(dict(free_axes.get(name, {})) for name in inputs),
            opset_version=OPSET,
            optimize=fold,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    _strip_metadata(model)
    return model


def _strip_metadata(model: onnx.ModelProto) -> None:
    """The exporter records stack traces, and with them the paths of the machine that trained."""
    graph = model.graph
    del graph.value_info[:]
    for item in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")


def drop_zero_biases(model: onnx.ModelProto) -> None:
    """The exporter computes one for a convolution that has none, in nodes that stay on the CPU."""
    stored = {weight.name for weight in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Conv" and not stored.issuperset(node.input[2:]):
            del node.input[2:]
    remove_unused_nodes(model)


def store_as_half(model: onnx.ModelProto) -> None:
    """Halve the file wherever float16 holds a weight exactly. The graph still runs in float32."""
    for weight in model.graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32 and values.ndim > 1 and (values == values.astype("f2")).all():
            weight.CopyFrom(numpy_helper.from_array(values.astype("f2"), f"{name}.half"))
            cast = helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)


def in_8_bits(model: onnx.ModelProto) -> bytes:
    """A graph whose products with a weight matrix are done in integers.

    Each input is scaled by its own range as it comes, so no calibration data is needed. Weights
    keep 7 bits, since sums of 8-bit products overflow on processors without VNNI.
    """
    onnx_runtime()  # loads it with its telemetry off
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.quantization.quant_utils import add_pre_process_metadata

    model = optimize(model, input_size_limit=sys.maxsize, output_size_limit=sys.maxsize)
    _strip_metadata(model)
    add_pre_process_metadata(model)  # or it would advise what has just been done
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.onnx"
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        return path.read_bytes()


def stored_weights(model: bytes) -> dict[str, torch.Tensor]:
    return {
        weight.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(weight))
        for weight in onnx.load_from_string(model).graph.initializer
    }


def checked_files(
    name: str, model: onnx.ModelProto, inputs: Mapping[str, Array], expected: Mapping[str, Array]
) -> dict[str, bytes]:
    """The graph and its probe, once ONNX Runtime has reproduced the source model's output."""
    content = model.SerializeToString()
    actual = cpu_graph(content)(**inputs)
    if not (error := relative_error(actual, expected)) <= EXPORT_TOLERANCE:
        raise ModelError(f"The exported {name} graph differs from its source by {error:.1e}.")
    arrays = {f"in.{k}": v for k, v in inputs.items()} | {f"out.{k}": v for k, v in actual.items()}
    probe = io.BytesIO()
    np.savez_compressed(probe, allow_pickle=False, **arrays)
    return {f"{name}.onnx": content, f"{name}.probe.npz": probe.getvalue()}
