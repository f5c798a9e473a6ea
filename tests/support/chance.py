"""Bounds for live samples, which chance alone exceeds less than once in a million runs.

They are Chernoff bounds, so they hold for a handful of samples too. The timer's ticks vary less than a Poisson
process does, and systematic subsampling less than independent choices do, so the bounds err on the safe side.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

# EXPONENT gives each of a Chernoff bound's two tails a probability of one in two million.
EXPONENT = math.log(2e6)
# The timer and a program's CPU clock may differ by 3%, as they count interrupts and stolen time differently.
CLOCK_SLACK = 0.03


@dataclass(frozen=True, eq=False)
class Between:
    """A Between compares equal to every number from `low` to `high`, as pytest.approx does."""

    low: float
    high: float

    def __eq__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def __hash__(self) -> int:
        return hash((self.low, self.high))


def _tail(divergence: Callable[[float], float], mean: float, limit: float) -> float:
    """Bisects for the value between `mean` and `limit` at which `divergence` reaches EXPONENT."""
    for _ in range(60):
        middle = (mean + limit) / 2
        mean, limit = (middle, limit) if divergence(middle) < EXPONENT else (mean, middle)
    return limit


def _entropy(observed: float, expected: float) -> float:
    return observed * math.log(observed / max(expected, 1e-300)) if observed > 0 else 0


def total(expected: float, weight: float = 1, slack: float = 0) -> Between:
    """Bounds a Poisson sum of samples of weight `weight`. `slack` is the relative uncertainty of `expected`."""
    mean = expected / weight

    def divergence(count: float) -> float:
        return _entropy(count, mean) - count + mean

    low, high = _tail(divergence, mean, 0), _tail(divergence, mean, 3 * mean + 3 * EXPONENT)
    return Between(low * weight - slack * expected, high * weight + slack * expected)


def share(expected: float, samples: float, slack: float = 0) -> Between:
    """Bounds a binomial proportion among `samples` independent samples. `slack` is added to each side."""

    def divergence(seen: float) -> float:
        return samples * (_entropy(seen, expected) + _entropy(1 - seen, 1 - expected))

    return Between(_tail(divergence, expected, 0) - slack, _tail(divergence, expected, 1) + slack)


def seconds(expected: float, frequency: float = 999, weight: float = 1) -> Between:
    """Bounds the CPU time that sampling at `frequency` finds, if the program's own clock shows `expected` seconds."""
    return total(expected, weight / frequency, CLOCK_SLACK)


def independent_samples(weights: Iterable[float]) -> float:
    """Returns Kish's effective sample size for samples of these weights."""
    values = list(weights)
    return sum(values) ** 2 / max(sum(value * value for value in values), 1)
