"""The three SVMs of a bundle."""

import io
from dataclasses import dataclass

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import ModelError
from cilia_core.model.bundle import Bundle
from cilia_core.model.runtime import load_graph, read_probe
from cilia_core.vocabulary import Device, Preset
from cilia_motion.autoregression import ar_coefficients
from cilia_motion.features import FEATURES_VERSION, HISTOGRAM_BINS, Features

HISTOGRAMS = "histograms"
AR_MODELS = {"ar_rotation": "rotation", "ar_deformation": "deformation"}
"""Each autoregressive classifier, and the field that it models."""


@dataclass(frozen=True)
class Scores:
    decisions: dict[str, float]
    """By classifier: above 0 is abnormal."""
    familiar: bool
    """Whether the region is like any in training, by the χ² kernel with the nearest."""


class Classifiers:
    """They run on the CPU: each takes less time there than a transfer to a GPU would."""

    def __init__(self, bundle: Bundle) -> None:
        self.preset = _checked_preset(bundle)
        self._min_likeness: float = bundle.classifier.parameters["min_likeness"]
        self._graphs = {
            name: load_graph(bundle, name, Device.CPU, threads=1)
            for name in (HISTOGRAMS, *AR_MODELS)
        }
        self._orders: dict[str, int] = bundle.classifier.parameters["ar_orders"]
        with np.load(io.BytesIO(bundle.read("ar_bases.npz"))) as bases:
            self._bases: dict[str, Array] = dict(bases)

    def __call__(self, features: Features) -> Scores:
        scores = self.by_histograms(features)
        decisions = dict(scores.decisions)
        for name, field in AR_MODELS.items():
            model = ar_coefficients(features.patches[field], self._bases[name], self._orders[name])
            # So skl2onnx names the output, though it holds the decision value and its negative.
            decisions[name] = float(self._graphs[name](features=model[None])["probabilities"][0, 0])
        return Scores(decisions, scores.familiar)

    def by_histograms(self, features: Features) -> Scores:
        """The χ² SVM's score alone, which is all that a label rests on."""
        outputs = self._graphs[HISTOGRAMS](features=features.vector[None])
        familiar = outputs["likeness"].item() >= self._min_likeness
        return Scores({HISTOGRAMS: outputs["score"].item()}, familiar)


def _checked_preset(bundle: Bundle) -> Preset:
    """Refuses a bundle whose classifier was fitted on other features than this code computes."""
    parameters = bundle.classifier.parameters

    def refusal(cause: str) -> ModelError:
        return ModelError(
            f"{bundle.folder}: its classifier does not fit this version's features, since "
            f"{cause}. Train it again with cilia-train classifier, or upgrade cilia-analyzer."
        )

    if (version := parameters.get("features")) != FEATURES_VERSION:
        raise refusal(f"it names version {version} of them")
    if parameters.get("preset") not in tuple(Preset):
        raise refusal("its preset is unknown")
    preset, weights = Preset(parameters["preset"]), parameters.get("histograms")
    bins = HISTOGRAM_BINS[preset]
    if not isinstance(weights, dict) or list(weights) != list(bins):
        raise refusal(f"its histograms are not {', '.join(bins)}")
    numbers = [*weights.values(), parameters.get("min_likeness")]
    if not all(isinstance(number, int | float) and 0 <= number <= 1 for number in numbers):
        raise refusal("its weights and min_likeness are not all from 0 to 1")
    if abs(sum(weights.values()) - 1) > 0.01:
        raise refusal("the weights of its histograms do not sum to 1")
    if read_probe(bundle, HISTOGRAMS)[0]["features"].shape[1] != sum(bins.values()):
        raise refusal("its graph takes another number of bins")
    return preset
