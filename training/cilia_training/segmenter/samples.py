"""The two ways to draw training samples. A sample depends only on the seed and its number.

A sample is (inputs, targets): the image and motion map, and the cilia and cell masks, each pair
(2, size, size) from 0 to 1.
"""

from collections.abc import Callable, Sequence

import numpy as np
from torch.utils.data import Dataset

from cilia_core.arrays import Array, stretch
from cilia_training.segmenter import augment
from cilia_training.segmenter.examples import CELL, CILIA, Example
from cilia_training.segmenter.metrics import patches

Sample = tuple[Array, Array]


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
    """Crops at any angle and scale, most of them on cilia, some of them simulated."""

    SIMULATED_SHARE = 0.15

    def __init__(
        self,
        real: Sequence[Example],
        simulated: Sequence[Example],
        *,
        framing: Callable[[int], tuple[float, int]],
        seed: int,
    ) -> None:
        """`framing` gives the scale and the side of a crop by its number."""
        examples = [*real, *simulated]
        self._real = len(real)
        self._layers = [_layers(example) for example in examples]
        self._cilia = [np.argwhere(e.labels[::4, ::4] == CILIA)[:, ::-1] * 4 for e in examples]
        self._framing, self._seed = framing, seed

    def __getitem__(self, index: int) -> Sample:
        scale, size = self._framing(index)
        rng = np.random.default_rng([self._seed, index, size])
        simulated = len(self._layers) > self._real and rng.random() < self.SIMULATED_SHARE
        which = rng.integers(*((self._real, len(self._layers)) if simulated else (0, self._real)))
        layers, cilia = self._layers[which], self._cilia[which]

        magnifications = (0.45, 3) if rng.random() < 0.25 else (0.7, 1.45)
        zoom = scale * np.exp(rng.uniform(*np.log(magnifications)))
        field, half = np.array(layers.shape[1::-1]), size / zoom / 2
        if len(cilia) and rng.random() < 0.6:
            centre = rng.choice(cilia) + rng.uniform(-0.7, 0.7, 2) * half
        else:
            centre = rng.random(2) * field
        margin = np.minimum(0.7 * half, field / 2)
        square = augment.crop(layers, centre.clip(margin, field - margin), zoom, size, rng)

        planes = _planes(square)
        if rng.random() < 0.3:
            planes[0] = augment.add_halo(planes[0], planes[2:], rng)
        motion = augment.vary_motion(planes[1], planes[0], rng)
        image, targets = augment.vary_optics(planes[0], rng), planes[2:]
        while rng.random() < 0.15:
            augment.burn_in(image, motion, targets, rng)
        return np.stack([image, motion], dtype=np.float32), targets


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
        return planes[:2], planes[2:]
