"""One look of the network at a still: at one scale, and in one pose."""

from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array, rescale, resize, stretch
from cilia_imaging.stills import Still
from cilia_segmenter.tiles import Network, run_tiled


@dataclass(frozen=True)
class Look:
    """What the network saw. The maps are upright, and of the size at which it saw the image."""

    scale: float
    cilia: Array
    """The probability of cilia."""
    log_length: Array | None = None
    """The logarithm of a cilium's length, in pixels of the still."""
    error: Array | None = None
    """The mean absolute error that the network expects of `log_length`."""

    def cilia_at(self, shape: tuple[int, ...]) -> Array:
        return resize(self.cilia, *shape)


def planes_of(still: Still) -> tuple[Array, Array]:
    """The network's two inputs, from 0 to 1."""
    return stretch(still.image), still.motion / np.float32(2)


def look(graph: Network, planes: tuple[Array, Array], scale: float, turns: int = 0) -> Look:
    """The network errs differently on an image that is turned by some quarters of a circle."""
    seen = np.stack([rescale(plane, scale) for plane in planes])
    maps = run_tiled(graph, np.rot90(seen, turns, (1, 2)))
    cilia, *length = np.ascontiguousarray(np.rot90(maps, -turns, (1, 2)))
    if not length:
        return Look(scale, cilia)
    return Look(scale, cilia, length[0] - np.float32(np.log(scale)), np.exp(length[1]))
