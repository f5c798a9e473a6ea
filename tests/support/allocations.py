"""Reads the allocation that a recording shows, and says what chance allows it to show."""

import re
from collections.abc import Mapping

from . import chance
from .commands import rows
from .recording import Recording, Word

# Each move of the watchpoint leaves it off for a moment, and a program's first milliseconds are not watched.
SLACK = 0.05


def totals(recording: Recording, weight: str = "alloc", *options: Word) -> dict[str, float]:
    """In words, by the last part of the name."""
    found = rows(recording.path, "--weight", weight, *options)
    return {name.rpartition(".")[2]: total / 8 for name, (_, total) in found.items()}


def shares(words: Mapping[str, float], *names: str) -> list[float]:
    return [words.get(name, 0) / sum(words.get(name, 0) for name in names) for name in names]


def coverage(recording: Recording, kind: str) -> float:
    return float(recording.stats[f"{kind}_bytes_estimated"] / recording.stats[f"{kind}_bytes_counted"])


def printed_words(text: str, kind: str = "minor") -> int:
    """From what the runtime prints at exit with OCAMLRUNPARAM=v=0x400."""
    (words,) = re.findall(rf"^{kind}_words: (\d+)", text, re.M)
    return int(words)


def estimated_words(recording: Recording, kind: str = "minor") -> float:
    """From the samples alone. A profile's totals are scaled to the runtime's counts, which hides a bias."""
    return float(recording.stats[f"{kind}_bytes_estimated"] / 8)


def _independent(recording: Recording) -> float:
    return chance.independent_samples(recording.profile.allocation_weights())


def likely_shares(recording: Recording, *expected: float) -> list[chance.Between]:
    return [chance.share(share, _independent(recording), 0.01 if share else 0) for share in expected]


def likely_total(recording: Recording, words: float, share: float = 1) -> chance.Between:
    """The estimates that the samples may give of `words`, which are this share of all that was allocated."""
    return chance.total(words, words / share / _independent(recording), SLACK)
