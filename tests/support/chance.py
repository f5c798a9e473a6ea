"""Bounds for live samples, which chance alone exceeds less than once in a million runs.

They are Chernoff bounds, so they hold for a handful of samples too. The timer's ticks vary less than a Poisson
process does, and systematic subsampling less than independent choices do, so the bounds err on the safe side.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

# Each of a bound's two tails gets half of the one in a million.
EXPONENT = math.log(2e6)
# Interrupts and stolen time are not quite the same to the timer and to a program's CPU clock.
CLOCK_SLACK = 0.03


@dataclass(frozen=True, eq=False)
class Between:
    """Equals every number from `low` to `high`, as pytest.approx does."""

    low: float
    high: float

    def __eq__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def __hash__(self) -> int:
        return hash((self.low, self.high))


def _tail(divergence: Callable[[float], float], mean: float, limit: float) -> float:
    """Finds the value between the mean and the limit at which the divergence reaches EXPONENT."""
    for _ in range(60):
        middle = (mean + limit) / 2
        mean, limit = (middle, limit) if divergence(middle) < EXPONENT else (mean, middle)
    return limit


def _entropy(observed: float, expected: float) -> float:
    return observed * math.log(observed / max(expected, 1e-300)) if observed > 0 else 0


def total(expected: float, weight: float = 1, slack: float = 0) -> Between:
    """The sum of independent samples of this weight. `slack` is the share by which the truth itself is unsure."""
    mean = expected / weight

    def divergence(count: float) -> float:
        return _entropy(count, mean) - count + mean

    low, high = _tail(divergence, mean, 0), _tail(divergence, mean, 3 * mean + 3 * EXPONENT)
    return Between(low * weight - slack * expected, high * weight + slack * expected)


def share(expected: float, samples: float, slack: float = 0) -> Between:
    """The share of some kind among this many independent samples. `slack` is added to each side."""

    def divergence(seen: float) -> float:
        return samples * (_entropy(seen, expected) + _entropy(1 - seen, 1 - expected))

    return Between(_tail(divergence, expected, 0) - slack, _tail(divergence, expected, 1) + slack)


def seconds(expected: float, frequency: float = 999, weight: float = 1) -> Between:
    """The CPU time that a timer at this frequency finds, where a program's own clock shows `expected`."""
    return total(expected, weight / frequency, CLOCK_SLACK)


def independent_samples(weights: Iterable[float]) -> float:
    """How many samples of equal weight say as much as these do, which is Kish's effective sample size."""
    values = list(weights)
    return sum(values) ** 2 / max(sum(value * value for value in values), 1)
