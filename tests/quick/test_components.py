"""Coq's components, on sentences that each do one thing."""

import json
import re

import pytest

from support import PROGRAMS
from support.commands import folded, report, run

LINES = (PROGRAMS / "Components.v").read_text().splitlines()
SENTENCES = {
    found[1]: number + 1
    for number, line in enumerate(LINES[1:], 2)
    if (found := re.fullmatch(r" *\(\* (.*) \*\)", line))
}
# lia also has the VM check its certificate, and a term's text is resolved before it is pretyped.
LEAST_SHARES = {"arithmetic": 0.35, "pretyping": 0.45}


@pytest.mark.parametrize("component", SENTENCES)
def test_a_sentence_is_under_its_component(replayed, component):
    marker = f"Components.v:{SENTENCES[component]} "
    found = report(replayed("coq_components").path, "--marker", marker, "--by", "component")
    totals = {row["name"]: row["total"] for row in found["rows"]}
    assert totals[component] > LEAST_SHARES.get(component, 0.7) * found["total"] > 0
    assert sum(row["self"] for row in found["rows"]) == sum(row["outermost"] for row in found["rows"]) == found["total"]


def test_the_engines_work_goes_only_to_a_clear_majority(tmp_path):
    kinds = {"e": "Run.go;Run.step", "a": "Run.go;Auto.search", "b": "Run.go;Rewrite.once", "-": "Main.idle"}
    components = [{"name": "engine", "modules": ["Run"], "engine": True}]
    components += [{"name": name, "modules": [name], "uses_engine": True} for name in ("Auto", "Rewrite")]
    (tmp_path / "rules").write_text(json.dumps({"components": components}))
    source = tmp_path / "in.json"
    run("convert", folded(tmp_path / "in", dict.fromkeys(kinds.values(), 1)), "-o", source)
    document = json.loads(source.read_text())
    stack_of = dict(zip(kinds, document["threads"][0]["samples"]["stack"], strict=True))

    def outermost(sequence):
        table = {"stack": [stack_of[kind] for kind in sequence], "time": list(range(1, len(sequence) + 1))}
        document["threads"][0]["samples"] = {**table, "length": len(sequence)}
        source.write_text(json.dumps(document))
        found = report(source, "--rules", tmp_path / "rules")
        return found["inferred"], {row["name"]: row["outermost"] for row in found["rows"] if row["outermost"]}

    assert outermost("eaeaebeae") == (5, {"Auto": 8, "Rewrite": 1})
    assert outermost("aebeaebe") == (0, {"Auto": 2, "Rewrite": 2, "engine": 4})
    assert outermost("aea-ee-beb") == (2, {"Auto": 3, "Rewrite": 3, "engine": 2, "[other]": 2})
    assert outermost("aaaabebaaaa") == (0, {"Auto": 8, "Rewrite": 2, "engine": 1})
    assert outermost("aeeee") == (0, {"Auto": 1, "engine": 4})
