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
from cilia_training.segmenter.examples import Example, simulated_example, with_lengths
from cilia_training.segmenter.losses import length_loss, mask_loss
from cilia_training.segmenter.mosaic import as_mosaic
from cilia_training.segmenter.networks import PretrainedUNet, Served, ThesisUNet
from cilia_training.segmenter.samples import AugmentedCrops, Sample, ThesisPatches

_SMALL_FRAME_PX = 96


@dataclass(frozen=True)
class ThesisRecipe:
    """Li 2023: Adam and cross-entropy on 128×128 patches, with no augmentation."""

    gabor: int | None = 25
    epochs: int = 250
    width: int = 64
    seed: int = 0
    fine_tune: bool = False
    halfway: bool = False

    serving: ClassVar = SegmenterParameters(scale=1, threshold=0.5)
    batch: ClassVar = 16
    max_gradient: ClassVar = math.inf

    def network(self, start: bytes | None) -> nn.Module:
        network = ThesisUNet(self.gabor, self.width)
        return _resumed(network, start) if start else network

    def samples(self, examples: Sequence[Example]) -> tuple[Dataset[Sample], int]:
        """The samples, and how many steps to take."""
        patches = ThesisPatches(examples, seed=self.seed)
        if not len(patches):
            raise InputError("No 128×128 patch holds over 5% cilia. Add masks with more cilia.")
        return patches, -(-self.epochs * len(patches) // self.batch)

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.Adam(network.parameters(), 1e-3, fused=True)

    def rate(self, progress: float) -> float:
        return 1.0

    def forward(self, network: nn.Module, inputs: Tensor) -> Tensor:
        outputs: Tensor = network(inputs)
        return outputs

    def loss(self, outputs: Tensor, masks: Tensor, lengths: Tensor) -> Tensor:
        return cross_entropy(outputs[:, 0], masks[:, 0])


@dataclass(frozen=True)
class DefaultRecipe:
    """A pretrained encoder on augmented crops. An epoch is one batch for each frame."""

    gabor: int | None = 25
    epochs: int = 55
    seed: int = 0
    fine_tune: bool = False
    halfway: bool = False

    serving: ClassVar = SegmenterParameters(scale=0.9, threshold=0.4, multiscale=True)
    max_gradient: ClassVar = 3.0

    @property
    def batch(self) -> int:
        return 8 if self.fine_tune else 16

    def network(self, start: bytes | None) -> nn.Module:
        network = PretrainedUNet(self.gabor)
        if not start:
            network.encoder.load_pretrained()
            return network
        # Four pairs of crops are too few to estimate the batch statistics from.
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        return _resumed(network, start)

    def samples(self, examples: Sequence[Example]) -> tuple[Dataset[Sample], int]:
        steps = self.epochs * sum(not example.guessed for example in examples)
        count = min(600, 1 + steps // 4)
        simulated = [simulated_example(count * self.seed + number) for number in range(count)]
        framing = partial(self._framing, steps=steps)
        crops = AugmentedCrops(with_lengths(examples), simulated, framing=framing, seed=self.seed)
        return crops, steps

    def _framing(self, index: int, steps: int) -> tuple[float, int]:
        """The usual length of a cilium in a crop, and the crop's side.

        Coarse crops are cheap to learn from, and fine ones resolve single cilia. The smallest teach
        the network to do without context, as it must in a small frame.
        """
        step = index // self.batch
        if self.fine_tune:
            return 29, (_SMALL_FRAME_PX, 144, 144, 208)[step % 4]
        return (14, 128) if step < 0.7 * steps else (21, 160)

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        weights = dict(network.named_parameters())
        encoder = [weights.pop(name) for name in list(weights) if name.startswith("encoder.")]
        groups = [{"params": encoder, "lr": 4e-4}, {"params": list(weights.values()), "lr": 2e-3}]
        return torch.optim.AdamW(groups, weight_decay=0.05, fused=True)

    def rate(self, progress: float) -> float:
        """A short warm-up, then a cosine down to zero."""
        peak = 0.5 if self.fine_tune else 1
        return peak * min(0.01 + progress / 0.05, (1 + math.cos(math.pi * progress)) / 2)

    def forward(self, network: nn.Module, inputs: Tensor) -> Tensor:
        alone = inputs.shape[-1] == _SMALL_FRAME_PX
        outputs: Tensor = network(inputs) if alone else as_mosaic(network, inputs)
        return outputs

    def loss(self, outputs: Tensor, masks: Tensor, lengths: Tensor) -> Tensor:
        return mask_loss(outputs, masks) + length_loss(outputs[:, 2:], masks[:, 0], lengths)


Recipe = ThesisRecipe | DefaultRecipe


def _resumed(network: nn.Module, exported: bytes) -> nn.Module:
    """A network with the weights of its own export. An older export has no ruler to give."""
    served, stored = Served(network), stored_weights(exported)
    state = {k: v for k, v in served.state_dict().items() if v.is_floating_point()}
    state = {k: v for k, v in state.items() if k in stored or ".ruler." not in k}
    if any(name not in stored or stored[name].shape != v.shape for name, v in state.items()):
        raise InputError(
            "The segmenter in the --from bundle is of another model or width. "
            "Match --model and --width to it, or leave out --fine-tune."
        )
    served.load_state_dict({name: stored[name] for name in state}, strict=False)
    return network
