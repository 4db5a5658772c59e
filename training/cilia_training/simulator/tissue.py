"""The part of a scene that does not beat: cells, debris, and where the cilia are rooted."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from cilia_core.arrays import Array, blur, resize


class View(StrEnum):
    SIDE = "side"
    TOP = "top"
    BARE = "bare"
    """Tissue that has lost its cilia."""
    EMPTY = "empty"


@dataclass(frozen=True)
class Tissue:
    """Images are (height, width). Points and directions are complex, x + iy, one for each root."""

    density: Array
    cells: Array
    roots: Array
    outward: Array
    """Away from the cell, or zero where that is towards the lens."""
    stroke: Array
    travel_px: Array
    """Position along the way of the metachronal wave."""
    cell: Array


def texture(shape: tuple[int, int], grain_px: float, rng: np.random.Generator) -> Array:
    """Smooth noise with unit SD."""
    step = max(1.0, grain_px / 2)
    coarse = rng.standard_normal([int(side / step) + 2 for side in shape], np.float32)
    field = resize(blur(coarse, grain_px / step), *shape)
    unit: Array = (field - field.mean()) / field.std()
    return unit


def grow(view: View, shape: tuple[int, int], length_px: float, rng: np.random.Generator) -> Tissue:
    cells = _clump(shape, length_px, rng) & (view is not View.EMPTY) | (view is View.TOP)
    density = _cytoplasm(cells, length_px, rng) + _debris(shape, length_px, rng)
    if view is View.TOP:
        return Tissue(density, cells, *_roots_on_top(shape, length_px, rng))
    along_edge = _roots_on_edge(cells, length_px, rng)
    return Tissue(density, cells, *(v if view is View.SIDE else v[:0] for v in along_edge))


def _clump(shape: tuple[int, int], length_px: float, rng: np.random.Generator) -> Array:
    """A round or nearly flat body of cells, whose bumpy edge crosses the middle of the field."""
    rows, columns = np.indices(shape)
    place = columns - shape[1] / 2 + 1j * (rows - shape[0] / 2)
    radius_px = length_px * np.exp(rng.uniform(np.log(2.2), np.log(30)))
    centre = (radius_px + 0.4 * length_px) * np.exp(2j * np.pi * rng.random())
    bumps = texture(shape, 0.8 * length_px, rng) * length_px * rng.uniform(0.05, 0.25)
    inside: Array = np.abs(place - centre) + bumps < radius_px
    return inside


def _cytoplasm(cells: Array, length_px: float, rng: np.random.Generator) -> Array:
    shape = cells.shape[0], cells.shape[1]
    grains = sum(
        texture(shape, max(0.7, length_px * size), rng) * rng.uniform(0.2, 1) * weight
        for size, weight in ((0.04, 0.35), (0.1, 0.7), (0.3, 1.5))
    )
    walls = np.exp(-((texture(shape, 0.7 * length_px, rng) / 0.08) ** 2)) * rng.uniform(-2, 2)
    body = blur(cells, max(0.7, length_px * rng.uniform(0.03, 0.15)))
    rim = 4 * body * (1 - body) * rng.uniform(-3, 3)
    density: Array = body * (rng.uniform(1, 6) + grains + walls) + rim
    return density.astype(np.float32)


def _debris(shape: tuple[int, int], length_px: float, rng: np.random.Generator) -> Array:
    specks = np.zeros(shape, np.float32)
    for _ in range(rng.integers(8)):
        centre = int(rng.integers(shape[1])), int(rng.integers(shape[0]))
        cv2.circle(specks, centre, round(length_px * rng.uniform(0.03, 0.3)), rng.normal(0, 2), -1)
    return blur(specks, length_px * rng.uniform(0.03, 0.15))


def _roots_on_edge(cells: Array, length_px: float, rng: np.random.Generator) -> list[Array]:
    contours, _ = cv2.findContours(cells.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    x, y = np.concatenate([np.zeros((0, 2), int), *(c[:, 0] for c in contours)]).T
    in_view = (x > 0) & (y > 0) & (x < cells.shape[1] - 1) & (y < cells.shape[0] - 1)
    x, y = x[in_view], y[in_view]
    slope_y, slope_x = np.gradient(blur(cells, 0.3 * length_px))
    outward = np.exp(1j * np.angle(-slope_x[y, x] - 1j * slope_y[y, x]))
    travel_px = np.arange(len(x), dtype=float)
    cell = (travel_px / (length_px * rng.uniform(1.2, 2.2))).astype(int)
    ciliated = rng.random(len(x) + 1) < rng.uniform(0.6, 1.3)
    ciliated[cell[len(cell) // 2 :][:1]] = True
    stroke = outward * rng.choice((1j, -1j))
    return [values[ciliated[cell]] for values in (x + 1j * y, outward, stroke, travel_px, cell)]


def _roots_on_top(
    shape: tuple[int, int], length_px: float, rng: np.random.Generator
) -> list[Array]:
    patches = texture(shape, 0.7 * length_px, rng) > rng.uniform(-3.5, 0.7)
    y, x = np.nonzero(patches & (rng.random(shape) < 1.2 / length_px))
    roots = x + 1j * y
    heading = np.exp(2j * np.pi * rng.random())
    stroke = heading * np.exp(0.6j * texture(shape, 1.5 * length_px, rng)[y, x])
    cell = (x // (2 * length_px) * shape[0] + y // (2 * length_px)).astype(int)
    return [roots, 0 * roots, stroke, (roots / heading).real, cell]
