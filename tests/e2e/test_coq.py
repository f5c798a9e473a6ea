"""Debian's own coqc: stripped, with plugins, and deeply recursive."""

import re

from support import profiler_cli, workloads
from support.recording import record, validate


def test_list_v(coq_list):
    recording, profile = coq_list, coq_list.profile
    assert profile.share([root == "_start" for root in profile.roots()]) >= 0.999
    assert profile.complete_share() + profile.share(workloads.marked(profile)) > 0.999999
    assert recording.path.stat().st_size < 2_000_000

    names = set(profile.names)
    assert [name for name in names if re.search(r"^caml[A-Z]|\bfun_\d|^[A-Z].*_\d{3,}$|\$[0-9a-f]{2}", name)] == []
    assert {"Stdlib.List.map", "Flags.with_modified_ref", "Stm.State.define"} <= names
    assert "Flags.with_modified_ref_inner" not in names
    assert any(name.startswith("Ltac_plugin.Tacinterp.") for name in names)
    assert any(re.fullmatch(r"Proofview\..+\.\(fun:\d+\)", name) for name in names)
    assert "kernel/constr.ml" in profile.json["shared"]["stringArray"]
    assert max(profile.json["shared"]["frameTable"]["inlineDepth"]) > 0

    validate(profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        categories = query("thread", "samples", "--thread", "t-0")["categoryBreakdown"]["categories"]
        assert {"OCaml", "Minor GC", "Major GC", "Runtime", "Kernel"} <= {row["name"] for row in categories}


def test_deep_v(tmp_path):
    # The deepest stacks are rare, and at the default budget may all be thinned away.
    recording = record(tmp_path, "--max-overhead", 10, "--", "coqc", "-q", workloads.coq_file("deep.v", tmp_path))
    profile = recording.profile
    assert profile.share([root == "_start" for root in profile.roots()]) >= 0.999
    assert recording.stats["max_depth"] > 20_000
    assert max(profile.fold(0, lambda depth, _: depth + 1)) <= 1000
