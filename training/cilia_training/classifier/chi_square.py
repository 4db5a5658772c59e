"""The ν-SVM with a χ² kernel over several histograms, and its converter to ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.algebra import onnx_ops
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.svm import NuSVC

from cilia_core.arrays import Array

_MAX_LANDMARKS = 300


@dataclass(frozen=True)
class Kernels:
    values: Array
    """The kernel of each histogram alone, (histograms, samples, samples)."""
    means: Array
    """The mean distance in each histogram, which scales its kernel."""

    @classmethod
    def of(cls, sizes: Sequence[int], samples: Array, scaled_by: int | None = None) -> Self:
        """With `scaled_by`, the means are taken among only that many samples, the first."""
        distances, count = _distances(sizes, samples, samples), scaled_by or len(samples)
        means = distances[:, :count, :count].sum(axis=(1, 2)) / (count * (count - 1)) + 1e-9
        distances /= -means[:, None, None]
        return cls(np.exp(distances, out=distances), means)

    def among(self, rows: Array) -> Self:
        return type(self)(self.values.take(rows, 1).take(rows, 2), self.means)


class ChiSquareSVM(BaseEstimator):  # type: ignore[misc]
    """Algorithm 2 of Quinn et al. (2015): K = Σ w·exp(−χ²/μ), with μ the mean training distance.

    A sample is its histograms end to end; `sizes` are their numbers of bins.
    """

    def __init__(self, sizes: Sequence[int], weights: Sequence[float], nu: float) -> None:
        self.sizes, self.weights, self.nu = sizes, weights, nu

    def fit(
        self,
        samples: Array,
        abnormal: Array,
        say: Array | None = None,
        kernels: Kernels | None = None,
    ) -> Self:
        """`say` weighs the samples. `kernels` are those between them, if they are known already."""
        kernels = kernels or Kernels.of(self.sizes, samples)
        self.means_ = kernels.means
        svm = NuSVC(nu=self.nu, kernel="precomputed")
        svm.fit(np.tensordot(self.weights, kernels.values, 1), abnormal, say)
        # Support vectors lie near the boundary. Other samples join them, with no say in the
        # score, so that a clear case also finds its like.
        others = np.setdiff1d(np.arange(len(samples)), svm.support_)
        others = others[:: 1 + len(others) // _MAX_LANDMARKS]
        self.landmarks_ = samples[np.concatenate([svm.support_, others])]
        self.coefficients_ = np.pad(svm.dual_coef_[0], (0, len(others)))
        self.intercept_ = svm.intercept_[0]
        return self

    def decision_function(self, samples: Array) -> Array:
        return self.assess(samples)[0]

    def assess(self, samples: Array) -> tuple[Array, Array]:
        """Each sample's decision value, and its kernel with the nearest landmark."""
        distances = _distances(self.sizes, samples, self.landmarks_)
        kernel = np.tensordot(self.weights, np.exp(-distances / self.means_[:, None, None]), 1)
        return kernel @ self.coefficients_ + self.intercept_, kernel.max(axis=1)


def _distances(sizes: Sequence[int], a: Array, b: Array) -> Array:
    """(histograms, len(a), len(b))."""
    edges = np.cumsum(sizes)[:-1]
    blocks = zip(np.hsplit(a, edges), np.hsplit(b, edges), strict=True)
    return np.stack([-additive_chi2_kernel(x.copy(), y.copy()) for x, y in blocks])


def _parse(scope: Any, model: ChiSquareSVM, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator("ChiSquareSVM", model)
    operator.inputs = inputs
    for name in "score", "likeness":
        operator.outputs.append(scope.declare_local_variable(name, FloatTensorType([None])))
    return operator.outputs


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model: ChiSquareSVM = operator.raw_operator

    def op(name: str, *inputs: Any, **attributes: Any) -> Any:
        return getattr(onnx_ops, f"Onnx{name}")(
            *inputs, op_version=container.target_opset, **attributes
        )

    def constant(values: Any) -> Array:
        return np.asarray(values, np.float32)

    # One product sums each histogram's bins, and divides by minus its mean distance.
    rates = np.repeat(np.diag(-1 / model.means_), model.sizes, axis=0)
    sample = op("Unsqueeze", operator.inputs[0], np.array([1]))
    landmarks = op("Identity", constant(model.landmarks_))
    difference = op("Sub", sample, landmarks)
    total = op("Add", op("Add", sample, constant([1e-12])), landmarks)
    terms = op("Div", op("Mul", difference, difference), total)
    kernel = op("MatMul", op("Exp", op("MatMul", terms, constant(rates))), constant(model.weights))
    weighted = op("MatMul", kernel, constant(model.coefficients_))
    score, likeness = operator.outputs
    for output in (
        op("Add", weighted, constant([model.intercept_]), output_names=[score]),
        op("ReduceMax", kernel, np.array([1]), keepdims=0, output_names=[likeness]),
    ):
        output.add_to(scope, container)


def register_converter() -> None:
    """Teach skl2onnx, which cannot convert a precomputed kernel, to convert this estimator."""
    update_registered_converter(
        ChiSquareSVM, "ChiSquareSVM", lambda _: None, _convert, parser=_parse
    )
