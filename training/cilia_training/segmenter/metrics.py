"""The thesis's five metrics, by patch and by frame, with intervals over patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_core.intervals import Estimate
from cilia_training.intervals import patient_bootstrap
from cilia_training.segmenter.examples import CILIA, Example

METRICS = "iou", "accuracy", "f1", "precision", "recall"
PATCH_PX = 128
MIN_CILIA_SHARE = 0.05


@dataclass(frozen=True)
class Scores:
    """Each metric of each patch or frame, (units, len(METRICS)), and whose the units are."""

    values: Array
    patients: Array

    def summary(self) -> dict[str, Estimate]:
        if not len(self.values):
            return {}
        columns = zip(METRICS, self.values.T, strict=True)
        return {name: patient_bootstrap(values, self.patients) for name, values in columns}

    def __sub__(self, other: "Scores") -> "Scores":
        """Paired differences, for two models scored on the same examples."""
        return Scores(self.values - other.values, self.patients)


def patches(truth: Array) -> list[tuple[slice, slice]]:
    """The whole tiles of a grid from the top left corner that hold over 5% cilia."""
    rows, columns = (range(0, side - PATCH_PX + 1, PATCH_PX) for side in truth.shape)
    tiles = (np.s_[y : y + PATCH_PX, x : x + PATCH_PX] for y in rows for x in columns)
    return [tile for tile in tiles if truth[tile].mean() > MIN_CILIA_SHARE]


def five_metrics(predicted: Array, truth: Array) -> list[float]:
    """In the order of METRICS. Finding nothing where there is nothing scores 1."""
    hits, found, present = (int(mask.sum()) for mask in (predicted & truth, predicted, truth))
    if not found + present:
        return [1.0] * len(METRICS)
    return [
        hits / (found + present - hits),
        float((predicted == truth).mean()),
        2 * hits / (found + present),
        hits / max(found, 1),
        hits / max(present, 1),
    ]


def score(examples: Sequence[Example], masks: Sequence[Array]) -> dict[str, Scores]:
    """By "patch" and by "frame"."""
    units: dict[str, list[tuple[list[float], str]]] = {"patch": [], "frame": []}
    for example, mask in zip(examples, masks, strict=True):
        truth = example.labels == CILIA
        units["frame"].append((five_metrics(mask, truth), example.patient))
        units["patch"] += [
            (five_metrics(mask[p], truth[p]), example.patient) for p in patches(truth)
        ]
    return {
        unit: Scores(np.array([v for v, _ in rows]), np.array([p for _, p in rows]))
        for unit, rows in units.items()
    }
