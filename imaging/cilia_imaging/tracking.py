"""Follows the shift and turn of tissue: inverse compositional Lucas-Kanade (Baker, Matthews 2004).

A pose is a 3×3 matrix that takes (x, y, 1) in a patch to the same tissue in a frame.
"""

import math

import cv2
import numpy as np

from cilia_core.arrays import Array, blur

_MAX_ITERATIONS = 8
_CONVERGED_PX = 0.1


def pose(
    x: float = 0,
    y: float = 0,
    *,
    scale: float = 1,
    turn: float = 0,
    about: tuple[float, float] = (0, 0),
) -> Array:
    cos, sin = scale * math.cos(turn), scale * math.sin(turn)
    x += about[0] * (1 - cos) + about[1] * sin
    y += about[1] * (1 - cos) - about[0] * sin
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def zoom(scale: float) -> Array:
    """The pose of an image shrunk `scale` times. Pixel centres do not simply multiply."""
    return pose(scale=scale, about=(-0.5, -0.5))


def sample(
    image: Array,
    at: Array,
    shape: tuple[int, ...],
    method: int = cv2.INTER_LINEAR,
    border: int = cv2.BORDER_REPLICATE,
) -> Array:
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, at[:2], (shape[1], shape[0]), None, flags, border)


class Tracker:
    """Aligns frames with a reference patch, looking only where `usable` is true."""

    def __init__(self, reference: Array, usable: Array) -> None:
        self._shape = reference.shape
        self._reference = reference.astype(np.float32)
        height, width = reference.shape
        self._centre = (width - 1) / 2, (height - 1) / 2
        self._radius = max(height, width) / 2

        usable = np.pad(usable[2:-2, 2:-2], 2).astype(np.float32)
        coverage = np.maximum(blur(usable, 1.2), 1e-3)

        def smooth(image: Array) -> Array:
            """A blur that lets nothing in from outside `usable`."""
            return np.asarray(blur(image * usable, 1.2) / coverage)

        slope_y, slope_x = (smooth(np.gradient(self._reference, axis=axis)) for axis in (0, 1))
        y, x = np.indices(reference.shape) - np.array([height - 1, width - 1])[:, None, None] / 2
        energy = slope_x**2 + slope_y**2
        # No single strong edge, such as a burned-in box, may outvote the rest of the tissue.
        typical = 3 * (energy * usable).sum() / max(1, usable.sum()) + 1e-6
        weight = usable * typical / (blur(energy, 1.5) + typical)

        # The last two columns absorb changes of the lamp.
        level = smooth(self._reference)
        columns = slope_x, slope_y, (x * slope_y - y * slope_x) / self._radius
        basis = np.stack([*columns, (level - level.mean()) / 50, np.full_like(x, typical**0.5)])
        normal = np.einsum("iyx,jyx->ij", basis * weight, basis)
        # Damping holds still what the texture leaves open, such as a slide along a plain edge.
        damping = 0.01 * (normal[0, 0] + normal[1, 1]) + 1e-6
        inverse = np.linalg.inv(normal + np.diag([damping] * 3 + [1e-6] * 2))[:3]
        solver = np.einsum("ij,jyx->iyx", inverse, basis * weight)
        # Smoothing is linear, so it is applied to the solver once and not to every frame.
        self._solver = np.stack([(blur(row / coverage, 1.2) * usable).ravel() for row in solver])

    def step(self, patch: Array) -> list[float]:
        """How far a patch lies from the reference, to first order: x, y, and the arc at its rim."""
        steps = np.vecdot(self._solver, (patch - self._reference).ravel())
        return [min(max(step, -3), 3) for step in steps.tolist()]

    def follow(self, image: Array, guess: Array) -> Array:
        """The pose of the patch in a float32 image, found from one that is within a few pixels."""
        for _ in range(_MAX_ITERATIONS):
            x, y, arc = self.step(sample(image, guess, self._shape))
            guess = guess @ pose(-x, -y, turn=-arc / self._radius, about=self._centre)
            if max(abs(x), abs(y), abs(arc)) < _CONVERGED_PX:
                break
        return guess
