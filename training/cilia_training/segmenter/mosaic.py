"""Shows a network a batch of small crops as one large image.

The encoder's view is wider than a crop. Trained on crops alone, it sees their zero padding from
every pixel and comes to rely on it, and then finds fewer cilia in a whole frame.
"""

from torch import Tensor, nn

_ROWS = 2


def as_mosaic(network: nn.Module, crops: Tensor) -> Tensor:
    """The network's maps of each crop, (batch, maps, side, side), from one pass over them all."""
    side = crops.shape[-1]
    grid = crops.reshape(_ROWS, -1, *crops.shape[1:])
    mosaic = grid.permute(2, 0, 3, 1, 4).reshape(1, crops.shape[1], _ROWS * side, -1)
    maps: Tensor = network(mosaic)[0]
    apart = maps.reshape(len(maps), _ROWS, side, -1, side)
    return apart.permute(1, 3, 0, 2, 4).flatten(0, 1)
