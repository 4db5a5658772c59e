"""The thesis's bank of 54 Gabor filters (Li 2023, section 3.2)."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from cilia_core.arrays import Array

KERNEL_SIZE = 9


@dataclass(frozen=True)
class Gabor:
    theta: float
    sigma: float
    wavelength: float
    gamma: float

    def kernel(self) -> Array:
        size = KERNEL_SIZE, KERNEL_SIZE
        return cv2.getGaborKernel(
            size, self.sigma, self.theta, self.wavelength, self.gamma, 0, cv2.CV_32F
        )


_QUARTERS = np.pi / 4, np.pi / 2, 3 * np.pi / 4

BANK = {
    number: Gabor(*parameters)
    for number, parameters in enumerate(product(_QUARTERS, (1, 3), _QUARTERS, (0.05, 0.25, 0.5)), 1)
}
"""By the thesis's numbers."""
