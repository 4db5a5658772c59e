"""The regions that a bundle's χ² SVM was fitted on. Later training starts from them."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from cilia_core.arrays import Array
from cilia_core.model.bundle import Bundle

REGIONS_FILE = "regions.npz"
_LEVELS = 255
"""The root of each share is kept in one byte, since χ² weighs errors in the root about evenly."""


@dataclass(frozen=True)
class StoredRegions:
    vectors: Array
    """Each region's histograms, end to end."""
    abnormal: Array
    patients: Array
    """A number for each region, which says only which regions belong together."""

    @classmethod
    def read(cls, bundle: Bundle) -> Self | None:
        """None for a bundle of a release that kept no regions."""
        if REGIONS_FILE not in bundle.classifier.files:
            return None
        with np.load(io.BytesIO(bundle.read(REGIONS_FILE))) as stored:
            vectors = (stored["roots"].T.astype(np.float32) / _LEVELS) ** 2
            return cls(vectors, stored["abnormal"], stored["patients"])

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez_compressed(
            content,
            # Bin by bin, which compresses better than region by region.
            roots=np.rint(np.sqrt(self.vectors.T) * _LEVELS).astype(np.uint8, order="C"),
            abnormal=self.abnormal,
            patients=np.unique(self.patients, return_inverse=True)[1].astype(np.int32),
        )
        return content.getvalue()
