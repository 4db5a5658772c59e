"""How the beats of a tile's bins keep in step, at each offset between them."""

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_imaging.field.fourier import fourier_basis
from cilia_imaging.field.tiles import MAX_OFFSET

_PLANES = 5
"""Frequencies at which the beats are compared, placed by the quantiles of the tile's own."""


def coherence_sums(frames: Array, map_hz: Array, fps: float) -> Array:
    """(5, offsets, offsets), as `FieldTileResult.coherence` describes it."""
    count, height, width = frames.shape
    active = ~np.isnan(map_hz)
    step_hz = fps / count
    middle_hz = np.median(map_hz[active])
    quantiles = np.quantile(map_hz[active], (np.arange(_PLANES) + 0.5) / _PLANES)
    planes_hz = middle_hz + step_hz * np.unique(((quantiles - middle_hz) / step_hz).round())
    waves = fourier_basis(count, planes_hz / fps)
    real, imaginary = (np.tensordot(part.copy(), frames, 1) for part in (waves.real, waves.imag))
    # A bin counts in the planes that its own peak reaches, and every bin counts the same.
    phases = (real + 1j * imaginary) * (np.abs(map_hz - planes_hz[:, None, None]) < 1.5 * step_hz)
    size = np.sqrt(np.square(np.abs(phases)).sum(axis=0))
    phases /= np.maximum(size, 1e-20)

    shape = [cv2.getOptimalDFTSize(side + MAX_OFFSET) for side in (height, width)]
    offsets = np.arange(-MAX_OFFSET, MAX_OFFSET + 1)
    wanted = np.ix_(offsets % shape[0], offsets % shape[1])
    possible = np.outer(np.abs(offsets) < height, np.abs(offsets) < width)

    def correlation(planes: Array) -> list[Array]:
        padded, power = np.zeros((2, *shape, 2), np.float32)
        for plane in planes:
            padded[:height, :width, 0], padded[:height, :width, 1] = plane.real, plane.imag
            spectrum = cv2.dft(padded, nonzeroRows=height)
            power += cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True)
        sums = cv2.idft(power, flags=cv2.DFT_SCALE)[wanted]
        return [sums[..., 0] * possible, sums[..., 1] * possible]

    squared = np.square(phases).sum(axis=0, keepdims=True)
    pairs = correlation((size > 0)[None].astype(np.float32))[0]
    return np.stack([*correlation(phases), *correlation(squared), pairs])
