"""Which bins of a tile beat, and how fast: a test of each spectrum against its own noise."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.field.fourier import MIN_BEATS, fourier_basis, frequency_limits
from cilia_imaging.field.tiles import BLOCK, Tile
from cilia_motion.field.spectra import RIM, WIDE, Spectra

_LIKELY, _CERTAIN = (2.0, 2.5), (3.5, 6)
"""A likely and a certain peak stand so many times above their floor, and so many SDs of the
recording's own noise. White noise has about 27 independent values in a pooled square, and is
likely at one frequency in 50,000. A codec or an enlargement makes noise rougher."""
_ROUGHEST = 1.15
"""The scatter of noise that has but one independent value in a pooled square."""
_MIN_MASS, _MIN_MEAN_MASS = 30, 0.05
"""A patch of likely bins is active if its certain peaks, in units of certainty, sum to this, and
to this for each of its bins. One noisy block of a codec lights about nine bins."""
_STRONG_PERCENTILE = 95
_GLOW = 1 / 50
"""Cilia scatter light and stir the fluid far around them. A rhythm with less than this share of
the power of strong cilia is taken for that."""
_TUGGED, _TUGGED_BINS = 1 / 20, 0.15
"""So is one with less than this share, if a shift of the picture by so little would give it."""
_SHAKEN, _SHAKEN_BINS = 2, 0.5
"""Tissue shakes if its motion explains this many times the power that it leaves, and what it
leaves is no more than a shift of this size would give."""
_RESAMPLING_BINS, _ALIASING_BINS = 0.005, 0.025
"""What resampling leaves of an edge, as the shift that would give as much: at any frequency, and
in step with the shift."""
_SHAKE_LEFT = 0.2
"""Tissue bends as it shakes, so holding the field still leaves this share of its motion."""
_FLICKER_LEFT = 0.015
"""The share of a flicker that rounding and saturation keep at any one frequency."""
_ROUNDING = 1e-5
"""A picture that never changes has no noise, but arithmetic on it errs by this share."""
_FEW_BEATS, _MAX_SKEW = 10, 0.8
"""A few particles may pass at even intervals by chance. So few beats are certain only in a trace
that is not skewed by more: a sine is not at all, and pulses that fill 30% of the time by 0.9."""
_FUNDAMENTAL_SHARE = 0.2
"""A significant peak at a half or third of the highest is the beat, if it reaches this share."""
_EDGE = 0.25
"""Pooling spreads a patch. A bin belongs to it if it has this share of the pooled power itself."""


@dataclass(frozen=True)
class Beats:
    map_hz: Array
    """(height, width): the frequency, and NaN where nothing beats."""
    strong: float
    """The power of the tile's strong cilia."""
    outshone_by: Array
    """(height, width): the power of strong cilia beside which a bin's rhythm is only their echo."""


