"""Runs the graph that gives each bin of a tile its spectrum and its noise."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.model.runtime import Graph, load_graph
from cilia_core.vocabulary import Device
from cilia_imaging.field.fourier import fourier_basis
from cilia_imaging.field.tiles import BLOCK
from cilia_imaging.spectra import MAX_HZ

GRAPH, FOLDER = "spectra", Path(__file__).parent
NEAR, WIDE = 3, 7
"""The sides of the squares of bins over which power is pooled."""
RIM = 2
"""The outermost bins take no part, since their slope depends on what lies beyond the frame."""
_SLOPE = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
_SLOWER_SIDE = 0.5, 0.72
"""Drift is judged between these shares of a frequency: above a harmonic's fundamental, and below
the skirt of an irregular beat's peak."""


@dataclass(frozen=True)
class Spectra:
    """Powers are (frequencies, height, width), where plane k is of k + 1 cycles in the window."""

    own: Array
    """The power of each bin, or what a motion of the tissue leaves of it if that is less."""
    near: Array
    wide: Array
    """What the tissue's motion leaves, pooled."""
    floor: Array
    """What noise and drift alone would give for `wide`."""
    tissue: Array
    """The power that moving tissue explains, for each block of bins."""
    slope: Array
    """(height, width): the squared slope of the mean picture, pooled as `wide` is."""
    step_hz: float


class _PackageFiles:
    """The graph has no weights. It ships with the code, and so serves beside any bundle."""

    def read(self, name: str) -> bytes:
        return (FOLDER / name).read_bytes()


def load_spectra_graph(device: Device) -> Graph:
    return load_graph(_PackageFiles(), GRAPH, device, threads=1)


def compute_spectra(graph: Graph, frames: Array, fps: float) -> Spectra:
    _, height, width = frames.shape
    still = frames.mean(axis=0)
    outputs = graph(**graph_inputs(frames, still, fps))
    slope = cv2.blur(np.square(_slopes(still)).sum(axis=0), (WIDE, WIDE))
    return Spectra(
        tissue=outputs.pop("tissue"),
        **{name: planes[:, :height, :width] for name, planes in outputs.items()},
        slope=slope[:height, :width],
        step_hz=fps / len(frames),
    )


def graph_inputs(frames: Array, still: Array, fps: float) -> dict[str, Array]:
    """From (frames, height, width) and their mean, both padded here to whole blocks."""
    count, height, width = frames.shape
    rows, columns = -(-height // BLOCK), -(-width // BLOCK)
    planes = np.zeros((count + 3, rows * BLOCK, columns * BLOCK), np.float32)
    inner = np.s_[RIM : height - RIM, RIM : width - RIM]
    np.subtract(frames[:, *inner], still[inner], out=planes[:count, *inner])
    # How the picture changes if it shifts across or down, or leaves the focus.
    planes[count:, *inner] = np.stack([*_slopes(still), cv2.Laplacian(still, -1)])[:, *inner]
    blocks = planes.reshape(-1, rows, BLOCK, columns, BLOCK)
    modes = blocks[count:].transpose(1, 3, 2, 4, 0).reshape(rows, columns, BLOCK**2, 3)
    cycles = np.arange(1, min(count // 2, int(MAX_HZ * count / fps) + 2) + 1)
    waves = fourier_basis(count, cycles / count)
    inputs = {
        "changes": blocks[:count],
        "cosines": waves.real,
        "sines": waves.imag,
        "modes": np.linalg.qr(modes)[0].swapaxes(2, 3),
        "slower": _slower_side(cycles),
        "down": _pooling(height),
        "across": _pooling(width),
    }
    return {name: np.ascontiguousarray(value, np.float32) for name, value in inputs.items()}


def _slopes(still: Array) -> list[Array]:
    return [cv2.filter2D(still, -1, kernel) for kernel in (_SLOPE, _SLOPE.T)]


def _pooling(side: int) -> Array:
    """For NEAR and for WIDE, the matrix that averages along one padded axis, within the rim."""
    bins = np.arange(side + -side % BLOCK)
    counted = (bins >= RIM) & (bins < side - RIM)
    bands = [(np.abs(bins - bins[:, None]) <= size // 2) & counted for size in (NEAR, WIDE)]
    return np.asarray(bands / np.sum(bands, axis=2, keepdims=True).clip(1))


def _slower_side(cycles: Array) -> Array:
    """(frequencies, frequencies): each row averages the planes on the slower side of its own."""
    first = np.maximum(np.floor(_SLOWER_SIDE[0] * cycles), 1)
    last = np.maximum(first, np.minimum(cycles - 2, _SLOWER_SIDE[1] * cycles))
    inside = (first[:, None] <= cycles) & (cycles <= last[:, None])
    return np.asarray(inside / inside.sum(axis=1, keepdims=True))
