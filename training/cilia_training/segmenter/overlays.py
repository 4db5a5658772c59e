"""A contact sheet of predicted masks over their images."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cilia_core.arrays import Array, rescale, stretch
from cilia_training.segmenter.examples import CILIA, Example

_HEIGHT, _WIDTH, _CAPTION = 240, 320, 18
_PREDICTED, _TRUE = (0, 200, 255), (255, 150, 0)
"""Amber and blue, in OpenCV's order."""


def contact_sheet(examples: Sequence[Example], masks: Sequence[Array]) -> Array:
    tiles = [_tile(example, mask) for example, mask in zip(examples, masks, strict=True)]
    columns = math.ceil(math.sqrt(len(tiles)))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[at : at + columns]) for at in range(0, len(tiles), columns)])


def _tile(example: Example, predicted: Array) -> Array:
    factor = min(_HEIGHT / predicted.shape[0], _WIDTH / predicted.shape[1])
    grey = rescale(255 * stretch(example.still.image), factor).astype(np.uint8)
    image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    for mask, colour in (example.labels == CILIA, _TRUE), (predicted, _PREDICTED):
        if mask.size:
            small = rescale(mask.astype(np.uint8), factor)
            outlines, _ = cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(image, outlines, -1, colour, 1, cv2.LINE_AA)
    tile = np.zeros((_CAPTION + _HEIGHT, _WIDTH + 2, 3), np.uint8)
    tile[_CAPTION : _CAPTION + image.shape[0], : image.shape[1]] = image
    cv2.putText(tile, example.name, (2, 13), 0, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return tile
