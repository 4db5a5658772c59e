"""What the default segmenter is trained to make small."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

_ENOUGH_CILIA = 0.04
"""A crop with this share of cilia counts in full towards the length."""


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy and Dice on the cilia, and cross-entropy on the cells where known.

    Dice by crop, beside Dice by batch, makes a small tuft or a false one count in full.
    """
    found, cilia, cells = logits[:, 0].sigmoid(), masks[:, 0], masks[:, 1]
    shared, total = (2 * found * cilia).mean(dim=(1, 2)), (found + cilia).mean(dim=(1, 2))
    by_batch = shared.sum() / (total.sum() + 1e-4)
    by_crop = ((shared + 0.02) / (total + 0.02)).mean()
    known = (cells.amax(dim=(1, 2), keepdim=True) > 0).float()
    on_cells = cross_entropy(logits[:, 1], cells, known)
    return cross_entropy(logits[:, 0], cilia) + 1 - (by_batch + by_crop) / 2 + 0.5 * on_cells


def length_loss(measured: Tensor, cilia: Tensor, lengths: Tensor) -> Tensor:
    """The error of the length over the cilia, and the disagreement within each pair of crops.

    `measured` is (batch, 2, height, width): the log length, and the log of its expected error. A
    real label is rough, but two copies of one place must agree exactly, whatever their quality.
    """
    log_px, log_sd = lengths.T[:, :, None, None]
    error, log_expected = measured[:, 0] - log_px, measured[:, 1]
    counts = (cilia.mean(dim=(1, 2)) / _ENOUGH_CILIA).clamp(max=1)

    def pooled(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(dim=(1, 2)) / (weights.sum(dim=(1, 2)) + 1e-3)

    # The Laplace likelihood trains the expected error alone, so that hard crops keep their weight.
    surprise = torch.hypot(error.detach(), log_sd) / log_expected.exp() + log_expected
    by_pixel = pooled(0.7 * _softened(error) + 0.1 * surprise, cilia)
    by_crop = pooled(error, cilia * (-2 * log_expected.detach()).exp())
    disagreement = _softened(by_crop[::2] - by_crop[1::2]) * counts[::2] * counts[1::2]
    return (by_pixel * counts).mean() + disagreement.mean()


def _softened(error: Tensor) -> Tensor:
    """The absolute value, rounded off within 3% of zero."""
    return (error**2 + 0.03**2).sqrt()
