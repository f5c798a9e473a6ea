"""Reads the wall times that programs print, and those that their profiles show."""

from pathlib import Path

from .commands import rows
from .recording import Word


def truths(text: str) -> dict[str, float]:
    return {name: float(value) for _, name, value in map(str.split, text.splitlines())}


def seconds(path: Path, *options: Word, weight: str = "wall", column: int = 1) -> dict[str, float]:
    return {name: weights[column] / 1e9 for name, weights in rows(path, "--weight", weight, *options).items()}


def kinds(path: Path, function: str) -> dict[str, float]:
    """Returns the seconds of each kind of wait in the stacks that contain `function`."""
    return seconds(path, "--by", "category", "--focus", function, weight="wait", column=0)
