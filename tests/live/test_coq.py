"""Debian's own coqc: stripped, with plugins, and deeply recursive."""

import re

from support import pictures, workloads
from support.commands import run
from support.recording import record


def test_list_v(tmp_path):
    profile = record(tmp_path, "--", "coqc", "-q", workloads.coq_file("List.v", tmp_path)).profile
    assert profile.complete_share() + profile.share(workloads.marked(profile)) > 0.999999
    assert profile.share(workloads.marked(profile)) <= workloads.most_incomplete(profile)
    names = set(profile.names)
    assert [name for name in names if re.search(r"^caml[A-Z]|\bfun_\d|^[A-Z].*_\d{3,}$|\$[0-9a-f]{2}", name)] == []
    assert {"Stdlib.List.map", "Flags.with_modified_ref", "Stm.State.define"} <= names
    assert any(name.startswith("Ltac_plugin.Tacinterp.") for name in names)


def test_deep_v(tmp_path, budget):
    recording = record(tmp_path, *budget, "--", "coqc", "-q", workloads.coq_file("deep.v", tmp_path))
    profile = recording.profile
    assert profile.share([root != "_start" for root in profile.roots()]) <= workloads.most_incomplete(profile)
    # The deepest stacks are rare, and at the default budget may all be skipped.
    assert recording.stats["max_depth"] > (20_000 if budget else 1000)
    assert max(profile.fold(0, lambda depth, _: depth + 1)) <= 1000


def test_the_picture_of_a_heap_fits(tmp_path, browser):
    (tmp_path / "Small.v").write_text("Require Import List.")
    run("heap", "--at", "exit", "-o", "heap.svg", "--", "coqc", "-q", "Small.v", cwd=tmp_path)
    pictures.assert_fits(tmp_path / "heap.svg", browser)
    title, caption, *rest = pictures.texts(tmp_path / "heap.svg")
    assert title == "coqc -q Small.v" and re.match(r"[\d.]+ MB reached", caption) and "Field or block" in rest
