"""What each kind of segmenter is trained on, and how."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.utils.data import Dataset

from cilia_core.errors import InputError
from cilia_segmenter.segmenter import SegmenterParameters
from cilia_training.export import stored_weights
from cilia_training.segmenter.examples import Example, simulated_example
from cilia_training.segmenter.networks import PretrainedUNet, Served, ThesisUNet
from cilia_training.segmenter.samples import AugmentedCrops, Sample, ThesisPatches

BATCH = 16


@dataclass(frozen=True)
class ThesisRecipe:
    """Li 2023: Adam and cross-entropy on 128×128 patches, with no augmentation."""

    gabor: int | None = 25
    epochs: int = 250
    width: int = 64
    seed: int = 0
    fine_tune: bool = False

    serving: ClassVar = SegmenterParameters(scale=1, threshold=0.5)

    def network(self, start: bytes | None) -> nn.Module:
        network = ThesisUNet(self.gabor, self.width)
        return _resumed(network, start) if start else network

    def samples(self, examples: Sequence[Example]) -> tuple[Dataset[Sample], int]:
        """The samples, and how many steps to take."""
        patches = ThesisPatches(examples, seed=self.seed)
        if not len(patches):
            raise InputError("No 128×128 patch holds over 5% cilia. Add masks with more cilia.")
        return patches, -(-self.epochs * len(patches) // BATCH)

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.Adam(network.parameters(), 1e-3, fused=True)

    def rate(self, progress: float) -> float:
        return 1.0

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(logits[:, 0], targets[:, 0])


@dataclass(frozen=True)
class DefaultRecipe:
    """A pretrained encoder on augmented crops. An epoch is one batch for each frame."""

    gabor: int | None = 25
    epochs: int = 55
    seed: int = 0
    fine_tune: bool = False

    serving: ClassVar = SegmenterParameters(scale=0.9, threshold=0.3, multiscale=True)

    def network(self, start: bytes | None) -> nn.Module:
        network = PretrainedUNet(self.gabor)
        if start:
            return _resumed(network, start)
        network.encoder.load_pretrained()
        return network

    def samples(self, examples: Sequence[Example]) -> tuple[Dataset[Sample], int]:
        steps = self.epochs * len(examples)
        simulated = [simulated_example(seed) for seed in range(min(400, 1 + steps // 8))]
        framing = partial(self._framing, steps=steps)
        return AugmentedCrops(examples, simulated, framing=framing, seed=self.seed), steps

    def _framing(self, index: int, steps: int) -> tuple[float, int]:
        """Scale and side. Coarse crops are cheap to learn from; fine ones resolve single cilia."""
        if self.fine_tune:
            return 0.9, 176
        return (0.5, 128) if index // BATCH < 0.7 * steps else (0.75, 160)

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        weights = dict(network.named_parameters())
        encoder = [weights.pop(name) for name in list(weights) if name.startswith("encoder.")]
        groups = [{"params": encoder, "lr": 4e-4}, {"params": list(weights.values()), "lr": 2e-3}]
        return torch.optim.AdamW(groups, weight_decay=0.05, fused=True)

    def rate(self, progress: float) -> float:
        """A short warm-up, then a cosine down to zero."""
        peak = 0.5 if self.fine_tune else 1
        return peak * min(0.01 + progress / 0.05, (1 + math.cos(math.pi * progress)) / 2)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy and Dice on the cilia, and cross-entropy on the cells where known.

        Dice by crop, beside Dice by batch, makes a small tuft or a false one count in full.
        """
        found, cilia, cells = logits[:, 0].sigmoid(), targets[:, 0], targets[:, 1]
        shared, total = (2 * found * cilia).mean(dim=(1, 2)), (found + cilia).mean(dim=(1, 2))
        by_batch = shared.sum() / (total.sum() + 1e-4)
        by_crop = ((shared + 0.02) / (total + 0.02)).mean()
        known = (cells.amax(dim=(1, 2), keepdim=True) > 0).float()
        on_cells = cross_entropy(logits[:, 1], cells, known)
        return cross_entropy(logits[:, 0], cilia) + 1 - (by_batch + by_crop) / 2 + 0.5 * on_cells


Recipe = ThesisRecipe | DefaultRecipe


def _resumed(network: nn.Module, exported: bytes) -> nn.Module:
    """A network with the weights of its own export."""
    served, stored = Served(network), stored_weights(exported)
    state = {k: v for k, v in served.state_dict().items() if v.is_floating_point()}
    if any(name not in stored or stored[name].shape != v.shape for name, v in state.items()):
        raise InputError(
            "The segmenter in the --from bundle is of another model or width. "
            "Match --model and --width to it, or leave out --fine-tune."
        )
    served.load_state_dict({name: stored[name] for name in state}, strict=False)
    return network
