"""Builds the polling loop, and says how far its samples are from its own clock."""

import math
from pathlib import Path

from . import PROGRAMS, compilers, fxprofile, workloads


def build(directory: Path) -> Path:
    sources = [PROGRAMS / "polling_stubs.c", PROGRAMS / "polling.ml"]
    return compilers.find("4.13").build(directory / "polling", sources, libs=["unix"])


def work_samples(profile: fxprofile.Profile, output: str) -> tuple[float, float]:
    """The samples in `work`, and the number that its CPU time should have."""
    expected = float(output.split()[0]) * 1000 / float(profile.json["meta"]["interval"])
    return workloads.share(profile, "work") * profile.weights().total(), expected


def deviations(profile: fxprofile.Profile, output: str) -> float:
    """The samples in `work`, less those that its CPU time should have, in standard deviations of a Poisson count."""
    found, expected = work_samples(profile, output)
    return (found - expected) / math.sqrt(expected)