def find_beats(spectra: Spectra, tile: Tile) -> Beats:
    slowest_hz, fastest_hz = frequency_limits(len(tile.frames), tile.fps)
    planes_hz = spectra.step_hz * np.arange(1, len(spectra.wide) + 1)
    # The variance of a trace is twice the sum of its planes. Drift is left out.
    shift = np.sqrt(2 * spectra.wide[MIN_BEATS - 1 :].sum(axis=0) / (spectra.slope + 1e-30))
    height = _peak_heights(spectra, tile, shift < _SHAKEN_BINS)
    height[(planes_hz < 0.99 * slowest_hz) | (planes_hz > fastest_hz + spectra.step_hz / 2)] = 0
    highest = height.max(axis=0)
    scatter = _scatter(spectra.wide, highest > _LIKELY[0])
    likely, sure = (max(least, _quantile(scatter, sds)) for least, sds in (_LIKELY, _CERTAIN))
    peaks, rhythmic, certain = height > likely, highest > likely, highest > sure
    if not certain.any():
        return Beats(np.full(shift.shape, np.nan, np.float32), 0, np.zeros_like(shift))

    plane, loudest = _fundamental(spectra.near * peaks)
    own, wide = (_around(power, loudest).sum(axis=0) for power in (spectra.own, spectra.wide))
    strong = float(np.percentile(wide[certain], _STRONG_PERCENTILE))
    outshone_by = (wide / np.where(shift < _TUGGED_BINS, _TUGGED, _GLOW)).astype(np.float32)
    rhythmic &= outshone_by >= strong
    lit = (rhythmic & (own > _EDGE * wide)).astype(np.uint8)
    # Within a patch, a bin may happen to lie where the picture does not change.
    filled = cv2.morphologyEx(lit, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    certain &= lit > 0
    slow = certain & (plane < _FEW_BEATS)
    certain[slow] = ~_are_one_sided(tile.frames[:, slow])
    active = _patches(rhythmic & filled, highest / sure * certain)

    before, at, after = np.log(_around(spectra.near, plane) + 1e-30)
    offset = (before - after) / (2 * np.minimum(before - 2 * at + after, -1e-6))
    map_hz = (planes_hz[plane] + spectra.step_hz * offset.clip(-1, 1)).clip(max=fastest_hz)
    map_hz = np.where(active, map_hz, np.nan).astype(np.float32)
    return Beats(_to_the_rim(map_hz), strong if active.any() else 0, _to_the_rim(outshone_by))


def _to_the_rim(values: Array) -> Array:
    """The outermost bins were left out of the spectra, and take after their inner neighbours."""
    return np.pad(values[RIM:-RIM, RIM:-RIM], RIM, "edge")


def _at(planes: Array, index: Array) -> Array:
    """Each bin's value in the plane of its own index."""
    return np.asarray(np.take_along_axis(planes, index.clip(0, len(planes) - 1)[None], 0)[0])


def _around(planes: Array, index: Array) -> Array:
    """(3, height, width): the same, with the planes before and after."""
    return np.stack([_at(planes, index + step) for step in (-1, 0, 1)])


def _peak_heights(spectra: Spectra, tile: Tile, may_shake: Array) -> Array:
    """Power over its floor at each summit of a spectrum; 0 elsewhere, and where tissue shakes."""
    wide = spectra.wide
    light = cv2.blur(np.abs(tile.frames[len(tile.frames) // 2]), (WIDE, WIDE))
    least = np.square((_ROUNDING + _FLICKER_LEFT * tile.flicker) * light) + 1e-30
    unrest = _unrest(tile.path, len(wide))
    heights = np.zeros_like(wide)
    rows, columns = may_shake.shape
    for plane in range(1, len(wide)):
        tissue = cv2.resize(spectra.tissue[plane], None, fx=BLOCK, fy=BLOCK)[:rows, :columns]
        shaken = may_shake & (tissue > _SHAKEN * wide[plane])
        summit = wide[plane] >= wide[plane - 1 : plane + 2].max(axis=0)
        floor = np.maximum(spectra.floor[plane], least + unrest[plane] * spectra.slope)
        heights[plane] = wide[plane] / floor * (summit & ~shaken)
    return heights


def _unrest(path: Array, planes: int) -> Array:
    """For each plane, the squared shift that holding the field still may have left."""
    if not len(path):
        return np.zeros(planes, np.float32)
    # The error of resampling repeats with each bin, each pair of pixels and each pixel of the
    # shift, so even a steady drift has a rhythm.
    turns = 2 * np.pi * np.hstack([path, 2 * path, 4 * path])
    errors = _SHAKE_LEFT * path, _ALIASING_BINS * np.cos(turns), _ALIASING_BINS * np.sin(turns)
    waves = fourier_basis(len(path), np.arange(1, planes + 1) / len(path))
    return np.asarray(
        _RESAMPLING_BINS**2 + np.square(np.abs(waves @ np.hstack(errors))).sum(axis=1)
    )


def _fundamental(power: Array) -> tuple[Array, Array]:
    """From the power of each bin's significant peaks: the plane of its beat, and of the highest."""
    highest = power.argmax(axis=0)
    best, least = highest, _FUNDAMENTAL_SHARE * _at(power, highest)
    for harmonic in 2, 3:
        exact = (highest + 1) / harmonic - 1
        below, above = np.floor(exact).astype(int), np.ceil(exact).astype(int)
        slower = np.where(_at(power, below) > _at(power, above), below, above)
        best = np.where(_at(power, slower) > least, slower, best)
    return best, highest


def _scatter(wide: Array, where: Array) -> float:
    """The relative SD of pooled noise, from faster planes that are too far apart to be tied."""
    logs = np.log(wide[len(wide) // 2 :, ::3, ::3][:, where[::3, ::3]] + 1e-30)
    if not (steps := np.abs(logs[2:] - logs[:-2])).size:
        return 0
    return min(1.4826 * float(np.median(steps)) / math.sqrt(2), _ROUGHEST)


def _quantile(scatter: float, sds: float) -> float:
    """Of a gamma distribution with a mean of 1, by the cube rule of Wilson and Hilferty."""
    return (1 - scatter**2 / 9 + sds * scatter / 3) ** 3


def _are_one_sided(traces: Array) -> Array:
    """Of (frames, bins). Particles only darken a spot, or only brighten it."""
    taper = np.hanning(len(traces)).astype(np.float32)
    taper /= taper.sum()
    traces = traces - taper @ traces
    squares = traces * traces
    return np.asarray(np.abs(taper @ (squares * traces)) > _MAX_SKEW * (taper @ squares) ** 1.5)


def _patches(likely: Array, mass: Array) -> Array:
    """The patches of `likely` that hold enough `mass`."""
    _, labels = cv2.connectedComponents(likely.astype(np.uint8))
    sizes, masses = np.bincount(labels.ravel()), np.bincount(labels.ravel(), mass.ravel())
    kept = masses >= np.maximum(_MIN_MASS, _MIN_MEAN_MASS * sizes)
    return np.asarray(kept[labels] & likely)
