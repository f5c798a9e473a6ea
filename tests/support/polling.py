"""Builds the polling-loop program, and compares its samples with the CPU time that it prints."""

import math
from pathlib import Path

from . import PROGRAMS, compilers, fxprofile, workloads


def build(directory: Path) -> Path:
    sources = [PROGRAMS / "polling_stubs.c", PROGRAMS / "polling.ml"]
    return compilers.find("4.13").build(directory / "polling", sources, libs=["unix"])


def work_samples(profile: fxprofile.Profile, output: str) -> tuple[float, float]:
    """Returns the number of samples in the function `work`, and the number that its CPU time predicts."""
    expected = float(output.split()[0]) * 1000 / float(profile.json["meta"]["interval"])
    return workloads.share(profile, "work") * profile.weights().total(), expected


def deviations(profile: fxprofile.Profile, output: str) -> float:
    """Returns the z-score of the samples in `work`, against the Poisson count that its CPU time predicts."""
    found, expected = work_samples(profile, output)
    return (found - expected) / math.sqrt(expected)
