"""The metachronal wave, and how far cilia keep in step, from the coherence of pairs of bins.

The sums are (5, offsets, offsets), as `FieldTileResult.coherence` describes them. Lengths are in
bins.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.field.tiles import MAX_OFFSET

_SIZE = 256
"""The side of the spatial spectrum."""
_MIN_WAVELENGTH = 2.4
_MIN_CRESTS = 1.5
"""The active area must be this many wavelengths long."""
_LOBE = 0.3
"""A wave owns the wave vectors that differ from its own by up to this share of its length."""
_MIN_SHARE = 0.1
"""Of the beat's power, the share that the wave must own."""
_MIN_CONTRAST = 3
"""How many times more that is than for a wave that runs the other way, or at a right angle."""
_MIN_PAIRS = 0.1
"""Offsets with fewer pairs than this share of the active bins are too thinly sampled."""
_BLUR_BINS = 1.5
"""Binning alone keeps neighbours in step over nearly this distance."""
_OFFSETS = np.arange(-MAX_OFFSET, MAX_OFFSET + 1)


@dataclass(frozen=True)
class Wave:
    length: float
    direction_deg: float
    """Where the crests travel: 0 is rightwards, and 90 downwards."""


def find_wave(sums: Array) -> Wave | None:
    """The one wave that crosses most of the active area, if there is one."""
    # Where cilia shift a texture, and do not darken a spot, a bin's sign is that of the texture's
    # slope. Squaring removes the sign, and halves the wavelength.
    for power, (real, imaginary) in enumerate((sums[0:2], sums[2:4]), 1):
        if (vector := _wave_vector(real + 1j * imaginary)) is None:
            continue
        length, way = power / abs(vector), vector / abs(vector)
        # Of a stretch that is n wavelengths long, a share of 1 − 1/n has a partner one further on.
        reach = min(length, MAX_OFFSET) * way
        pairs = sums[4, MAX_OFFSET + round(reach.imag), MAX_OFFSET + round(reach.real)]
        if pairs >= (1 - 1 / _MIN_CRESTS) * sums[4, MAX_OFFSET, MAX_OFFSET]:
            return Wave(length, math.degrees(np.angle(way)) % 360)
    return None


def coherence_length(sums: Array) -> float | None:
    """None if the coherence has fallen within one bin, or never does within the offsets."""
    pairs = sums[4]
    sampled = pairs > _MIN_PAIRS * pairs[MAX_OFFSET, MAX_OFFSET]
    distance = np.hypot(*np.meshgrid(_OFFSETS, _OFFSETS))[sampled].round().astype(int)
    together = np.bincount(distance, np.hypot(sums[0], sums[1])[sampled])
    coherence = (together / np.bincount(distance, pairs[sampled]).clip(1))[: MAX_OFFSET + 1]
    level = coherence[0] / math.e
    if not len(below := np.flatnonzero(coherence < level)):
        return None
    before, after = coherence[below[0] - 1 : below[0] + 1]
    length = float(below[0] - (level - after) / (before - after))
    return length if length > _BLUR_BINS else None


def _wave_vector(coherence: Array) -> complex | None:
    """In cycles a bin, as x + iy."""
    taper = np.cos(np.pi / 2 * _OFFSETS / (MAX_OFFSET + 1)) ** 2
    padded = np.zeros((_SIZE, _SIZE), np.complex64)
    padded[np.ix_(_OFFSETS, _OFFSETS)] = coherence * np.outer(taper, taper)
    # A crest that travels along k makes the phase fall along k, hence the inverse transform.
    planes = cv2.idft(padded.view(np.float32).reshape(_SIZE, _SIZE, 2))
    spectrum = np.fft.fftshift(planes[..., 0]).clip(1e-9)
    axis = np.fft.fftshift(np.fft.fftfreq(_SIZE)).astype(np.float32)
    vectors = axis + 1j * axis[:, None]
    lengths = np.abs(vectors)
    possible = (lengths >= 1 / (1.5 * MAX_OFFSET)) & (lengths <= 1 / _MIN_WAVELENGTH)
    row, column = np.unravel_index(np.argmax(spectrum * possible), spectrum.shape)
    around = np.log(spectrum[row - 1 : row + 2, column - 1 : column + 2])
    if around.max() > around[1, 1]:
        return None
    across, down = (
        (before - after) / (2 * min(before - 2 * at + after, -1e-9))
        for before, at, after in (around[1], around[:, 1])
    )
    vector = complex(vectors[row, column] + (across + 1j * down) / _SIZE)

    radius = max(_LOBE * abs(vector), 0.5 / MAX_OFFSET)
    own, *others = (spectrum[np.abs(vectors - vector * 1j**n) < radius].sum() for n in range(4))
    distinct = own > _MIN_CONTRAST * max(others) and own > _MIN_SHARE * spectrum.sum()
    return vector if distinct else None
