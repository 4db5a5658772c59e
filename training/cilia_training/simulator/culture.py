"""A culture from above at low magnification, whose wave and whose beads are known exactly."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array, blur

_BEAD_SIGMA_PX, _BEAD_REACH_PX = 2.5, 10


@dataclass(frozen=True)
class Culture:
    """Levels are in grey, and directions in degrees: 0 is rightwards and 90 downwards."""

    seed: int = 0
    width: int = 256
    height: int = 256
    fps: float = 120.0
    duration_s: float = 1.5
    cbf_hz: float | Callable[[float], float | Array] = 10.0
    """Or a function of the time in seconds, which may give a value for each pixel."""
    wavelength_px: float | None = 48.0
    """Without one, each cell has a phase of its own."""
    wave_direction_deg: float = 30.0
    beating: Array | None = None
    """(height, width): where the cilia beat; by default, everywhere."""
    beat: float = 10.0
    """The amplitude of the beat."""
    overtone: float = 0.3
    """That of its second harmonic, as a share of it."""
    tissue: float = 12.0
    """The SD of the still texture."""
    noise: float = 3.0
    beads: int = 0
    bead_speed_px_s: float = 60.0
    bead_direction_deg: float = 0.0


def film_culture(culture: Culture) -> Iterator[Array]:
    """Its frames, each (height, width) of uint8."""
    rng = np.random.default_rng(culture.seed)
    shape = culture.height, culture.width

    def texture(sigma_px: float) -> Array:
        smooth = blur(rng.standard_normal(shape), sigma_px)
        return np.asarray(smooth / smooth.std())

    tissue = 120 + culture.tissue * texture(3)
    amplitude = culture.beat * (1 + 0.3 * texture(4)).clip(0)
    if culture.beating is not None:
        amplitude *= culture.beating
    if culture.wavelength_px:
        y, x = np.indices(shape, np.float32)
        angle = math.radians(culture.wave_direction_deg)
        phase = -2 * np.pi * (x * math.cos(angle) + y * math.sin(angle)) / culture.wavelength_px
    else:
        phase = np.arctan2(texture(5), texture(5))
    beads = rng.random((culture.beads, 2)) @ [culture.width, 1j * culture.height]
    velocity = culture.bead_speed_px_s * np.exp(1j * math.radians(culture.bead_direction_deg))

    for time_s in np.arange(round(culture.duration_s * culture.fps)) / culture.fps:
        light = tissue + amplitude * (np.sin(phase) + culture.overtone * np.sin(2 * phase + 1))
        for bead in beads + velocity * time_s:
            _draw_bead(light, bead.real % culture.width, bead.imag % culture.height)
        light += culture.noise * rng.standard_normal(shape, np.float32)
        yield light.round().clip(0, 255).astype(np.uint8)
        cbf_hz = culture.cbf_hz(time_s) if callable(culture.cbf_hz) else culture.cbf_hz
        phase += 2 * np.pi * cbf_hz / culture.fps


def _draw_bead(light: Array, x: float, y: float) -> None:
    rows, columns = (
        np.arange(max(0, int(at) - _BEAD_REACH_PX), min(side, int(at) + _BEAD_REACH_PX + 1))
        for at, side in zip((y, x), light.shape, strict=True)
    )
    squared = (rows[:, None] - y) ** 2 + (columns - x) ** 2
    light[np.ix_(rows, columns)] -= 70 * np.exp(-squared / (2 * _BEAD_SIGMA_PX**2))
