"""What the key frame shows of the cilia: whether they are in profile, and show as lines."""

from dataclasses import dataclass

import cv2
import numpy as np

from cilia.v1.image_pb2 import Box
from cilia_core.arrays import Array, blur, rescale, resize
from cilia_imaging.clips import CILIUM_LENGTH_PX
from cilia_imaging.survey import Survey

_RING = 0.15, 0.8
"""The surroundings of a fringe, in cilium lengths from it."""
_SMOOTH_SHARES = {1: 0.28, 2: 0.38}
"""By the scale of the roughness in pixels: fluid has less than this share of the fringe's. The
finer scale is blind to debris that is out of focus, and the coarser to noise."""
_NOISE_IN_BAND = 0.15
"""The roughness of white noise at a scale of one pixel, as a share of its SD."""


@dataclass(frozen=True)
class Appearance:
    """The key frame and its masks, resized by `zoom` to the scale of the clips."""

    zoom: float
    image: Array
    cover: Array
    """The share of each pixel that is cilia."""
    fringe: Array
    ring: Array
    """The surroundings of the fringe. Both leave out what is saturated or burned in."""
    roughness: dict[int, Array]
    """By scale."""


def appearance(seen: Survey, cilia: Array, length_px: float) -> Appearance:
    zoom = CILIUM_LENGTH_PX / length_px
    image = rescale(seen.clean, zoom)
    cover, clipped = (resize(m.astype(np.float32), *image.shape) for m in (cilia, seen.clipped))
    clear = cv2.dilate(clipped, np.ones((7, 7))) < 0.2
    distance = cv2.distanceTransform((cover <= 0.5).astype(np.uint8), cv2.DIST_L2, 3)
    near, far = (lengths * CILIUM_LENGTH_PX for lengths in _RING)
    ring = (distance > near) & (distance < far) & clear
    roughness = {scale: _roughness(image, scale, zoom * seen.noise_sd) for scale in _SMOOTH_SHARES}
    return Appearance(zoom, image, cover, (cover > 0.5) & clear, ring, roughness)


def striation(look: Appearance) -> float:
    """From 1, where fine lines run across the fringe, to -1, where they run along it."""
    if not look.fringe.any():
        return 0
    edge = _orientation(blur(look.cover, 4))
    edge = blur(edge.real, 7) + 1j * blur(edge.imag, 7)
    lines = _orientation(blur(look.image, 0.5) - blur(look.image, 1.3))
    # Faint lines count as much as the one strong line that is the cell's rim.
    weight = look.fringe / (
        blur(np.abs(lines), 1.3) + 0.1 * np.median(np.abs(lines)[look.fringe]) + 1e-9
    )
    across = -(lines * edge.conj()).real / (np.abs(edge) + 1e-12)
    local = blur(across * weight, 3.3) / (blur(np.abs(lines) * weight, 3.3) + 1e-6)
    return float(np.percentile(local[look.fringe], 88))


def in_profile(look: Appearance, box: Box) -> bool:
    """In profile, cilia stand in fluid, which is smooth. From above, tissue surrounds them."""
    reach = _RING[1] * CILIUM_LENGTH_PX
    around = tuple(
        slice(max(0, round(start * look.zoom - reach)), round((start + size) * look.zoom + reach))
        for start, size in ((box.y, box.height), (box.x, box.width))
    )
    in_ring, in_fringe = look.ring[around], look.fringe[around]
    if not 0 < in_fringe.sum() < 25 * in_ring.sum():  # cilia all around, as in a carpet
        return False
    for scale, share in _SMOOTH_SHARES.items():
        roughness = look.roughness[scale][around]
        smoothest, roughest = np.percentile(roughness[in_ring], (10, 90))
        # Faint cilia are hardly rough themselves. The cell beneath them then sets the measure.
        if smoothest < share * max(np.median(roughness[in_fringe]), 0.53 * roughest):
            return True
    return False


def _roughness(image: Array, scale_px: int, noise_sd: float) -> Array:
    """Nothing is taken to be smoother than the noise could have hidden."""
    band = cv2.absdiff(blur(image, scale_px), blur(image, 2 * scale_px))
    return np.hypot(blur(band, 2 * scale_px**0.5), _NOISE_IN_BAND * noise_sd / scale_px)


def _orientation(image: Array) -> Array:
    """The gradient as a complex number, squared so that opposite slopes agree."""
    return np.asarray((np.gradient(image, axis=1) + 1j * np.gradient(image, axis=0)) ** 2)
