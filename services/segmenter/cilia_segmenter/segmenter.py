"""Runs the Gabor U-Net on a still of any size."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from cilia.v1.report_pb2 import Worker
from cilia_core.arrays import Array, resize, stretch
from cilia_core.bundle import Bundle
from cilia_core.calls import checkpoint
from cilia_core.runtime import load_graph
from cilia_core.stills import Still, fringe_width_px
from cilia_core.vocabulary import Device

STRIDE = 16
"""The coarsest step of the networks. Tiles that start on it see the same grid as a whole image."""
TILE, MARGIN = 608, 80

Network = Callable[..., dict[str, Array]]
"""From `planes`, (1, 2, height, width), to the probability of `cilia`, (1, height, width)."""


_SURVEY_SCALE = 0.27
_MAGNIFIED_PX = 62
"""A fringe this wide is also clear at the survey's scale."""
_NARROWEST_FRINGE_PX, _WIDEST_FRINGE_PX = 24, 70
"""As the network sees it. Below, it loses single cilia; above, the fringe as a whole."""
_CONFIDENT = 0.68
"""Real fringes average over 0.85 in both looks, and rims under 0.6 in one."""
_SMALL_IMAGE_PX = 80_000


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

    def segment(self, still: Still) -> tuple[Array, Worker]:
        return find_cilia(self._graph, still, self._parameters), self._worker


def find_cilia(graph: Network, still: Still, parameters: SegmenterParameters) -> Array:
    """The cilia mask, (height, width) of bool.

    Labs differ severalfold in magnification, so a cheap first look measures the fringe. A wide one
    is then confirmed at a finer scale: bright rims of cells pass for cilia at one, seldom at both.
    """
    planes = stretch(still.image), still.motion.astype(np.float32) / 2

    def look(scale: float) -> Array:
        return _probability(graph, planes, scale)

    def look_sideways(scale: float) -> Array:
        return _probability(graph, (planes[0].T, planes[1].T), scale).T

    scale, threshold = parameters.scale, parameters.threshold
    if not parameters.multiscale:
        return look(scale) > threshold
    if still.image.size <= _SMALL_IMAGE_PX:  # cheap enough to start with the closer look
        closer = look(1.2 * scale)
        width_px = fringe_width_px(closer > threshold)
        if width_px < _MAGNIFIED_PX * 0.6:
            return np.asarray(closer + look_sideways(1.7 * scale) > 2 * threshold)
        survey = look_sideways(max(_NARROWEST_FRINGE_PX / width_px, 1.5 * _SURVEY_SCALE))
    else:
        survey = look_sideways(_SURVEY_SCALE)
        width_px = fringe_width_px(survey > threshold)
        if width_px < _MAGNIFIED_PX:
            return look(scale) > threshold
        # On a very wide fringe the two looks would be too alike. What spans a fifth of the frame
        # is more often a clump or a carpet, whose width says nothing of the magnification.
        is_fringe = 5 * width_px < min(still.image.shape)
        if is_fringe and width_px * _SURVEY_SCALE > 1.25 * _NARROWEST_FRINGE_PX:
            survey = look_sideways(_NARROWEST_FRINGE_PX / width_px)
        closer = look(np.clip(_WIDEST_FRINGE_PX / width_px, 1.5 * _SURVEY_SCALE, scale))
    return _confirmed(np.sqrt(survey * closer) > threshold, survey, closer)


def _confirmed(mask: Array, *looks: Array) -> Array:
    """The connected pieces of a mask that every look is confident of, on average."""
    _, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    owner = pieces[mask]
    least = np.min([np.bincount(owner, look[mask], minlength=1) for look in looks], axis=0)
    return np.asarray((least > _CONFIDENT * np.bincount(owner, minlength=1))[pieces])


def _probability(graph: Network, planes: tuple[Array, Array], scale: float) -> Array:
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
