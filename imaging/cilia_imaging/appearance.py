"""What the key frame shows of the cilia: whether they are in profile, and in focus."""

import cv2
import numpy as np

from cilia_core.arrays import Array, blur, rescale, resize
from cilia_imaging.clips import CILIUM_LENGTH_PX
from cilia_imaging.regions import Patch
from cilia_imaging.survey import Survey

_RING = 0.15, 0.8
"""The surroundings of a fringe, in cilium lengths from it."""


class Appearance:
    def __init__(self, survey: Survey, cilia: Array, length_px: float) -> None:
        self._zoom = CILIUM_LENGTH_PX / length_px
        self._image = rescale(survey.still.image.astype(np.float32), self._zoom)
        cover, clipped = (
            resize(mask.astype(np.float32), *self._image.shape) for mask in (cilia, survey.clipped)
        )
        clear = cv2.dilate(clipped, np.ones((7, 7))) < 0.2
        distance = cv2.distanceTransform((cover <= 0.5).astype(np.uint8), cv2.DIST_L2, 3)
        self._cover = cover
        self._fringe = (cover > 0.5) & clear
        self._ring = (distance > _RING[0] * CILIUM_LENGTH_PX) & clear
        self._ring &= distance < _RING[1] * CILIUM_LENGTH_PX
        self._roughness = blur(self._band(1), 2)

    def sharpness(self) -> float:
        """Structure as fine as a bundle of cilia, against structure four times as coarse."""
        if not self._fringe.any():
            return 1
        fine, coarse = (float(np.median(self._band(sigma)[self._fringe])) for sigma in (0.6, 2.4))
        return fine / (coarse or 1)

    def striation(self) -> float:
        """From 1, where fine lines run across the fringe, to -1, where they run along it."""
        if not self._fringe.any():
            return 0
        edge = _orientation(blur(self._cover, 4))
        edge = blur(edge.real, 7) + 1j * blur(edge.imag, 7)
        lines = _orientation(blur(self._image, 0.5) - blur(self._image, 1.3))
        # Faint lines count as much as the one strong line that is the cell's rim.
        weight = self._fringe / (
            blur(np.abs(lines), 1.3) + 0.1 * np.median(np.abs(lines)[self._fringe]) + 1e-9
        )
        across = -(lines * edge.conj()).real / (np.abs(edge) + 1e-12)
        local = blur(across * weight, 3.3) / (blur(np.abs(lines) * weight, 3.3) + 1e-6)
        return float(np.percentile(local[self._fringe], 88))

    def in_profile(self, patch: Patch) -> bool:
        """In profile, cilia stand in fluid, which is smooth. From above, tissue surrounds them."""
        box, reach = patch.box, _RING[1] * CILIUM_LENGTH_PX
        rows, columns = (
            slice(
                max(0, round(start * self._zoom - reach)),
                round((start + size) * self._zoom + reach),
            )
            for start, size in ((box.y, box.height), (box.x, box.width))
        )
        roughness = self._roughness[rows, columns]
        ring, fringe = roughness[self._ring[rows, columns]], roughness[self._fringe[rows, columns]]
        if not 0 < fringe.size < 25 * ring.size:
            return False
        smoothest, roughest = np.percentile(ring, (10, 90))
        return bool(smoothest < max(0.38 * np.median(fringe), 0.2 * roughest))

    def _band(self, sigma_px: float) -> Array:
        return cv2.absdiff(blur(self._image, sigma_px), blur(self._image, 2 * sigma_px))


def _orientation(image: Array) -> Array:
    """The gradient as a complex number, squared so that opposite slopes agree."""
    return np.asarray((np.gradient(image, axis=1) + 1j * np.gradient(image, axis=0)) ** 2)
