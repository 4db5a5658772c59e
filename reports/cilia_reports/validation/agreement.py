"""How well two sets of readings agree, and the range that a healthy patient's reading lies in."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from cilia_core.accuracy import Rate
from cilia_core.intervals import Z_95, Estimate
from cilia_reports.field.intervals import t_quantile

MIN_PAIRS = 3


@dataclass(frozen=True)
class BlandAltman:
    """The first reading less the second (Bland and Altman 1986), with 95% intervals."""

    pairs: Sequence[tuple[float, float]]
    bias: Estimate
    lower_limit: Estimate
    upper_limit: Estimate


@dataclass(frozen=True)
class Concordance:
    same: Rate
    kappa: float | None
    """Cohen's. It has no value where both readers gave everyone one and the same label."""


def bland_altman(pairs: Sequence[tuple[float, float]]) -> BlandAltman:
    differences = [first - second for first, second in pairs]
    count, bias, sd = len(pairs), fmean(differences), stdev(differences)
    margin = t_quantile(count - 1) * sd / math.sqrt(count)
    # The paper's approximation: a limit has three times the variance of the mean.
    lower, upper = (_around(bias + z * sd, math.sqrt(3) * margin) for z in (-Z_95, Z_95))
    return BlandAltman(pairs, _around(bias, margin), lower, upper)


def concordance(pairs: Sequence[tuple[str, str]]) -> Concordance:
    same = Rate(sum(first == second for first, second in pairs), len(pairs))
    firsts, seconds = (Counter(labels) for labels in zip(*pairs, strict=True))
    chance = sum(firsts[label] * seconds[label] for label in firsts) / len(pairs) ** 2
    kappa = (same.hits / len(pairs) - chance) / (1 - chance) if chance < 1 else None
    return Concordance(same, kappa)


def prediction_interval(values: Sequence[float]) -> tuple[float, float]:
    """Where 95% of further values fall, if their logarithms are normal. Few values widen it."""
    logs = list(map(math.log, values))
    reach = t_quantile(len(logs) - 1) * stdev(logs) * math.sqrt(1 + 1 / len(logs))
    return math.exp(fmean(logs) - reach), math.exp(fmean(logs) + reach)


def _around(value: float, margin: float) -> Estimate:
    return Estimate(value, value - margin, value + margin)
