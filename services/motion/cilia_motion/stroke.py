"""The size and shape of the stroke, and how neighbours keep in step, from the flow."""

from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array, blur, traces_of
from cilia_imaging.clips import CILIUM_LENGTH_PX
from cilia_motion.flow import Flow
from cilia_motion.rhythm import at_beat

_NEIGHBOUR_PX = 0.35 * CILIUM_LENGTH_PX
"""Beyond the flow's window, and under half of the shortest metachronal wave."""
_MAX_RENEWAL = 0.5
_SHAFT_PX = 15
_MIN_WAVE_COORDINATION = 0.6
_MAX_WAVELENGTH = 5
"""In cilium lengths. A longer wave cannot be told from none within one region."""


@dataclass(frozen=True)
class Stroke:
    excursions: Array
    """Of each pixel of the beating cilia, from end to end of the stroke, in cilium lengths."""
    coordination: float | None
    wavelength: float | None
    circularity: float
    """0 for a beat in one plane, 1 for a circle."""

    @property
    def amplitude(self) -> float:
        """The upper quartile, since a mask also holds the roots and the fluid past the tips."""
        return float(np.percentile(self.excursions, 75))


def renewal(frames: Array, within: Array) -> Array:
    """For each pixel `within`, the share of its structure that is new in each frame."""
    energy, steps = (np.square(f).mean(axis=0) for f in (frames, np.diff(frames, axis=0)))
    energy, steps = blur(energy, 1.2)[within], blur(steps, 1.2)[within]
    return np.asarray(steps / 2 / (energy + 0.1 * np.median(energy) + 1e-12))


def beat_velocities(flow: Flow, within: Array, cbf_hz: float) -> tuple[Array, Array]:
    """Of each pixel `within`: half of its path in a beat, in cilium lengths, and the Fourier
    coefficients of its velocity near the beat, (2, frequencies, pixels), in lengths a beat."""
    frames_per_beat = flow.fps / cbf_hz
    velocity = np.stack([traces_of(flow.u, within), traces_of(flow.v, within)])
    velocity -= velocity.mean(axis=1, keepdims=True)
    velocity *= frames_per_beat / CILIUM_LENGTH_PX
    return cv2.magnitude(*velocity).mean(axis=0) / 2, at_beat(velocity, frames_per_beat)


def measure_stroke(
    flow: Flow, moving: Array, cbf_hz: float, renewed: Array | float = 0, mask: Array | None = None
) -> Stroke:
    """`renewed` is the `renewal` of each moving pixel, and `mask` holds all the region's cilia."""
    # A fast stroke outruns the flow, which then loses its direction but keeps most of its speed,
    # so integrating the velocity would make health look stiff. Half of the path is taken instead.
    excursions, beat = beat_velocities(flow, moving, cbf_hz)
    # The flow sees only the structure that survives a frame, and shrinks with the rest.
    excursions /= 1 - np.minimum(renewed, _MAX_RENEWAL)
    # Roots count, though they hardly move, or noise would raise the quartile by hiding them.
    shafts = cv2.dilate(moving.view(np.uint8), np.ones((_SHAFT_PX, _SHAFT_PX))) > 0
    roots = 0 if mask is None else int((mask & shafts & ~moving).sum())
    excursions = np.pad(excursions, (roots, 0))

    moments = np.einsum("ifp,jfp->ij", beat, beat.conj())
    circularity = 2 * abs(moments[0, 1].imag) / (moments.real.trace() + 1e-12)
    # Seen from the side, cilia sweep along their edge, so this is also the way to the neighbours.
    direction = np.linalg.eigh(moments.real)[1][:, -1]
    along = np.einsum("i,ifp->fp", direction, beat)
    return Stroke(excursions, *_wave(along, moving, direction), float(circularity))


def _wave(along: Array, moving: Array, direction: Array) -> tuple[float | None, float | None]:
    """The coherence of each pixel with its neighbour, and the wavelength that their lag implies."""
    step = np.round(_NEIGHBOUR_PX * direction).astype(int)
    pad = int(np.abs(step).max())
    number = np.full(np.add(moving.shape, 2 * pad), -1)
    rows, columns = np.add(np.nonzero(moving), pad)
    number[rows, columns] = np.arange(len(rows))
    neighbour = number[rows + step[1], columns + step[0]]
    if (neighbour >= 0).sum() < CILIUM_LENGTH_PX:
        return None, None
    here, there = along[:, neighbour >= 0], along[:, neighbour[neighbour >= 0]]
    sizes = np.linalg.norm(here, axis=0) * np.linalg.norm(there, axis=0)
    coherence = (here * there.conj()).sum() / (sizes.sum() + 1e-12)
    wavenumber = abs(np.angle(coherence)) / (2 * np.pi * np.hypot(*step)) * CILIUM_LENGTH_PX
    is_wave = abs(coherence) > _MIN_WAVE_COORDINATION and wavenumber > 1 / _MAX_WAVELENGTH
    return float(abs(coherence)), float(1 / wavenumber) if is_wave else None
