"""Builds the programs of tests/workloads, and checks their profiles against the rules in expected.json."""

import functools
import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import WORKLOADS, chance, fxprofile
from .compilers import Compiler

EXPECTED: dict[str, Any] = json.loads((WORKLOADS / "expected.json").read_text())
# The rules in expected.json count frames, so recursion must not be folded.
OPTIONS = ["--recursion", "keep"]
# A higher sampling rate finds wrong stacks that are rare.
DENSE_OPTIONS = [*OPTIONS, "-F", "1999", "--max-overhead", "25"]
# Up to 0.1% of stacks may be incomplete, as programs start and exit through code that has no unwind rules.
INCOMPLETE_SHARE = 0.001

bare = functools.cache(fxprofile.bare)


def build(name: str, compiler: Compiler, directory: Path, flags: Sequence[str] = ("-g",)) -> Path:
    recipe = EXPECTED[name]["build"]
    sources = [WORKLOADS / file for file in [*recipe["stubs"], recipe.get("source", name + ".ml")]]
    for plugin in recipe.get("plugins", []):
        compiler.build((directory / plugin).with_suffix(".cmxs"), [WORKLOADS / plugin], [*flags, "-shared"])
    return compiler.build(directory / name, sources, flags, recipe["libs"])


def coq_file(name: str, directory: Path) -> Path:
    """Copies a Coq source into `directory`: the workload deep.v, or List.v from Coq's standard library."""
    source = (
        WORKLOADS / name
        if name == "deep.v"
        else Path(subprocess.check_output(["coqc", "-where"], text=True).strip(), "theories/Lists", name)
    )
    return Path(shutil.copy(source, directory))


def count(profile: fxprofile.Profile, function: str) -> list[int]:
    """Returns, for each stack of the profile, how many frames of `function` it has."""
    return profile.fold(0, lambda n, name: n + (bare(name) == function))


def share(profile: fxprofile.Profile, function: str) -> float:
    return profile.share([n > 0 for n in count(profile, function)])


def likely_share(profile: fxprofile.Profile, expected: float, slack: float = 0.01) -> chance.Between:
    """Returns bounds for the share of this profile's samples in something whose true share is `expected`."""
    return chance.share(expected, chance.independent_samples(profile.sample_weights()), slack)


def least_share(profile: fxprofile.Profile, expected: float) -> float:
    return likely_share(profile, expected, slack=0).low


def most_incomplete(profile: fxprofile.Profile, expected: float = INCOMPLETE_SHARE) -> float:
    return likely_share(profile, expected, slack=0).high


def marked(profile: fxprofile.Profile) -> list[bool]:
    return [root.startswith(fxprofile.INCOMPLETE) for root in profile.roots()]


def _satisfied(profile: fxprofile.Profile, rule: dict[str, Any]) -> list[bool]:
    if "chain" in rule:
        chain = rule["chain"]
        matched = profile.fold(0, lambda n, name: n + (n < len(chain) and bare(name) == chain[n]))
        return [n == len(chain) for n in matched]
    if "never" in rule:
        return [n == 0 for n in count(profile, rule["never"])]
    return [n == rule["equals"] for n in count(profile, rule["count"])]


def problems(
    profile: fxprofile.Profile, name: str, *, shares: bool = True, incomplete: float = INCOMPLETE_SHARE
) -> list[str]:
    """Lists how a profile breaks expected.json. Incomplete stacks are exempt, but one wrong complete stack fails."""
    weights, exempt = profile.weights(), marked(profile)
    found = [] if weights else ["no samples"]
    if profile.share(exempt) > most_incomplete(profile, incomplete):
        found.append(f"{profile.share(exempt):.2%} incomplete")
    roots = profile.roots()
    if strays := {roots[row] for row in weights if not (exempt[row] or fxprofile.ENTRY_POINTS.fullmatch(roots[row]))}:
        found.append(f"unmarked stacks start at {strays}")
    for rule in EXPECTED[name]["rules"]:
        if "share" in rule:
            likely = likely_share(profile, (rule["min"] + rule["max"]) / 2)
            low, high = min(rule["min"], likely.low), max(rule["max"], likely.high)
            if shares and not low <= (measured := share(profile, rule["share"])) <= high:
                found.append(f"{rule['share']} has {measured:.3f}, not {low:.3f}-{high:.3f}")
            # Even if shares are not checked, the function needs samples, or the rules on its stacks hold vacuously.
            if not shares and least_share(profile, rule["min"]) > 1e-9 and share(profile, rule["share"]) == 0:
                found.append(f"{rule['share']} has no samples")
            continue
        present, holds = count(profile, rule["when"]), _satisfied(profile, rule)
        if wrong := sum(present[row] > 0 and not (holds[row] or exempt[row]) for row in weights):
            found.append(f"{wrong} stacks break {json.dumps(rule)}")
    return found
