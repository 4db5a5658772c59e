"""The two ways to draw training samples. A sample depends only on the seed and its number.

A sample is (inputs, masks, length). The inputs are the image and its motion map, and the masks are
of cilia and cells; each pair is (2, size, size) from 0 to 1. The length is the logarithm of a
cilium's length in the sample's pixels, and the SD of that logarithm.
"""

from collections.abc import Callable, Sequence

import numpy as np
from torch.utils.data import Dataset

from cilia_core.arrays import Array, stretch
from cilia_imaging.stills import CiliumLength
from cilia_training.segmenter import augment
from cilia_training.segmenter.examples import CELL, CILIA, Example
from cilia_training.segmenter.metrics import patches

Sample = tuple[Array, Array, Array]


def _layers(example: Example) -> Array:
    """Inputs and targets as one (height, width, 4) image, so that one warp moves them all."""
    still, labels = example.still, example.labels
    layers: Array = np.dstack(
        [stretch(still.image), still.motion / 2, labels == CILIA, labels == CELL]
    )
    return np.asarray((255 * layers).round(), np.uint8)


def _planes(layers: Array) -> Array:
    return layers.transpose(2, 0, 1).astype(np.float32, order="C") / 255


class AugmentedCrops(Dataset[Sample]):
    """Crops at any angle and scale, most of them on cilia, some of them simulated.

    Samples 2n and 2n + 1 show the same place, each at its own angle and scale. The second is the
    harsher copy.
    """

    SIMULATED_SHARE = 0.2
    GUESSED_WEIGHT = 0.4
    """How often a frame with a network's labels is drawn, against one with a drawn mask."""

    def __init__(
        self,
        real: Sequence[Example],
        simulated: Sequence[Example],
        *,
        framing: Callable[[int], tuple[float, int]],
        seed: int,
    ) -> None:
        """`framing` gives, by a crop's number, the usual length of its cilia and its side."""
        examples = [*real, *simulated]
        weights = np.array([self.GUESSED_WEIGHT if e.guessed else 1 for e in real])
        each = weights.sum() * self.SIMULATED_SHARE / (1 - self.SIMULATED_SHARE)
        weights = np.append(weights, [each / len(simulated) for _ in simulated])
        self._chances = weights / weights.sum()
        self._layers = [_layers(example) for example in examples]
        self._cilia = [np.argwhere(e.labels[::4, ::4] == CILIA)[:, ::-1] * 4 for e in examples]
        usual_px = float(np.median([e.length.px for e in real if e.length] or [30]))
        self._lengths = [e.length or CiliumLength(usual_px, 0) for e in examples]
        self._framing, self._seed = framing, seed

    def __getitem__(self, index: int) -> Sample:
        usual_px, size = self._framing(index)
        pair, harsh = divmod(index, 2)
        rng = np.random.default_rng([self._seed, pair, size])
        which = rng.choice(len(self._chances), p=self._chances)
        layers, cilia, length = self._layers[which], self._cilia[which], self._lengths[which]
        field, half = np.array(layers.shape[1::-1]), size * length.px / usual_px / 2
        if len(cilia) and rng.random() < 0.7:
            centre = rng.choice(cilia) + rng.uniform(-0.55, 0.55, 2) * half
        else:
            centre = rng.random(2) * field
        margin = np.minimum(0.6 * half, field / 2)

        rng = rng.spawn(2)[harsh]
        magnifications = (0.33, 2.6) if rng.random() < 0.25 else (0.7, 1.4)
        seen_px = usual_px * np.exp(rng.uniform(*np.log(magnifications)))
        centre = centre.clip(margin, field - margin)
        planes = _planes(augment.crop(layers, centre, seen_px / length.px, size, rng))
        image, masks = planes[0], planes[2:]
        if rng.random() < 0.2:
            image = augment.add_halo(image, masks, rng)
        elif harsh and masks[1].any() and rng.random() < 0.2:
            image = augment.add_glow(image, masks, seen_px, rng)
        motion = augment.vary_motion(planes[1], image, rng)
        image = augment.vary_optics(image, seen_px, rng, harsh=bool(harsh))
        # Carpets are rare, and nothing else teaches that a clock in the midst of cilia is none.
        while rng.random() < (0.6 if masks[0].mean() > 0.5 else 0.17):
            augment.burn_in(image, motion, masks, rng)
        if rng.random() < 0.08:
            augment.add_margin(image, motion, masks, rng)
        seen = np.array([np.log(seen_px), length.log_sd], np.float32)
        return np.stack([image, motion], dtype=np.float32), masks, seen


class ThesisPatches(Dataset[Sample]):
    """The thesis's samples: fixed tiles with over 5% cilia, shuffled anew for each epoch."""

    def __init__(self, examples: Sequence[Example], *, seed: int) -> None:
        self._seed = seed
        self._patches = [
            layers[tile]
            for layers in map(_layers, examples)
            for tile in patches(layers[..., 2] > 0)
        ]

    def __len__(self) -> int:
        return len(self._patches)

    def __getitem__(self, index: int) -> Sample:
        epoch, position = divmod(index, len(self))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self))
        planes = _planes(self._patches[order[position]])
        return planes[:2], planes[2:], np.zeros(2, np.float32)
