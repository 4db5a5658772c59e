"""Runs the network on an image of any size, in memory that does not grow with it."""

from collections.abc import Callable
from itertools import product

import numpy as np

from cilia_core.arrays import Array
from cilia_core.rpc.calls import checkpoint

STRIDE = 16
"""The coarsest step of the networks. Tiles that start on it see the same grid as a whole image."""
TILE, MARGIN = 768, 128
"""With a margin of 112 or less, seams show in empty, noisy fields."""

Network = Callable[..., dict[str, Array]]
"""From `planes`, (1, 2, height, width), to the probability of `cilia`, (1, height, width).

A network that measures also gives `length`, (1, 2, height, width): the logarithm of a cilium's
length in pixels, and the logarithm of that value's expected error.
"""


def run_tiled(graph: Network, planes: Array) -> Array:
    """From (2, height, width) to (1 or 3, height, width): `cilia`, then any `length`."""
    height, width = planes.shape[1:]
    padding = [(0, max(2 * STRIDE - side, -side % STRIDE)) for side in (height, width)]
    planes = np.pad(planes, [(0, 0), *padding], "symmetric")
    whole = np.empty(0, np.float32)
    for (rows, top), (columns, left) in product(*map(_tiles, planes.shape[1:])):
        checkpoint()
        outputs = graph(planes=np.ascontiguousarray(planes[None, :, rows, columns]))
        tile = np.concatenate([outputs["cilia"], *outputs.get("length", ())])
        if not whole.size:
            whole = np.empty((len(tile), *planes.shape[1:]), np.float32)
        # Each tile overwrites the far margin of the one before it.
        whole[:, rows, columns][:, top:, left:] = tile[:, top:, left:]
    return whole[:, :height, :width]


def _tiles(side: int) -> list[tuple[slice, int]]:
    """Each tile's extent along one axis, and how much of its start is only context."""
    starts = range(0, max(1, side - 2 * MARGIN), TILE)
    return [(slice(start, start + TILE + 2 * MARGIN), MARGIN if start else 0) for start in starts]
