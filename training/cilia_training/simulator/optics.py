"""How a microscope turns optical density into light."""

from enum import StrEnum

import cv2
import numpy as np

from cilia_core.arrays import Array, blur
from cilia_training.simulator.tissue import Tissue, texture


class Optics(StrEnum):
    RELIEF = "relief"
    """DIC or bright field, as the seed decides."""
    PHASE = "phase"
    """Positive phase contrast."""


class Relief:
    """A linear model that spans DIC, which shows density's slope, and bright field, its ridges."""

    def __init__(self, length_px: float, rng: np.random.Generator) -> None:
        sigma_px = _resolution_px(length_px, rng)
        reach = np.arange(-round(4 * sigma_px), round(4 * sigma_px) + 1) / sigma_px
        x, y = np.meshgrid(reach, reach)
        shear = rng.uniform(0, 2 * np.pi)
        slope = (x * np.cos(shear) + y * np.sin(shear)) * (rng.random() < 0.6)
        ridge = (1 - (x**2 + y**2) / 2) * rng.uniform(0.2, 0.8)
        kernel = (slope + (ridge + rng.uniform(0.05, 0.3)) * rng.choice((-1, -1, 1))) * np.exp(
            -(x**2 + y**2) / 2
        )
        self._kernel = kernel.astype(np.float32)
        self._haze = rng.uniform(0, 0.3) * np.sign(kernel.sum()) * np.abs(kernel).sum()
        self._haze_px = 2.5 * sigma_px

    def image(self, density: Array) -> Array:
        """The change in light that a thin object makes, in arbitrary units."""
        sharp = cv2.filter2D(density, -1, self._kernel)
        image: Array = sharp + np.float32(self._haze) * blur(density, self._haze_px)
        return image

    def backdrop(self, tissue: Tissue, rng: np.random.Generator) -> Array:
        """The tissue without its cilia, in grey levels."""
        light = self.image(tissue.density)
        light *= rng.uniform(10, 26) / spread(light, tissue.cells)
        light += rng.uniform(95, 150) + rng.uniform(0, 12) * texture(light.shape, 70, rng)
        return light


class PhaseContrast:
    """Thin objects are dark on a dim ground.

    The phase ring also catches the light of coarse detail. That puts a bright halo round each
    object, and fades the middle of a large one to the ground's level (shade-off).
    """

    def __init__(self, length_px: float, rng: np.random.Generator) -> None:
        self._length_px = length_px
        self._sigma_px = _resolution_px(length_px, rng)
        self._halo_px = length_px * rng.uniform(0.15, 0.45)

    def image(self, density: Array) -> Array:
        """The change in light that a thin object makes, in arbitrary units."""
        image: Array = blur(density, self._halo_px) - blur(density, self._sigma_px)
        return image

    def backdrop(self, tissue: Tissue, rng: np.random.Generator) -> Array:
        """The tissue without its cilia, in grey levels.

        A cell is too thick for the linear model. Its rim shines, and the glow reaches about as far
        out as cilia would.
        """
        light = self.image(tissue.density)
        light *= rng.uniform(15, 40) / spread(light, tissue.cells)
        near = blur(tissue.cells, self._length_px * rng.uniform(0.08, 0.2))
        far = blur(tissue.cells, self._length_px * rng.uniform(0.35, 0.9))
        uneven = np.exp(0.35 * texture(light.shape, self._length_px, rng))
        halo = rng.uniform(30, 130) * 4 * near * (1 - near)
        halo += rng.uniform(40, 170) * far * (1 - near)
        body = near * 170 * rng.random() ** 2
        return np.asarray(light + uneven * (halo + body) + rng.uniform(35, 80), np.float32)


MICROSCOPES: dict[Optics, type[Relief | PhaseContrast]] = {
    Optics.RELIEF: Relief,
    Optics.PHASE: PhaseContrast,
}


def spread(image: Array, where: Array) -> float:
    """The SD of a part of an image. If that part is empty, a value that keeps the image faint."""
    return float(image[where].std()) if where.sum() > 1 else max(10 * float(image.std()), 1e-6)


def _resolution_px(length_px: float, rng: np.random.Generator) -> float:
    return max(0.7, length_px * rng.uniform(0.025, 0.065))
