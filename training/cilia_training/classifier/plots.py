"""The figures of a classifier's training and evaluation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import auc, roc_curve

from cilia_motion.classifiers import AR_MODELS, HISTOGRAMS
from cilia_training.classifier.autoregressive import basis_products
from cilia_training.classifier.fitting import AR_GRID, Fitted, Regions
from cilia_training.classifier.outcomes import Outcome
from cilia_training.classifier.tuning import NU_GRID


def roc(outcomes: Sequence[Outcome]) -> Figure:
    """By patient: the dyskinetic share that the verdict uses, and each classifier's mean score."""
    figure = Figure((5.5, 5), layout="constrained")
    axes = figure.subplots()
    curves: dict[str, list[tuple[bool, float | None]]] = {
        "dyskinetic share": [
            (o.abnormal, o.report.measures.dyskinetic_fraction)
            for o in outcomes
            if o.report.measures.HasField("dyskinetic_fraction")
        ]
    }
    for name in HISTOGRAMS, *AR_MODELS:
        curves[name] = [(o.abnormal, o.mean_score(name)) for o in outcomes]
    for name, points in curves.items():
        scored = [point for point in points if point[1] is not None]
        if len({abnormal for abnormal, _ in scored}) == 2:
            false_alarms, hits, _ = roc_curve(*zip(*scored, strict=True))
            axes.plot(false_alarms, hits, label=f"{name} (AUC {auc(false_alarms, hits):.3f})")
    axes.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", title="ROC by patient")
    axes.legend(loc="lower right")
    return figure


def scans(fitted: Fitted) -> Figure:
    """Figure S8."""
    figure = Figure((12, 3.6), layout="constrained")
    first, *others = figure.subplots(1, 3)
    figure.suptitle("Balanced accuracy by region, on held-out patients")
    first.plot(NU_GRID, fitted.scans[HISTOGRAMS], "o-")
    first.set(xlabel="ν", title=HISTOGRAMS)
    orders, dimensions = (sorted(set(values)) for values in zip(*AR_GRID, strict=True))
    for axes, name in zip(others, AR_MODELS, strict=True):
        scan = fitted.scans[name].reshape(len(orders), len(dimensions))
        figure.colorbar(axes.imshow(scan, origin="lower"))
        axes.plot(*np.unravel_index(scan.argmax(), scan.shape)[::-1], "wo", markeredgecolor="k")
        axes.set_xticks(range(len(dimensions)), dimensions)
        axes.set_yticks(range(len(orders)), orders)
        axes.set(xlabel="Dimensions", ylabel="Order", title=name)
    return figure


def bases(regions: Regions, *, dimensions: int = 10, most: int = 100) -> Figure:
    """Figure S7, as angles."""
    figure = Figure((9, 4), layout="constrained")
    figure.suptitle("Angle between the principal components of two regions")
    for axes, field in zip(figure.subplots(1, 2), AR_MODELS.values(), strict=True):
        patches = regions.patches(field)
        products = basis_products(patches[:: 1 + len(patches) // most], dimensions)
        extent = (0.5, dimensions + 0.5) * 2
        image = axes.imshow(np.degrees(np.arccos(np.sqrt(products))), origin="lower", extent=extent)
        figure.colorbar(image, label="Degrees")
        axes.set(xlabel="Component", ylabel="Component", title=field)
    return figure
