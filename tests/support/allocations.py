"""Reads a recording's allocation estimates, and computes the statistical bounds that they should lie within."""

import re
from collections.abc import Mapping

from . import chance
from .commands import report, rows
from .recording import Recording, Word

# Allocation totals may be 5% off beyond sampling error: the watchpoint is off for a moment whenever it moves, and a
# program's first milliseconds are not watched.
SLACK = 0.05


def totals(recording: Recording, weight: str = "alloc", *options: Word) -> dict[str, float]:
    """Returns each function's total allocation in words, keyed by its name without the module."""
    found = rows(recording.path, "--weight", weight, *options)
    return {name.rpartition(".")[2]: total / 8 for name, (_, total) in found.items()}


def shares(words: Mapping[str, float], *names: str) -> list[float]:
    return [words.get(name, 0) / sum(words.get(name, 0) for name in names) for name in names]


def survival_rates(recording: Recording) -> dict[str, float]:
    """Returns the share of each function's minor-heap bytes that were promoted."""
    found = report(recording.path, "--weight", "alloc")["rows"]
    return {row["name"]: row["survival"] for row in found if "survival" in row}


def coverage(recording: Recording, kind: str) -> float:
    return float(recording.stats[f"{kind}_bytes_estimated"] / recording.stats[f"{kind}_bytes_counted"])


def printed_words(text: str, kind: str = "minor") -> int:
    """Returns a count of words from the GC statistics that OCAMLRUNPARAM=v=0x400 prints at exit."""
    (words,) = re.findall(rf"^{kind}_words: (\d+)", text, re.M)
    return int(words)


def estimated_words(recording: Recording, kind: str = "minor") -> float:
    """Returns the words allocated by the samples' estimate before calibration, which would hide a bias."""
    return float(recording.stats[f"{kind}_bytes_estimated"] / 8)


def _independent(recording: Recording) -> float:
    return chance.independent_samples(recording.profile.allocation_weights())


def likely_shares(recording: Recording, *expected: float) -> list[chance.Between]:
    return [chance.share(share, _independent(recording), 0.01 if share else 0) for share in expected]


def likely_total(recording: Recording, words: float, share: float = 1) -> chance.Between:
    """Returns bounds for the sampled estimate of `words`, which are the fraction `share` of all allocation."""
    return chance.total(words, words / share / _independent(recording), SLACK)
