"""How one cilium moves through a cycle, for each beat pattern."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from cilia_core.arrays import Array

PHASES = 256


class Pattern(StrEnum):
    NORMAL = "normal"
    STIFF = "stiff"
    WAVY = "wavy"
    INCOMPLETE = "incomplete"
    IMMOTILE = "immotile"
    CIRCULAR = "circular"
    HYPERKINETIC = "hyperkinetic"
    SLOW = "slow"

    @property
    def usual_hz(self) -> float:
        """The last two are stiff beats that differ by their frequency."""
        return {Pattern.HYPERKINETIC: 24.0, Pattern.SLOW: 3.0}.get(self, 10.0)


@dataclass(frozen=True)
class Beat:
    angle_deg: float
    """The whole sweep of a segment of the shaft."""
    power_share: float = 0.5
    """The part of the cycle that the power stroke takes."""
    recovery_bend: float = 0.0
    """How far the tip trails the base in recovery, as a part of that stroke."""
    shaft_waves: float = 0.0
    """Bending waves along the shaft at one time, as on a flagellum."""
    disorder_cycles: float = 0.04
    """SD of phase between neighbouring bundles."""
    disorder_rate: float = 0.01
    """SD of frequency between neighbouring bundles, relative to their cell's."""
    circular: bool = False
    """Whether the tip circles, and so sweeps as far out of its plane as within it."""
    pause_share: float = 0.0
    """The part of the cycle spent at rest, before the power stroke."""


def draw_beat(pattern: Pattern, rng: np.random.Generator) -> Beat:
    """A beat of the given pattern. The ranges are assumptions, kept wide on purpose."""
    between = rng.uniform
    match pattern:
        case Pattern.NORMAL:
            return Beat(
                between(50, 90),
                power_share=between(0.27, 0.42),
                recovery_bend=between(0.25, 0.55),
                disorder_cycles=between(0.02, 0.1),
            )
        case Pattern.STIFF | Pattern.HYPERKINETIC:
            return Beat(between(3, 10), between(0.35, 0.5), disorder_cycles=between(0.02, 0.3))
        case Pattern.SLOW:
            return replace(draw_beat(Pattern.STIFF, rng), pause_share=between(0.1, 0.5))
        case Pattern.INCOMPLETE:
            return Beat(
                between(9, 15),
                power_share=between(0.35, 0.5),
                recovery_bend=between(0.1, 0.4),
                disorder_cycles=between(0.05, 0.3),
            )
        case Pattern.WAVY:
            return Beat(
                between(30, 55),
                shaft_waves=between(0.9, 1.4),
                disorder_cycles=between(0.2, 0.5),
                disorder_rate=between(0.03, 0.08),
            )
        case Pattern.IMMOTILE:
            return Beat(0)
        case Pattern.CIRCULAR:
            return Beat(between(30, 60), circular=True)


def shapes(beat: Beat, points: int) -> Array:
    """A cilium of unit length through one cycle, (PHASES, points).

    Each point is complex: its height above the cell, and its sideways reach.
    """
    along = (np.arange(points) + 0.5) / points
    phase = (np.arange(PHASES)[:, None] / PHASES - beat.shaft_waves * along) % 1
    phase = np.minimum(phase / (1 - beat.pause_share), 1)
    recovery = (phase - beat.power_share) / (1 - beat.power_share)
    recovered = (recovery - beat.recovery_bend * along) / (1 - beat.recovery_bend)
    swing = np.where(
        phase < beat.power_share,
        -np.cos(np.pi * phase / beat.power_share),
        np.cos(np.pi * np.clip(recovered, 0, 1)),
    )
    tangent = np.exp(0.5j * np.radians(beat.angle_deg) * swing)
    return np.asarray(np.cumsum(tangent, axis=1) / points, np.complex64)
