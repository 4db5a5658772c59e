"""Means of a few wells, and their differences, with 95% intervals by Student's t."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np


@dataclass(frozen=True)
class Mean:
    value: float
    wells: int
    sd: float | None = None
    margin: float | None = None
    """Half of the interval's width. One well has none."""
    possible: tuple[float, float] = (-math.inf, math.inf)
    """The values that the measure can take. The interval of a few wells is cut off at them."""

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.margin is None:
            return None
        least, most = self.possible
        return max(least, self.value - self.margin), min(most, self.value + self.margin)


def mean_of(values: Sequence[float]) -> Mean:
    if (wells := len(values)) == 1:
        return Mean(values[0], wells)
    sd = stdev(values)
    return Mean(fmean(values), wells, sd, t_quantile(wells - 1) * sd / math.sqrt(wells))


def difference(treated: Mean, control: Mean) -> Mean:
    """With Welch's interval, which does not take the two variances to be equal."""
    value = treated.value - control.value
    if treated.sd is None or control.sd is None:
        return Mean(value, treated.wells)
    own, other = treated.sd**2 / treated.wells, control.sd**2 / control.wells
    if not own + other:
        return Mean(value, treated.wells, margin=0)
    freedom = (own + other) ** 2 / (own**2 / (treated.wells - 1) + other**2 / (control.wells - 1))
    return Mean(value, treated.wells, margin=t_quantile(freedom) * math.sqrt(own + other))


def t_quantile(freedom: float) -> float:
    """The 97.5th percentile. With t = √ν·tan θ, the density of θ is cos^(ν−1) θ."""
    edges = np.linspace(0, math.pi / 2, 4001)
    mass = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1)))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges))
