"""Runs the network on an image of any size, at any scale."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from cilia_core.arrays import Array, resize
from cilia_core.rpc.calls import checkpoint

STRIDE = 16
"""The coarsest step of the networks. Tiles that start on it see the same grid as a whole image."""
TILE, MARGIN = 512, 128
"""With a margin of 112 or less, seams show in empty, noisy fields."""

Network = Callable[..., dict[str, Array]]
"""From `planes`, (1, 2, height, width), to the probability of `cilia`, (1, height, width)."""


def probability_at(graph: Network, planes: Sequence[Array], scale: float) -> Array:
    height, width = planes[0].shape
    size = [STRIDE * max(2, round(side * scale / STRIDE)) for side in (height, width)]
    return resize(run_tiled(graph, np.stack([resize(p, *size) for p in planes])), height, width)


def run_tiled(graph: Network, planes: Array) -> Array:
    """The network's output for (2, height, width), in memory that does not grow with the image."""
    probability = np.empty(planes.shape[1:], np.float32)
    for (rows, top), (columns, left) in product(*map(_tiles, planes.shape[1:])):
        checkpoint()
        tile = graph(planes=np.ascontiguousarray(planes[None, :, rows, columns]))["cilia"][0]
        # Each tile overwrites the far margin of the one before it.
        probability[rows, columns][top:, left:] = tile[top:, left:]
    return probability


def _tiles(side: int) -> list[tuple[slice, int]]:
    """Each tile's extent along one axis, and how much of its start is only context."""
    starts = range(0, max(1, side - 2 * MARGIN), TILE)
    return [(slice(start, start + TILE + 2 * MARGIN), MARGIN if start else 0) for start in starts]
