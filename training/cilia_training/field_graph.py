"""The spectra of a whole field, as a graph. It has no weights, so it is no part of a bundle.

To write it anew into the motion service's package: python -m cilia_training.field_graph
"""

import numpy as np
import torch
from torch import Tensor, nn

from cilia_core.arrays import Array
from cilia_imaging.field.tiles import BLOCK
from cilia_motion.field.spectra import FOLDER, GRAPH, graph_inputs
from cilia_training.export import checked_files, trace

OUTPUTS = "own", "near", "wide", "floor", "tissue"


class FieldSpectra(nn.Module):
    """Each bin's spectrum, less what a small motion of the tissue around it explains."""

    def forward(
        self,
        changes: Tensor,
        cosines: Tensor,
        sines: Tensor,
        modes: Tensor,
        slower: Tensor,
        down: Tensor,
        across: Tensor,
    ) -> tuple[Tensor, ...]:
        """`graph_inputs` makes the inputs, and `Spectra` describes the outputs."""
        parts = [_less_tissue(changes, waves, modes) for waves in (cosines, sines)]
        whole, left, tissue = (real + imaginary for real, imaginary in zip(*parts, strict=True))
        # As banded matrices, pooling takes a tenth of the time that the runtime's own does.
        near, wide = (down[size] @ left @ across[size].T for size in (0, 1))
        # A geometric mean over the frequencies is hardly raised by a few peaks.
        white = torch.exp(torch.log(wide + 1e-20).mean(dim=0, keepdim=True))
        drift = (slower @ wide.flatten(1)).reshape(wide.shape)
        # The fit spills over into the still bins of a block, which must not gain by it.
        return torch.minimum(whole, left), near, wide, torch.maximum(white, drift), tissue


def _less_tissue(changes: Tensor, waves: Tensor, modes: Tensor) -> tuple[Tensor, ...]:
    """The power of each bin, what its fit to the modes leaves, and the fit's in each block."""
    _, rows, _, columns, _ = changes.shape
    whole = (waves @ changes.flatten(1)).reshape(-1, rows, BLOCK, columns, BLOCK)
    motion = whole.permute(1, 3, 0, 2, 4).flatten(3) @ modes.transpose(2, 3)
    explained = torch.unflatten(motion @ modes, 3, (BLOCK, BLOCK)).permute(2, 0, 3, 1, 4)
    shape = -1, rows * BLOCK, columns * BLOCK
    whole, left = whole.reshape(shape), (whole - explained).reshape(shape)
    return whole * whole, left * left, (motion * motion).sum(dim=3).permute(2, 0, 1) / BLOCK**2


def example_inputs() -> dict[str, Array]:
    frames = np.random.default_rng(0).integers(256, size=(16, 2 * BLOCK, 4 * BLOCK))
    return graph_inputs(frames.astype(np.float32), frames.mean(axis=0, dtype=np.float32), fps=100)


def export_field_spectra() -> dict[str, bytes]:
    by_time = {0: "frequencies", 1: "frames"}
    free_axes = {
        "changes": {0: "frames", 1: "rows", 3: "columns"},
        "cosines": by_time,
        "sines": by_time,
        "modes": {0: "rows", 1: "columns"},
        "slower": {0: "frequencies", 1: "frequencies"},
        "down": {1: "height", 2: "height"},
        "across": {1: "width", 2: "width"},
    }
    module, inputs = FieldSpectra(), example_inputs()
    model = trace(module, inputs, OUTPUTS, free_axes)
    expected = [output.numpy() for output in module(*map(torch.from_numpy, inputs.values()))]
    return checked_files(GRAPH, model, inputs, dict(zip(OUTPUTS, expected, strict=True)))


if __name__ == "__main__":
    for name, content in export_field_spectra().items():
        (FOLDER / name).write_bytes(content)
