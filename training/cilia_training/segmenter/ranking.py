"""Ranks the Gabor bank by random-forest importance (Li 2023, section 3.3)."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier

from cilia_core.arrays import stretch
from cilia_training.segmenter.examples import CILIA, Example
from cilia_training.segmenter.gabor import BANK

_PIXELS = 20_000


def rank_filters(examples: Sequence[Example], seed: int) -> dict[str, float]:
    """The mean decrease in impurity of the image and of each filter, highest first."""
    rng = np.random.default_rng(seed)
    features, labels = [], []
    for example in examples:
        image, cilia = stretch(example.still.image), (example.labels == CILIA).ravel()
        count = min(1000, -(-_PIXELS // (2 * len(examples))))
        classes = [pixels for c in (cilia, ~cilia) if len(pixels := np.flatnonzero(c))]
        chosen = np.concatenate([rng.choice(pixels, count) for pixels in classes])
        responses = (cv2.filter2D(image, -1, gabor.kernel()) for gabor in BANK.values())
        features.append(np.column_stack([r.ravel()[chosen] for r in (image, *responses)]))
        labels.append(cilia[chosen])
    forest = RandomForestClassifier(50, n_jobs=-1, random_state=seed)
    forest.fit(np.concatenate(features), np.concatenate(labels))
    names = ["image", *(f"Gabor {number}" for number in BANK)]
    ranked = sorted(zip(names, forest.feature_importances_, strict=True), key=lambda p: -p[1])
    return {name: float(importance) for name, importance in ranked}


def plot_ranking(importances: dict[str, float], path: Path) -> None:
    figure = Figure((11, 4), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:orange" if name == "image" else "tab:blue" for name in importances]
    axes.bar(list(importances), list(importances.values()), color=colours)
    axes.tick_params("x", rotation=90, labelsize=8)
    axes.set(ylabel="Mean decrease in impurity", xmargin=0.01)
    figure.savefig(path)
