"""Estimates with 95% intervals."""

from dataclasses import asdict, dataclass

Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"

    def rounded(self) -> dict[str, float]:
        return {name: round(value, 4) for name, value in asdict(self).items()}


def wilson(successes: float, trials: int) -> Estimate:
    """A proportion with its Wilson score interval, which stays honest at 0% and 100%."""
    share, spread = successes / trials, Z_95**2 / trials
    centre = (share + spread / 2) / (1 + spread)
    half = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return Estimate(float(share), max(0.0, centre - half), min(1.0, centre + half))
