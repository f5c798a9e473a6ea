"""--weight live and peak."""

import pytest

from support import PROGRAMS, compilers, matrix, profiler_cli
from support.commands import report, rows, run
from support.recording import record

# Live bytes rest on few samples, so these tests of the mechanism take more. known_faults has the default.
MANY = ["--alloc", "--max-overhead", "40"]
PHASES = """let[@inline never] small n = List.init n (fun i -> Sys.opaque_identity (i, i))
let[@inline never] large n = List.init n (fun _ -> Bytes.make 1_000_000 'x')
(* A block counts as live once a cycle that is known to have begun after its allocation has marked it. *)
let settle () = Gc.full_major (); Gc.major (); Unix.sleepf 0.05
let[@inline never] temporary () = let kept = large 100 in settle (); List.length kept
let () = ignore (small 3_000_000); settle ()
let () = ignore (temporary ()); settle ()
let lasting = large 30
let () = settle (); if Array.length Sys.argv > 1 then (Gc.compact (); settle ())"""


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.11", "4.14"))
def test_large_blocks_at_the_peak_and_at_the_end(tmp_path, ocaml, compiler):
    program = ocaml("phases", PHASES, compiler, libs=["unix"])
    path = record(tmp_path, *MANY, "--", program, env={"OCAMLRUNPARAM": "O=1000000"}).path
    assert report(path, "--weight", "live")["total"] == pytest.approx(30e6, rel=0.2)
    peak = rows(path, "--weight", "peak", "--focus", "Phases.temporary")
    assert peak["Phases.temporary"][1] == pytest.approx(100e6, rel=0.2)
    assert "Phases.temporary" not in rows(path, "--weight", "live")


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_a_compaction_is_reported(tmp_path, ocaml, compiler):
    recording = record(tmp_path, *MANY, "--", ocaml("phases", PHASES, compiler, libs=["unix"]), "compact")
    assert "a compaction moved it" in run("report", recording.path, "--weight", "live").stderr
    assert "a compaction moved it" not in run("report", recording.path, "--weight", "alloc").stderr


@pytest.mark.full
@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_live_bytes_tell_the_leaks_from_the_queue(tmp_path, compiler):
    program = compilers.find(compiler).build(tmp_path / "leak", [PROGRAMS / "leak.ml"], libs=["unix"])
    # Little churn and a small minor heap give about 1,000 live samples, so a share's standard deviation is under 0.02.
    recording = record(tmp_path, *MANY, "--", program, 8, 30, env={"OCAMLRUNPARAM": "s=32k"})
    truth = {name: int(size) for _, name, size in map(str.split, recording.stdout.splitlines())}
    live = report(recording.path, "--weight", "live")
    found = {row["name"]: row["self"] / live["total"] for row in live["rows"]}
    shares = {name: size / sum(truth.values()) for name, size in truth.items()}
    assert {name: found.get(f"Leak.{name}", 0) for name in truth} == pytest.approx(shares, abs=0.1)
    assert "Leak.churn" not in found
    promoted = {row["name"]: row for row in report(recording.path, "--weight", "promoted")["rows"]}
    assert promoted["Leak.queue"]["lifetime_ms"] < promoted["Leak.leak_a"]["lifetime_ms"] / 3
    assert 0 < promoted["Leak.queue"]["uncertainty"] < promoted["Leak.queue"]["self"] / 4
    with profiler_cli.loaded(recording.path) as query:
        retained = query("thread", "functions", "--thread", "t-0", "--strategy", "native-retained-allocations")
    seen = {row["name"]: row["totalSamples"] for row in retained["functions"]}
    assert seen["Leak.leak_a"] == pytest.approx(found["Leak.leak_a"] * live["total"], rel=0.02)
