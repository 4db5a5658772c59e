"""The size and shape of the stroke, and how neighbours keep in step, from the flow."""

from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.clips import CILIUM_LENGTH_PX
from cilia_motion.flow import Flow

_NEIGHBOUR_PX = 0.35 * CILIUM_LENGTH_PX
"""Beyond the flow's window, and under half of the shortest metachronal wave."""
_MAX_RENEWAL = 0.5
_MIN_WAVE_COORDINATION = 0.6
_MAX_WAVELENGTH = 5
"""In cilium lengths. A longer wave cannot be told from none within one region."""


@dataclass(frozen=True)
class Stroke:
    excursions: Array
    """Of each moving pixel, from one end of the stroke to the other, in cilium lengths."""
    coordination: float | None
    wavelength: float | None
    circularity: float
    """0 for a beat in one plane, 1 for a circle."""

    @property
    def amplitude(self) -> float:
        """The upper quartile, since a mask also holds the roots and the fluid past the tips."""
        return float(np.percentile(self.excursions, 75))


def measure_stroke(flow: Flow, moving: Array, cbf_hz: float, renewal: Array | float = 0) -> Stroke:
    """`renewal` is the share of each moving pixel's structure that is new in each frame."""
    frames = len(flow.u)
    taper = np.sin(np.pi * (np.arange(frames, dtype=np.float32) + 0.5) / frames)[:, None]
    velocity = np.stack([flow.u[:, moving], flow.v[:, moving]])
    velocity -= velocity.mean(axis=1, keepdims=True)
    # Half of the path in a beat. A fast stroke outruns the flow, which then loses its direction
    # but keeps most of its speed, so integrating the velocity would make health look stiff.
    frames_per_beat = flow.fps / cbf_hz
    excursions = np.hypot(*velocity).mean(axis=0) * frames_per_beat / 2 / CILIUM_LENGTH_PX
    # The flow sees only the structure that survives a frame, and shrinks with the rest.
    excursions /= 1 - np.minimum(renewal, _MAX_RENEWAL)

    beats = np.fft.rfftfreq(frames) * frames_per_beat
    near = np.abs(beats - 1) < max(0.3, 1.2 * float(beats[1]))
    beat = np.fft.rfft(velocity * taper, axis=1)[:, near]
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
