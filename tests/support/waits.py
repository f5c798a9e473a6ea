"""Reads the wall times that programs print, and those that their profiles show."""

import re
from pathlib import Path

from .chance import Between
from .commands import rows
from .recording import Word


def truths(text: str) -> dict[str, float]:
    return {name: float(value) for _, name, value in map(str.split, text.splitlines())}


def possible_wait(text: str, name: str, slack: float) -> Between:
    """Returns bounds for a function's time off the CPU, from what waits.ml printed.

    The program knows the wall time, and the CPU time of all its threads, which is more than the function's own.
    """
    least, most = (float(re.findall(rf"^{kind} {name} (.*)", text, re.M)[0]) for kind in ("waited", "truth"))
    return Between(least * (1 - slack), most * (1 + slack))


def seconds(path: Path, *options: Word, weight: str = "wall", column: int = 1) -> dict[str, float]:
    return {name: weights[column] / 1e9 for name, weights in rows(path, "--weight", weight, *options).items()}


def kinds(path: Path, function: str) -> dict[str, float]:
    """Returns the seconds of each kind of wait in the stacks that contain `function`."""
    return seconds(path, "--by", "category", "--focus", function, weight="wait", column=0)
