"""Farnebäck's optical flow and its differential invariants, for a whole clip at once.

Every step but one 2×2 solve is a separable filter. Each filter is a product with a banded matrix,
which a CPU runs several times faster than a convolution of one channel.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from cilia_core.arrays import Array
from cilia_training.export import checked_files, trace

OUTPUTS = "u", "v", "rotation", "deformation", "divergence"
_PRESMOOTHING = 0.25, 0.5, 0.25
"""OpenCV blurs every level of its pyramid, the first included."""


@dataclass(frozen=True)
class FlowParameters:
    """In OpenCV's terms. These are the paper's lab's, brought to cilia 20 pixels long."""

    window: int = 19
    poly_n: int = 5
    poly_sigma: float = 1.0
    derivative_sigma: float = 1.0


class MotionFrontEnd(nn.Module):
    """From (frames, size, size) to each of OUTPUTS, (frames - 1, size, size), per frame.

    It equals one iteration of OpenCV's Farnebäck on one level, with a Gaussian window. Clips come
    rescaled and stabilised, which keeps displacements within reach of that single pass. Their grey
    levels must span about 0 to 255, or the constant in the determinant swamps the flow.
    """

    def __init__(self, size: int, parameters: FlowParameters) -> None:
        super().__init__()
        x, gaussian = _gaussian(parameters.poly_sigma, parameters.poly_n)
        variance, fourth_moment = gaussian @ x**2, gaussian @ x**4
        # Under a separable weight, these polynomials are orthogonal, so the least-squares fit of
        # Farnebäck (2003), section 2, is one filter for each coefficient.
        self.level, self.slope, self.curve = (
            _Filter(np.convolve(gaussian * polynomial, _PRESMOOTHING), size)
            for polynomial in (1, x / variance, (x**2 - variance) / (fourth_moment - variance**2))
        )

        reach = parameters.window // 2
        self.window = _Filter(_gaussian(0.3 * reach, reach)[1], size)

        sigma = parameters.derivative_sigma
        x, gaussian = _gaussian(sigma, round(4 * sigma))
        self.smooth = _Filter(gaussian, size)
        self.differentiate = _Filter(gaussian * x / (gaussian @ x**2), size)

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        u, v = self.flow(frames)
        return u, v, *self.invariants(u, v)

    def flow(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Solve A d = Δb in a window, where each frame is locally xᵀAx + bᵀx + c."""
        level, slope = self.level.down(frames), self.slope.down(frames)
        b_x, b_y = self.slope.across(level), self.level.across(slope)
        a_xx, a_xy, a_yy = (
            a[:-1] + a[1:]
            for a in (
                self.curve.across(level),
                self.slope.across(slope) * 0.5,
                self.level.across(self.curve.down(frames)),
            )
        )
        delta_x, delta_y = b_x[:-1] - b_x[1:], b_y[:-1] - b_y[1:]
        shear = a_xy * a_xy
        g_xx, g_xy, g_yy, h_x, h_y = (
            self.window.across(self.window.down(product))
            for product in (
                a_xx * a_xx + shear,
                a_xy * (a_xx + a_yy),
                a_yy * a_yy + shear,
                a_xx * delta_x + a_xy * delta_y,
                a_xy * delta_x + a_yy * delta_y,
            )
        )
        # OpenCV's 0.001, times 2⁴ since A and Δb are both left twice their size.
        determinant = g_xx * g_yy - g_xy * g_xy + 0.016
        return (g_yy * h_x - g_xy * h_y) / determinant, (g_xx * h_y - g_xy * h_x) / determinant

    def invariants(self, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Rotation, deformation and divergence: equations 8, 11 and 7 of Quinn et al. (2015)."""
        u_x, v_x = (self.differentiate.across(self.smooth.down(f)) for f in (u, v))
        u_y, v_y = (self.smooth.across(self.differentiate.down(f)) for f in (u, v))
        stretch, shear = u_x - v_y, u_y + v_x
        return v_x - u_y, torch.sqrt(stretch * stretch + shear * shear), u_x + v_y


class _Filter(nn.Module):
    """Correlation with a kernel along one axis, repeating the pixels at the edge."""

    def __init__(self, kernel: Array, size: int) -> None:
        super().__init__()
        rows = np.arange(size)[:, None]
        columns = (rows + np.arange(len(kernel)) - len(kernel) // 2).clip(0, size - 1)
        matrix = np.zeros((size, size))
        np.add.at(matrix, (rows, columns), kernel)
        self.matrix = nn.Buffer(torch.tensor(matrix, dtype=torch.float32))

    def down(self, images: Tensor) -> Tensor:
        return self.matrix @ images

    def across(self, images: Tensor) -> Tensor:
        return images @ self.matrix.T


def _gaussian(sigma: float, reach: int) -> tuple[Array, Array]:
    x = np.arange(-reach, reach + 1.0)
    weights = np.exp(-(x**2) / (2 * sigma**2))
    return x, weights / weights.sum()


def export_front_end(size: int, parameters: FlowParameters) -> dict[str, bytes]:
    module = MotionFrontEnd(size, parameters)
    frames = np.random.default_rng(0).integers(256, size=(5, size, size)).astype(np.float32)
    model = trace(module, {"frames": frames}, OUTPUTS, {"frames": {0: "frames"}})
    expected = [output.numpy() for output in module(torch.from_numpy(frames[:2]))]
    return checked_files(
        "flow", model, {"frames": frames[:2]}, dict(zip(OUTPUTS, expected, strict=True))
    )
