"""Finds the cilia in a still and measures their length, whatever the magnification."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from cilia.v1.report_pb2 import Worker
from cilia_core.arrays import Array, resize
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device
from cilia_imaging.stills import Segmentation, Still, fringe_width_px
from cilia_segmenter.length import pooled_length
from cilia_segmenter.looks import Look, look, planes_of
from cilia_segmenter.network import load_network
from cilia_segmenter.tiles import Network
from cilia_segmenter.vote import vote

_SUITED_PX = 30
"""The length of a cilium at which the network was mostly trained, and sees best."""
_SURVEY_PIXELS = 50_000
"""The size of the first look. A 640×480 frame is then seen at 0.4 of its size."""
_SURVEYS = 3
_STEP = 2 ** (1 / 4)
"""Scales are powers of this, which leaves a GPU few shapes to prepare for."""
_LOOK_STEPS = 0, -3, 1, 2
"""The final looks, in steps from the scale that suits the cilia, the most useful first."""
_BUDGET_PIXELS = 1_000_000
"""The final looks stop short of this many pixels in all, which take one core 0.6 s."""
_SCALES = 1 / 16, 2.5
_WIDTH_PER_LENGTH = 1.4
"""Of the mask of a network that does not measure the length."""
_CARPET = 0.85
"""A mask that covers this share of the frame is of cilia seen from above."""


@dataclass(frozen=True)
class SegmenterParameters:
    scale: float
    """The size at which the network sees an image, where no cilia suggest another."""
    threshold: float
    multiscale: bool = False
    """Whether it was trained across magnifications, and so can be given several looks."""


class LocalSegmenter:
    def __init__(self, bundle: Bundle, device: Device) -> None:
        self._graph, provider = load_network(bundle, device)
        self._parameters = SegmenterParameters(**bundle.segmenter.parameters)
        self._worker = Worker(bundle=bundle.info, device=provider)

    def segment(self, still: Still) -> tuple[Segmentation, Worker]:
        return find_cilia(self._graph, still, self._parameters), self._worker

    def warm_up(self) -> None:
        """Run once on a blank frame, so that the first real call is as fast as the rest."""
        blank = np.zeros((480, 640), np.uint8)
        self.segment(Still(blank, blank))


def find_cilia(graph: Network, still: Still, parameters: SegmenterParameters) -> Segmentation:
    """The mask and the length, from a few looks near the scale that suits the cilia."""
    planes, shape, threshold = planes_of(still), still.image.shape, parameters.threshold
    if not parameters.multiscale:
        return Segmentation(look(graph, planes, parameters.scale).cilia_at(shape) > threshold)

    look_at = cache(partial(look, graph, planes))  # the survey's last look is often the first here
    scale = _suited_scale(look_at, planes, parameters)
    looks = [
        look_at(each, turns) for turns, each in enumerate(_final_scales(still.image.size, scale))
    ]

    probability = vote(looks, planes[1], threshold)
    mask = resize(probability, *shape) > threshold
    length = pooled_length(looks, probability * (probability > threshold))
    return Segmentation(mask, length if 0 < mask.mean() < _CARPET else None)


def _suited_scale(
    look_at: Callable[[float, int], Look],
    planes: tuple[Array, Array],
    parameters: SegmenterParameters,
) -> float:
    """Look, rescale so that the cilia found are of the suited length, and look again.

    The search starts small, since that is cheap. If it finds no cilia, they may be too fine to see
    there, so it goes on at the bundle's own scale. That also serves for a carpet of cilia, whose
    length cannot be read.
    """
    pixels = planes[0].size
    largest = min(_SCALES[1], max(1, math.sqrt(_BUDGET_PIXELS / pixels)))
    scale = _on_step(min(1, math.sqrt(_SURVEY_PIXELS / pixels)))
    for _ in range(_SURVEYS):
        length_px = _rough_length_px(look_at(scale, 0), planes[1], parameters.threshold)
        wanted = _SUITED_PX / length_px if length_px else parameters.scale
        before, scale = scale, _on_step(min(max(wanted, _SCALES[0]), largest))
        if abs(math.log(scale / before, _STEP)) < 1.5:
            # Where the budget is for one look alone, the one just taken is near enough.
            return before if len(_final_scales(pixels, scale)) == 1 else scale
        if pixels * scale**2 > _BUDGET_PIXELS:
            break
    return scale


def _final_scales(pixels: int, suited: float) -> list[float]:
    scales = [_on_step(suited * _STEP**steps) for steps in _LOOK_STEPS]
    affordable = np.cumsum(pixels * np.square(scales)) <= _BUDGET_PIXELS
    return scales[: max(1, affordable.sum())]


def _on_step(scale: float) -> float:
    return float(_STEP ** round(math.log(scale, _STEP)))


def _rough_length_px(seen: Look, motion: Array, threshold: float) -> float | None:
    found = vote([seen], motion, threshold) > threshold
    if not 0 < found.mean() < _CARPET:
        return None
    if length := pooled_length([seen], seen.cilia * found):
        return length.px
    return fringe_width_px(found) / _WIDTH_PER_LENGTH / seen.scale
