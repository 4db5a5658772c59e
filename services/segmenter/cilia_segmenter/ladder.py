"""One still, seen by the network at a ladder of scales. Fixed rungs leave a GPU few shapes."""

import math

import numpy as np

from cilia_core.arrays import Array, blur, stretch
from cilia_imaging.stills import Still
from cilia_segmenter.tiles import Network, probability_at

_STEP = 2 ** (1 / 3)
_BUDGET_PX = 270_000
"""What two cores get through in 0.12 s."""
_SMOOTHING_PX = 2


def planes_of(still: Still) -> tuple[Array, Array]:
    return stretch(still.image), still.motion / np.float32(2)


class Ladder:
    def __init__(self, graph: Network, still: Still, scale: float) -> None:
        """`scale` is that of rung 0."""
        self._graph, self._planes, self._scale = graph, planes_of(still), scale
        self._looks: dict[int, Array] = {}

    def __getitem__(self, rung: int) -> Array:
        """The probability of cilia. Odd rungs see the image transposed, and so err differently."""
        if rung not in self._looks:
            turn = np.transpose if rung % 2 else np.asarray
            planes = list(map(turn, self._planes))
            found = probability_at(self._graph, planes, self._scale * _STEP**rung)
            self._looks[rung] = blur(np.ascontiguousarray(turn(found)), _SMOOTHING_PX)
        return self._looks[rung]

    def rung_for(self, seen_px: float, width_px: float) -> float:
        """Where something `width_px` wide appears `seen_px` wide."""
        return math.log(seen_px / max(width_px, 1) / self._scale, _STEP)

    def affords(self, *rungs: int) -> bool:
        pixels = sum(self._planes[0].size * (self._scale * _STEP**rung) ** 2 for rung in rungs)
        return pixels <= _BUDGET_PX
