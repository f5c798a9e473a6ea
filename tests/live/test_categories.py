"""The collector's phases and a program's components, as the parser finds them in real runtimes."""

import os
import re
import subprocess

import pytest

from support import compilers, matrix, projects
from support.commands import report, rows, run
from support.recording import record


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
def test_a_real_collectors_phases(tmp_path, ocaml, compiler):
    text = """let live = Array.init 1_000_000 (fun i -> [i])
      let[@inline never] collect () = ignore (List.init 200_000 ref); Gc.compact (); 1
      let () = while Sys.time () < 1. do ignore (collect ()) done; ignore (Sys.opaque_identity live)"""
    gc = report(record(tmp_path, "--", ocaml("heap", text, compiler)).path)["gc"]
    assert min(gc[phase] for phase in ("minor", "marking", "sweeping", "compaction")) > 0
    assert gc["other_major"] < gc["total"] / 5
    assert gc["triggered_by"][0]["name"] == "Heap.collect"


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.06"))
def test_a_stripped_collectors_phases(tmp_path, ocaml, compiler):
    """The truth is in the symbols that were stripped, at the very same samples."""
    text = """let live = Array.make 1_000_000 []
      let () = while Sys.time () < 1.5 do for i = 0 to 999_999 do live.(i) <- [i] done done"""
    program = ocaml("heap", text, compiler)
    subprocess.run(["strip", program, "-o", tmp_path / "stripped"], check=True)
    path = record(tmp_path, "--", tmp_path / "stripped").path
    gc = report(path)["gc"]

    base = int(re.search(r"LOAD +\w+ (\w+)", subprocess.check_output(["readelf", "-l", program], text=True))[1], 16)
    symbols = re.findall(r"^(\w+) t (\w+)", subprocess.check_output(["nm", program], text=True), re.MULTILINE)
    names = {f"stripped+{int(address, 16) - base:#x}": name for address, name in symbols}
    run("convert", path, "-o", tmp_path / "named.folded")
    stacks = (tmp_path / "named.folded").read_text()
    # With no name to put back, the truth would be the same report again.
    assert any(re.search("mark|sweep", names.get(name, "")) for name in re.findall(r"stripped\+\w+", stacks))
    (tmp_path / "named.folded").write_text(re.sub(r"stripped\+\w+", lambda name: names.get(name[0], name[0]), stacks))
    truth = report(tmp_path / "named.folded")["gc"]
    assert min(truth["marking"], truth["sweeping"]) > 20
    for phase in ("marking", "sweeping"):
        assert gc[phase] == pytest.approx(truth[phase], abs=0.05 * truth["total"])


def test_domains_that_wait_for_each_other(tmp_path, ocaml):
    """Nothing survives, so on one CPU nearly all that looks like collection is waiting."""
    text = """let churn () = while Sys.time () < 1. do
        for i = 1 to 100_000 do ignore (Sys.opaque_identity [i]) done done
      let () = let others = List.init 2 (fun _ -> Domain.spawn churn) in churn (); List.iter Domain.join others"""
    cpu = min(os.sched_getaffinity(0))
    path = record(tmp_path, "--", "taskset", "-c", cpu, ocaml("crowd", text, "5.3")).path
    result = report(path)
    assert result["gc"]["total"] < 0.1 * result["total"] < 0.5 * result["total"] < result["gc"]["domain_sync"]
    assert next(iter(rows(path, "--by", "category"))) == "Domain sync"


def test_the_compilers_components(tmp_path):
    (tmp_path / "unit.ml").write_text(projects.module_text(600))
    found = rows(record(tmp_path, "--", compilers.find("5.3").command, "-c", "unit.ml").path, "--by", "component")
    assert {"typing", "register allocation", "GC"} <= {name for name, (own, _) in found.items() if own > 0}
