"""Finds the cilia in a still, whatever its magnification."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cilia.v1.report_pb2 import Worker
from cilia_core.arrays import Array
from cilia_core.model.bundle import Bundle
from cilia_core.model.runtime import load_graph
from cilia_core.vocabulary import Device
from cilia_imaging.stills import Segmentation, Still, fringe_width_px
from cilia_segmenter.ladder import Ladder, planes_of
from cilia_segmenter.tiles import Network, probability_at

_LOWEST, _SURVEY, _HIGHEST = -8, -5, 3
"""Rungs of the ladder."""
_MAGNIFIED_PX = 62
"""A fringe wider than this. Those of the training data are mostly 15 to 60 pixels wide."""
_NARROWEST_PX, _WIDEST_PX = 24, 70
"""As the network sees a fringe. Below, it loses single cilia; above, the fringe as a whole."""
_CONFIDENT = 0.55
"""The least mean probability of a piece of the mask. More would start to lose immotile cilia."""


@dataclass(frozen=True)
class SegmenterParameters:
    scale: float
    """The size at which the network sees an image."""
    threshold: float
    multiscale: bool = False
    """Whether it was trained across magnifications, and so can be given several looks."""


class LocalSegmenter:
    def __init__(self, bundle: Bundle, device: Device) -> None:
        self._graph = load_graph(bundle, "segmenter", device)
        self._parameters = SegmenterParameters(**bundle.segmenter.parameters)
        self._worker = Worker(bundle=bundle.info, device=self._graph.provider)

    def segment(self, still: Still) -> tuple[Segmentation, Worker]:
        return Segmentation(find_cilia(self._graph, still, self._parameters)), self._worker

    def warm_up(self) -> None:
        """Run once on a blank frame, so that the first real call is as fast as the rest."""
        blank = np.zeros((480, 640), np.uint8)
        self.segment(Still(blank, blank))


def find_cilia(graph: Network, still: Still, parameters: SegmenterParameters) -> Array:
    """The cilia mask, (height, width) of bool.

    Labs differ severalfold in magnification. A cheap survey guesses the width of the fringe, and a
    look at the scale that suits that width measures it. A coarse look must then confirm what was
    found: the bright rim of a cell passes for cilia at one scale, and seldom at two.
    """
    threshold = parameters.threshold
    if not parameters.multiscale:
        return probability_at(graph, planes_of(still), parameters.scale) > threshold

    ladder = Ladder(graph, still, parameters.scale)
    is_small = ladder.affords(1)
    suited = ladder.rung_for(_WIDEST_PX, fringe_width_px(ladder[_SURVEY] > threshold))
    closer = ladder[min(max(math.floor(suited), _SURVEY + 2), 1 if is_small else 0)]
    width_px = fringe_width_px(closer > threshold)
    # What fills the frame is a carpet seen from above, whose width says nothing of the scale.
    lowest = _SURVEY if (closer > threshold).mean() > 0.5 else _LOWEST
    coarse = max(round(ladder.rung_for(_NARROWEST_PX, width_px)), lowest)
    if width_px >= _MAGNIFIED_PX:
        mask = np.sqrt(closer * ladder[coarse]) > threshold
        return _confirmed(mask, _CONFIDENT, closer, ladder[coarse])

    probability = np.mean([ladder[rung] for rung in _finest(ladder, width_px)], axis=0)
    mask = _confirmed(probability > threshold, _CONFIDENT, probability)
    # A narrow fringe has no coarse look, and a large image cannot spare the time.
    return _confirmed(mask, threshold, ladder[coarse]) if coarse < 0 and is_small else mask


def _finest(ladder: Ladder, width_px: float) -> tuple[int, ...]:
    """Closer looks score better, and two better than one, as far as there is time for them."""
    highest = min(math.floor(ladder.rung_for(_WIDEST_PX, width_px)), _HIGHEST)
    choices = *((rung - 1, rung) for rung in range(highest, 1, -1)), (0, 1), (1,)
    return next((rungs for rungs in choices if ladder.affords(*rungs)), (0,))


def _confirmed(mask: Array, least: float, *looks: Array) -> Array:
    """The connected pieces of a mask whose mean probability is over `least` in every look."""
    _, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    owner = pieces[mask]
    sums = np.min([np.bincount(owner, look[mask], minlength=1) for look in looks], axis=0)
    return np.asarray((sums > least * np.bincount(owner, minlength=1))[pieces])
