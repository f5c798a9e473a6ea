import ctypes
import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, bpf_maps, compilers, matrix, workloads
from support.allocations import (
    estimated_words,
    likely_shares,
    likely_total,
    printed_words,
    shares,
    survival_rates,
    totals,
)
from support.commands import report, rows
from support.recording import cpu_seconds, read, record, running, sampling, wait_until

# With this, the runtime prints its own counters as the program exits.
COUNTERS = {"OCAMLRUNPARAM": "v=0x400"}


def record_checked(directory, *words):
    """A recording whose estimate of the minor heap's words agrees with what the program printed."""
    recording = record(directory, "--alloc", *words, env=COUNTERS)
    assert estimated_words(recording) == likely_total(recording, printed_words(recording.stderr))
    return recording


@pytest.fixture(scope="module")
def allocators(tmp_path_factory):
    @functools.cache
    def build(compiler):
        return compilers.find(compiler).build(tmp_path_factory.mktemp("a") / "run", [PROGRAMS / "allocators.ml"])

    return build


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.11", "4.14"))
def test_alloc_split(tmp_path, workload, compiler, budget):
    recording = record(tmp_path, "--alloc", *budget, "--", workload("alloc_split", compiler), 5 if budget else 2)
    printed = {site: int(words) for site, words in map(str.split, recording.stdout.splitlines())}
    whole, minor = sum(printed.values()), sum(printed.values()) - printed["site_major"]
    assert shares(totals(recording), *printed) == likely_shares(recording, *shares(printed, *printed))
    assert estimated_words(recording) == likely_total(recording, minor, minor / whole)
    assert estimated_words(recording, "major") == likely_total(recording, whole - minor, 1 - minor / whole)
    roots = recording.profile.roots()
    assert [recording.profile.share([root != "_start" for root in roots], "nativeAllocations")] == likely_shares(
        recording, workloads.INCOMPLETE_SHARE
    )
    assert workloads.problems(recording.profile, "alloc_split", shares=False) == []


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_survivors(tmp_path, workload, compiler, budget):
    recording = record_checked(tmp_path, *budget, "--", workload("survivors", compiler), 2)
    assert shares(totals(recording), "churn", "keep") == likely_shares(recording, 0.95, 0.05)
    # Every block of `keep` survives. Of those of `churn`, only one that a collection finds in a register does.
    survival = survival_rates(recording)
    assert survival.get("Survivors.keep", 1) > 0.5 > survival["Survivors.churn"]
    assert recording.stats["minor_bytes_counted"] / 8 == pytest.approx(printed_words(recording.stderr), rel=0.05)


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_the_estimate_of_promotion(tmp_path, workload, compiler, budget):
    # Nearly all of its blocks are promoted, so there are enough samples to tell a bias from chance.
    recording = record_checked(tmp_path, *budget, "--", workload("gc_heavy", compiler), 1.5)
    minor, promoted = (printed_words(recording.stderr, kind) for kind in ("minor", "promoted"))
    assert estimated_words(recording, "promoted") == likely_total(recording, promoted, promoted / minor)


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_mutation_is_not_allocation(tmp_path, allocators, compiler):
    script = f"{allocators(compiler)} mutate 0.7; touch done; read line; true"
    # In a heap this small, the watchpoints often land on the cells.
    env = {**os.environ, "OCAMLRUNPARAM": "s=4k"}
    with sampling(tmp_path, "--alloc", "--", "sh", "-c", script, stdin=subprocess.PIPE, env=env) as profiler:
        wait_until((tmp_path / "done").exists)
        heap = bpf_maps.bpftool("lookup", "id", bpf_maps.find(profiler.pid, "heaps"), "key", *"0000")
        profiler.stdin.close()
        assert profiler.wait() == 0
    # The program allocates about 500 words and never collects, so only writes to the cells can trap this often.
    assert heap["formatted"]["value"]["counts"]["minor_traps"]["count"] > 500
    recording = read(tmp_path)
    assert recording.stats["allocation_ns"] > 0
    assert workloads.share(recording.profile, "mutate") > 0.5
    assert (
        recording.profile.share([n > 0 for n in workloads.count(recording.profile, "mutate")], "nativeAllocations") == 0
    )


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_mutation_of_the_newest_blocks_is_not_allocation(tmp_path, ocaml, compiler):
    """The blocks are allocated after the last tick, so the watchpoint often lands on one that is already there."""
    text = """let[@inline never] make () = List.init 40 (fun i -> ref (Sys.opaque_identity i))
      let[@inline never] rec mutate cells i = match cells with [] -> () | cell :: rest -> cell := i; mutate rest i
      let () = while Sys.time () < 1.5 do let cells = make () in for i = 1 to 5000 do mutate cells i done done"""
    program = ocaml("dwell", text, compiler)
    found = totals(record(tmp_path, "--alloc", "--max-overhead", 40, "--", program, env={"OCAMLRUNPARAM": "s=4k"}))
    assert "mutate" not in found and found["entry"] > 0


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_merged_allocations_go_to_their_lines(tmp_path, allocators, compiler, budget):
    recording = record_checked(tmp_path, *budget, "--", allocators(compiler), "merged", 2)
    lines = {name: own for name, (own, _) in rows(recording.path, "--weight", "alloc", "--by", "line").items()}
    names = [f"allocators.ml:{line} in Allocators.merged" for line in (13, 14)]
    assert shares(lines, *names) == likely_shares(recording, 0.25, 0.75)


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_c_stubs_and_words_that_are_never_written(tmp_path, allocators, compiler, budget):
    recording = record_checked(tmp_path, *budget, "--", allocators(compiler), "stubs", 2)
    found = shares(totals(recording), "in_ocaml", "in_c", "blank", "to_fill", "fill")
    assert found == [*likely_shares(recording, 0.25, 0.25, 0.25, 0.25), 0]


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_a_resized_heap(tmp_path, allocators, compiler, budget):
    recording = record(tmp_path, "--alloc", *budget, "--", allocators(compiler), "resize", 0)
    assert estimated_words(recording) == likely_total(recording, 3.6e9)
    assert shares(totals(recording), "first", "second") == likely_shares(recording, 0.5, 0.5)


