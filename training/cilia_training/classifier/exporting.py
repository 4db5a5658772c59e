"""Fitted classifiers as the files of a bundle."""

import io
import warnings
from typing import Any

import numpy as np
import onnx
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType

from cilia_core.arrays import Array
from cilia_motion.classifiers import AR_MODELS, HISTOGRAMS
from cilia_training.classifier.chi_square import ChiSquareSVM, register_converter
from cilia_training.classifier.fitting import Fitted, Regions
from cilia_training.classifier.stored import REGIONS_FILE, StoredRegions
from cilia_training.export import OPSET, checked_files

_PROBES = 8


def export_histograms(svm: ChiSquareSVM, regions: StoredRegions) -> dict[str, bytes]:
    vectors = regions.thinned(_PROBES).vectors
    score, likeness = svm.assess(vectors)
    register_converter()
    model = _convert(HISTOGRAMS, svm, vectors)
    files = checked_files(
        HISTOGRAMS, model, {"features": vectors}, {"score": score, "likeness": likeness}
    )
    return files | {REGIONS_FILE: regions.to_bytes()}


def export_autoregressive(fitted: Fitted, regions: Regions) -> dict[str, bytes]:
    probes = regions[np.linspace(0, len(regions.features) - 1, _PROBES).astype(int)]
    files: dict[str, bytes] = {}
    for name, ar in fitted.autoregressive.items():
        coefficients = ar.coefficients(probes.patches(AR_MODELS[name]))
        decision = ar.svm.decision_function(coefficients)
        model = _convert(name, ar.svm, coefficients, {"zipmap": False})
        expected = {"probabilities": np.column_stack([decision, -decision])}
        files |= checked_files(name, model, {"features": coefficients}, expected)
    bases = io.BytesIO()
    np.savez(bases, allow_pickle=False, **{n: ar.basis for n, ar in fitted.autoregressive.items()})
    return files | {"ar_bases.npz": bases.getvalue()}


def _convert(name: str, estimator: Any, samples: Array, options: Any = None) -> onnx.ModelProto:
    inputs = [("features", FloatTensorType([None, samples.shape[1]]))]
    # skl2onnx reads attributes of NuSVC that scikit-learn will drop in 1.11.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        model: onnx.ModelProto = convert_sklearn(
            estimator, name, inputs, target_opset=OPSET, options=options
        )
    return model
