"""The SVM on autoregressive models of one field (Quinn et al. 2015, algorithms 1 and 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC

from cilia_core.arrays import Array
from cilia_motion.autoregression import ar_coefficients


def principal_basis(patches: Sequence[Array]) -> Array:
    """The left singular vectors of all patches side by side, uncentred, strongest first."""
    _, vectors = np.linalg.eigh(sum((patch.T @ patch).astype(float) for patch in patches))
    return vectors[:, ::-1].astype(np.float32)


@dataclass(frozen=True)
class AutoregressiveSVM:
    basis: Array
    """(pixels, dimensions), from the training regions alone."""
    order: int
    svm: Pipeline

    @classmethod
    def fit(
        cls, patches: Sequence[Array], abnormal: Array, *, basis: Array, order: int, nu: float
    ) -> Self:
        model = cls(
            np.ascontiguousarray(basis), order, make_pipeline(StandardScaler(), NuSVC(nu=nu))
        )
        model.svm.fit(model.coefficients(patches), abnormal.astype(int))
        return model

    def coefficients(self, patches: Sequence[Array]) -> Array:
        return np.stack([ar_coefficients(patch, self.basis, self.order) for patch in patches])

    def decision_function(self, patches: Sequence[Array]) -> Array:
        return np.asarray(self.svm.decision_function(self.coefficients(patches)))


def basis_products(patches: Sequence[Array], dimensions: int) -> Array:
    """Figure S7: the mean squared inner product of one region's components with another's."""
    bases = np.stack([np.linalg.svd(p, full_matrices=False)[2][:dimensions] for p in patches])
    products = np.einsum("aip,bjp->abij", bases, bases, optimize=True) ** 2
    return np.asarray(products[np.triu_indices(len(bases), 1)].mean(axis=0))
