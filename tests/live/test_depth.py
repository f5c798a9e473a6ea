"""Subsampling, the hard limit, and --recursion."""

import pytest

from support import chance, workloads
from support.recording import record


def likely_seconds(recording):
    """Beside the timer's noise, systematic subsampling is off by under one sample for each CPU and class of weight."""
    timer = chance.seconds(recording.runs[0]["cpu"] / 1000)
    rounding = 4 * max(recording.profile.sample_weights()) / 999
    return chance.Between(timer.low - rounding, timer.high + rounding)


def test_subsampling_keeps_every_frame_and_all_the_time(tmp_path, workload):
    recording = record(tmp_path, "--recursion", "keep", "--", workload("deep"), 2, 100_000)
    assert workloads.problems(recording.profile, "deep") == []
    assert recording.stats["samples"] < recording.stats["weight"] / 2
    assert recording.sampled_seconds == likely_seconds(recording)


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
@pytest.mark.parametrize("seconds", [2, pytest.param(30, marks=pytest.mark.full)])
def test_subsampling_is_unbiased(tmp_path, workload, compiler, seconds):
    recording = record(tmp_path, "--", workload("phases", compiler), seconds, 100_000)
    shallow, deep = (workloads.share(recording.profile, name) for name in ("shallow", "descend"))
    weights = recording.profile.sample_weights()
    rounding = 4 * max(weights) / sum(weights)
    assert deep / (shallow + deep) == chance.share(0.5, sum(weights), 0.01 + rounding)
    assert max(weights) >= 2


@pytest.mark.parametrize(("depth", "marked"), [(1_000_000, False), (1_100_000, True)])
def test_the_hard_limit(tmp_path, workload, depth, marked):
    recording = record(tmp_path, "--max-overhead", 25, "--", workload("deep", "5.3"), 1, depth)
    assert recording.stats["max_depth"] >= 1_000_000
    if marked:
        assert recording.stats["incomplete"]["too deep"] > 0.8 * recording.stats["weight"]
    else:
        assert "too deep" not in recording.stats["incomplete"]
        assert 1 - recording.profile.complete_share() <= workloads.most_incomplete(recording.profile)


@pytest.mark.parametrize(("name", "function"), [("deep", "descend"), ("acyclic", "wander")])
def test_fold_keeps_both_ends(tmp_path, workload, name, function):
    profile = record(tmp_path, "--", workload(name), 0.5, 5000).profile
    leaf = max(profile.weights(), key=profile.weights().get)
    stack = profile.fold((), lambda names, frame: (*names, frame))[leaf]
    assert (stack[0], workloads.bare(stack[-1])) == ("_start", "bottom")
    assert f"{name.capitalize()}.root" in stack
    assert "[recursion folded]" in stack
    assert 150 < workloads.count(profile, function)[leaf] < 250


def test_fold_leaves_shorter_stacks_alone(tmp_path, workload):
    profile = record(tmp_path, "--", workload("deep"), 0.3, 900).profile
    assert max(workloads.count(profile, "descend")) == 900


def test_collapse(tmp_path, workload):
    profile = record(tmp_path, "--recursion", "collapse", "--", workload("deep"), 0.3, 5000).profile
    assert max(workloads.count(profile, "descend")) == 1
    assert "[recursion folded]" not in profile.names
    assert workloads.share(profile, "bottom") > workloads.least_share(profile, 0.97)