def test_a_heap_that_forced_collections_keep_nearly_empty(tmp_path, allocators, budget):
    forced = record(tmp_path, "--alloc", *budget, "--", allocators("4.13"), "forced", 2, env=COUNTERS)
    assert shares(totals(forced), "first", "second") == likely_shares(forced, 0.5, 0.5)
    # A hit takes as long as many of these minor cycles, so the samples fall short. That must not go unsaid.
    printed = printed_words(forced.stderr)
    assert likely_total(forced, 0.75 * printed).low < estimated_words(forced) < likely_total(forced, printed).high
    is_warned = "coverage" in {diagnostic["kind"] for diagnostic in forced.stats["diagnostics"]}
    assert is_warned or totals(forced)["_start"] == pytest.approx(printed, rel=0.1)


def test_large_blocks_too_fast_to_see_them_all(tmp_path, allocators, budget):
    recording = record(tmp_path, "--alloc", *budget, "--", allocators("4.13"), "large", 0)
    assert shares(totals(recording), "tight", "leisurely") == likely_shares(recording, 0.5, 0.5)
    # Two million blocks of 502 words, and twenty thousand of 50,002.
    assert estimated_words(recording, "major") == likely_total(recording, 2e6 * 502 + 2e4 * 50_002)
    sites = report(recording.path, "--weight", "alloc", "-n", 2)["rows"]
    assert {(row["name"], "survival" in row) for row in sites} == {
        ("Allocators.tight", False),
        ("Allocators.leisurely", False),
    }


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_against_memprof(tmp_path, allocators, compiler, budget):
    recording = record_checked(tmp_path, *budget, "--", allocators(compiler), "memprof", 2)
    theirs = {site: int(count) for site, count in map(str.split, recording.stdout.splitlines())}
    assert len(theirs) == 4
    assert shares(totals(recording), *theirs) == likely_shares(recording, *shares(theirs, *theirs))


@pytest.mark.parametrize(
    ("compiler", "module"), [("5.3", "Thread"), ("4.13", "Thread"), *matrix.full(("5.3", "Domain"))]
)
def test_four_workers(tmp_path, ocaml, compiler, module, budget):
    spawn = "Domain.spawn f" if module == "Domain" else "Thread.create f ()"
    text = f"let spawn f = {spawn}\nlet join = {module}.join\n" + (PROGRAMS / "allocators_parallel.ml").read_text()
    recording = record(tmp_path, "--alloc", *budget, "--", ocaml("four", text, compiler, libs=["unix", "threads"]))
    assert shares(totals(recording), "one", "two", "three", "four") == likely_shares(recording, 0.1, 0.2, 0.3, 0.4)
    # The workers have ten shares and their warm-ups four. A share is 80 million pairs, each with its header.
    assert estimated_words(recording) == likely_total(recording, 14 * 80e6 * 3)


