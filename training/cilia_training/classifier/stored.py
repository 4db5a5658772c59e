"""The regions that a bundle's χ² SVM was fitted on. Later training starts from them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cilia_core.arrays import Array
from cilia_core.model.bundle import Bundle

REGIONS_FILE = "regions.npz"
START_PATIENTS = 10
"""The regions of a fit from scratch together have the say of this many of a lab's patients."""
_LEVELS = 255
"""The root of each share is kept in one byte, since χ² weighs errors in the root about evenly."""


@dataclass(frozen=True)
class StoredRegions:
    vectors: Array
    """Each region's histograms, end to end."""
    abnormal: Array
    patients: Array
    """A number for each region, which says only which regions belong together."""
    say: Array
    """How much each region counts, in patients."""

    @classmethod
    def from_scratch(cls, vectors: Array, abnormal: Array, patients: Array) -> Self:
        numbers = np.unique(patients, return_inverse=True)[1]
        return cls(vectors, abnormal, numbers, np.full(len(vectors), START_PATIENTS / len(vectors)))

    @classmethod
    def read(cls, bundle: Bundle) -> Self | None:
        """None for a bundle of a release that kept no regions."""
        if REGIONS_FILE not in bundle.classifier.files:
            return None
        with np.load(io.BytesIO(bundle.read(REGIONS_FILE))) as stored:
            vectors = (stored["roots"].T.astype(np.float32) / _LEVELS) ** 2
            regions = cls.from_scratch(vectors, stored["abnormal"], stored["patients"])
            return replace(regions, say=stored.get("say", regions.say))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        firsts = np.cumsum([0, *(part.patients.max() + 1 for part in parts[:-1])])
        return cls(
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.abnormal for part in parts]),
            np.concatenate([p.patients + first for p, first in zip(parts, firsts, strict=True)]),
            np.concatenate([part.say for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def thinned(self, most: int) -> Self:
        """Evenly spaced ones, with the say of them all."""
        kept = self[np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int)]
        return replace(kept, say=kept.say * self.say.sum() / kept.say.sum())

    def owners_of(self, vectors: Array) -> set[int]:
        """The patients who have any of these very regions, up to the rounding in the file."""
        roots = np.sqrt(self.vectors)
        same = [np.abs(roots - own).max(axis=1) < 1 / _LEVELS for own in np.sqrt(vectors)]
        return set(self.patients[np.any(same, axis=0)].tolist())

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez_compressed(
            content,
            # Bin by bin, which compresses better than region by region.
            roots=np.rint(np.sqrt(self.vectors.T) * _LEVELS).astype(np.uint8, order="C"),
            abnormal=self.abnormal,
            patients=self.patients.astype(np.int32),
            say=self.say,
        )
        return content.getvalue()
