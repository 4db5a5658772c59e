"""The three SVMs of a bundle."""

import io
from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_core.model.bundle import Bundle
from cilia_core.model.runtime import load_graph
from cilia_core.vocabulary import Device
from cilia_motion.autoregression import ar_coefficients
from cilia_motion.features import Features

HISTOGRAMS = "histograms"
AR_MODELS = {"ar_rotation": "rotation", "ar_deformation": "deformation"}
"""Each autoregressive classifier, and the field that it models."""


@dataclass(frozen=True)
class Scores:
    decisions: dict[str, float]
    """By classifier: above 0 is abnormal."""
    likeness: float
    """The χ² kernel with the nearest training region: 1 for a twin."""


class Classifiers:
    """They run on the CPU: each takes less time there than a transfer to a GPU would."""

    def __init__(self, bundle: Bundle) -> None:
        self._graphs = {
            name: load_graph(bundle, name, Device.CPU, threads=1)
            for name in (HISTOGRAMS, *AR_MODELS)
        }
        self._orders: dict[str, int] = bundle.classifier.parameters["ar_orders"]
        with np.load(io.BytesIO(bundle.read("ar_bases.npz"))) as bases:
            self._bases: dict[str, Array] = dict(bases)

    def __call__(self, features: Features) -> Scores:
        outputs = self._graphs[HISTOGRAMS](features=features.vector[None])
        decisions = {HISTOGRAMS: outputs["score"].item()}
        for name, field in AR_MODELS.items():
            model = ar_coefficients(features.patches[field], self._bases[name], self._orders[name])
            # So skl2onnx names the output, though it holds the decision value and its negative.
            decisions[name] = float(self._graphs[name](features=model[None])["probabilities"][0, 0])
        return Scores(decisions, outputs["likeness"].item())
