"""Many cilia on a tissue, and their optical density at any moment."""

import cv2
import numpy as np

from cilia_core.arrays import Array, blur
from cilia_training.simulator.beats import PHASES, Beat, shapes
from cilia_training.simulator.tissue import Tissue

_DEPTH_OF_FIELD = 0.25
"""In cilium lengths."""


class Fringe:
    """Cilia stand in bundles, and the bundles in rows at different depths.

    Rows are out of step and overlap in the image, which is what makes real flow hard to follow.
    """

    def __init__(
        self,
        tissue: Tissue,
        beat: Beat,
        cbf_hz: float,
        length_px: float,
        rng: np.random.Generator,
        tilt_deg: float | None = None,
    ) -> None:
        """`tilt_deg` turns the beat out of the focal plane: at 90 it is towards the observer."""
        self._shape = tissue.cells.shape
        self._length_px = length_px
        self._shapes = shapes(beat, points=max(8, round(length_px)))

        per_bundle = int(rng.integers(1, 5))
        bundles = round(len(tissue.roots) / length_px * rng.uniform(12, 36))
        root = rng.integers(max(1, len(tissue.roots)), size=bundles).repeat(per_bundle)

        def by_bundle(sd: float) -> Array:
            return sd * rng.standard_normal(bundles).repeat(per_bundle)

        def by_cilium(sd: float) -> Array:
            return sd * rng.standard_normal(len(root))

        def by_cell(sd: float) -> Array:
            cells, which = np.unique(tissue.cell[root], return_inverse=True)
            values = rng.standard_normal(len(cells))[which]
            return np.asarray(sd * (values - values.sum() / max(1, len(values))))

        depth = by_bundle(1)
        wavelength_px = length_px * rng.uniform(1.2, 3.3) * rng.choice((-1, 1))
        self._phase = (
            tissue.travel_px[root] / wavelength_px
            + depth * rng.uniform(0, 0.2)
            + by_cell(0.2)
            + by_bundle(beat.disorder_cycles)
            + by_cilium(0.015)
        )
        spread = by_cell(0.06 * rng.random() ** 2) + by_bundle(beat.disorder_rate)
        self._cbf_hz = cbf_hz * (1 + spread)
        # No real beat is a clock: its phase wanders, and a few cilia stand still even in health.
        self._wander = by_bundle(rng.uniform(0, 0.12)) + by_cell(rng.uniform(0, 0.08))
        self._wander_hz = cbf_hz * (0.2 + np.abs(by_bundle(0.15)))
        self.cbf_hz = float(np.median(self._cbf_hz)) if len(root) else cbf_hz
        self._beating = by_bundle(1) < rng.uniform(0.8, 3)

        lean = rng.normal(0, 0.15) + by_cell(0.1) + by_bundle(rng.uniform(0.04, 0.2))
        size = length_px * (1 - np.abs(by_bundle(0.1))) * np.exp(1j * (lean + by_cilium(0.03)))
        # A beat plane that is turned out of the focal plane looks narrower than it is.
        usual_tilt = rng.uniform(0, 0.9)
        tilt = (usual_tilt if tilt_deg is None else np.radians(tilt_deg)) + by_cell(0.15)
        foreshortening = np.cos(tilt)
        # Beyond the usual tilts, cilia also leave the plane of focus and fade.
        self._depths = None if tilt_deg is None else (depth[:, None], np.sin(tilt)[:, None])
        outward, stroke = tissue.outward[root], tissue.stroke[root]
        roots = tissue.roots[root] + length_px * (
            stroke * by_cilium(0.025) - outward * np.abs(by_bundle(0.08))
        )
        self._roots, self._up, self._across = (
            values.astype(np.complex64)[:, None]
            for values in (roots, size * outward, size * stroke * foreshortening)
        )
        seen_end_on = beat.circular & (outward == 0)
        self._aside = 1j * self._across * seen_end_on[:, None] if beat.circular else None
        in_focus = np.exp(-(depth**2) / 2) * np.exp(by_bundle(0.4)) / per_bundle
        taper = 1 - rng.uniform(0.2, 0.7) * np.linspace(0, 1, self._shapes.shape[1]) ** 2
        self._weights = (in_focus[:, None] * taper).astype(np.float32)

    def density(self, time_s: float) -> Array:
        advance = self._cbf_hz * time_s + self._wander * np.sin(
            2 * np.pi * self._wander_hz * time_s
        )
        phase = ((self._phase + self._beating * advance) * PHASES).astype(int)
        shape = self._shapes[phase % PHASES]
        points = self._roots + self._up * shape.real + self._across * shape.imag
        if self._aside is not None:
            points += self._aside * self._shapes[(phase + PHASES // 4) % PHASES].imag
        if self._depths is None:
            return self._splat(points, self._weights)
        at_rest, reach = self._depths
        depth = at_rest + reach * shape.imag / _DEPTH_OF_FIELD
        return self._splat(points, self._weights * np.exp((at_rest**2 - depth**2) / 2))

    def mask(self) -> Array:
        """Where the cilia stand, outlined as loosely as the real masks are."""
        upright = self._roots + self._up * np.linspace(-0.15, 1.12, self._shapes.shape[1])
        size = 2 * round(0.3 * self._length_px) + 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
        closed = cv2.morphologyEx(
            (self._splat(upright, self._weights) > 0).astype(np.uint8), cv2.MORPH_CLOSE, disc
        )
        return blur(closed, 0.12 * self._length_px) > 0.3

    def _splat(self, points: Array, weights: Array) -> Array:
        """Share each point's weight among its four nearest pixels."""
        height, width = self._shape
        x, y = points.real, points.imag
        seen = (x >= 0) & (y >= 0) & (x < width - 1) & (y < height - 1)
        (right, column), (down, row), weight = (
            np.modf(x[seen]),
            np.modf(y[seen]),
            weights[seen],
        )
        corner = row.astype(np.intp) * width + column.astype(np.intp)
        corners = corner + np.array([[0], [1], [width], [width + 1]])
        shares = np.stack([1 - down, down])[:, None] * np.stack([1 - right, right]) * weight
        total = np.bincount(corners.ravel(), shares.ravel(), height * width)
        return total.reshape(height, width).astype(np.float32)