def test_coqc_against_the_runtimes_own_figures(tmp_path):
    recording = record_checked(tmp_path, "--", "coqc", "-q", workloads.coq_file("List.v", tmp_path))
    minor, promoted = (printed_words(recording.stderr, kind) for kind in ("minor", "promoted"))
    assert estimated_words(recording, "promoted") == likely_total(recording, promoted, promoted / minor)
    counted = [recording.stats[f"{kind}_bytes_counted"] / 8 for kind in ("minor", "promoted")]
    assert counted == pytest.approx([minor, promoted], rel=0.1)
    major = printed_words(recording.stderr, "major") - promoted
    assert totals(recording)["_start"] == likely_total(recording, minor + major)
    assert estimated_words(recording, "major") == pytest.approx(major, rel=0.2), "most of it is unmarshalled"


def test_nothing_stays_armed_after_a_kill(tmp_path, workload):
    with running(workload("alloc_split"), 4, stdout=subprocess.PIPE) as target:
        while "alloc_split" not in Path(f"/proc/{target.pid}/maps").read_text():
            pass
        with sampling(tmp_path, "--alloc", "--pid", target.pid) as first:
            assert "debug registers are taken" in record(tmp_path, "--alloc", "--pid", target.pid, "-d", 0.2).stderr
            first.kill()
            first.wait()
        recording = record(tmp_path, "--alloc", "--pid", target.pid, "-d", 0.7)
        assert totals(recording)["site_60"] > 0
        assert target.wait() == 0 and len(target.stdout.readlines()) == 4


def test_a_domain_whose_debug_registers_are_freed_late(tmp_path, ocaml):
    """A helper that ocsampled spawns has copies of its descriptors until its exec. The test keeps such copies."""
    text = """let gate = Semaphore.Binary.make false and stop = Atomic.make false
let[@inline never] work () = while not (Atomic.get stop) do ignore (Sys.opaque_identity (ref 1)) done
let worker = Domain.spawn (fun () -> Semaphore.Binary.acquire gate; work ())
let pause text = print_endline text; ignore (read_line ())
let () = pause "ready"; for i = 1 to 100_000_000 do ignore (Sys.opaque_identity (ref i)) done
let () = pause "warm"; Semaphore.Binary.release gate; pause "open"; Atomic.set stop true; Domain.join worker
"""
    pidfd_getfd = functools.partial(ctypes.CDLL(None).syscall, 438)
    with running(ocaml("late", text, "5.3"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with sampling(tmp_path, "--alloc", "--pid", target.pid) as profiler:
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "warm\n"
            handle = os.pidfd_open(profiler.pid)
            copies = [pidfd_getfd(handle, int(name), 0) for name in os.listdir(f"/proc/{profiler.pid}/fd")]
            before = cpu_seconds_of_threads(target.pid)
            print(file=target.stdin, flush=True)
            wait_until(lambda: cpu_seconds_of_threads(target.pid) > before + 0.1)
            for fd in [handle, *(copy for copy in copies if copy >= 0)]:
                os.close(fd)
            before = cpu_seconds_of_threads(target.pid)
            wait_until(lambda: cpu_seconds_of_threads(target.pid) > before + 0.5)
            print(file=target.stdin, flush=True)
            summary = profiler.communicate()[1]
    assert "registers are taken" not in summary and totals(read(tmp_path))["work"] > 0


def cpu_seconds_of_threads(pid):
    return sum(cpu_seconds(int(thread.name)) for thread in Path(f"/proc/{pid}/task").iterdir())


def test_time_is_still_sampled_where_allocation_cannot_be(tmp_path, workload):
    debugger = tmp_path / "debugger"
    subprocess.run(["cc", PROGRAMS / "take_debug_registers.c", "-o", debugger], check=True)
    script = f"{debugger} {workload('survivors')} 0.3; {workload('split', '4.10')} 0.3"
    recording = record(tmp_path, "--alloc", "--", "sh", "-c", script)
    assert "only time is sampled in survivors: its debug registers are taken" in recording.stderr
    assert re.search("only time is sampled in split: .*4.10.* is unknown", recording.stderr)
    assert workloads.share(recording.profile, "root") > 0.8 and recording.stats["allocation_samples"] == 0
