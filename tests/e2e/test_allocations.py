import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, bpf_maps, compilers, profiler_cli, workloads
from support.commands import report, rows, run
from support.recording import read, record, running, sampling, validate, wait_until

COMPILERS = ["4.13", "5.3", *compilers.others()]
# More samples than by default, so that chance alone does not fail a test.
MORE, MOST = ["--max-overhead", "10"], ["--max-overhead", "40"]
# With this, the runtime prints its own counters as the program exits.
COUNTERS = {"OCAMLRUNPARAM": "v=0x400"}


def totals(recording, weight="alloc", *options):
    """In words, by the last part of the name."""
    found = rows(recording.path, "--weight", weight, *options)
    return {name.rpartition(".")[2]: total / 8 for name, (_, total) in found.items()}


def shares(words, *names):
    return [words.get(name, 0) / sum(words.get(name, 0) for name in names) for name in names]


def coverage(recording, kind):
    return recording.stats[f"{kind}_bytes_estimated"] / recording.stats[f"{kind}_bytes_counted"]


def printed_words(recording, kind="minor"):
    (words,) = re.findall(rf"^{kind}_words: (\d+)", recording.stderr, re.M)
    return int(words)


def estimated_words(recording, kind="minor"):
    """From the samples alone. A profile's totals are scaled to the runtime's counts, which hides a bias."""
    return recording.stats[f"{kind}_bytes_estimated"] / 8


def unscaled(recording, *names):
    """In words, for functions that between them do all of the minor allocation."""
    return [share * estimated_words(recording) for share in shares(totals(recording), *names)]


def record_checked(directory, *words, rel=0.1):
    """A recording whose estimate of the minor heap's words agrees with what the program printed."""
    recording = record(directory, "--alloc", *words, env=COUNTERS)
    assert estimated_words(recording) == pytest.approx(printed_words(recording), rel=rel)
    return recording


@pytest.fixture(scope="module")
def allocators(tmp_path_factory):
    @functools.cache
    def build(compiler):
        return compilers.find(compiler).build(tmp_path_factory.mktemp("a") / "run", [PROGRAMS / "allocators.ml"])

    return build


@pytest.mark.parametrize("compiler", [*COMPILERS, "4.11", "4.14"])
def test_alloc_split(tmp_path, workload, compiler):
    recording = record(tmp_path, "--alloc", *MOST, "--", workload("alloc_split", compiler), 5)
    printed = {site: int(words) for site, words in map(str.split, recording.stdout.splitlines())}
    assert {site: totals(recording)[site] for site in printed} == pytest.approx(printed, rel=0.1)
    minor = {site: printed[site] for site in ("site_60", "site_30", "site_10")}
    assert estimated_words(recording) == pytest.approx(sum(minor.values()), rel=0.06)
    assert unscaled(recording, *minor) == pytest.approx(list(minor.values()), rel=0.15)
    assert estimated_words(recording, "major") == pytest.approx(printed["site_major"], rel=0.1)
    assert coverage(recording, "minor") == pytest.approx(1, abs=0.05)
    assert (
        recording.profile.share([root == "_start" for root in recording.profile.roots()], "nativeAllocations") > 0.999
    )
    assert workloads.problems(recording.profile, "alloc_split", shares=False) == []


@pytest.mark.parametrize("compiler", COMPILERS)
def test_survivors(tmp_path, workload, compiler):
    recording = record_checked(tmp_path, "--", workload("survivors", compiler), 2, rel=0.2)
    assert shares(totals(recording), "churn", "keep") == pytest.approx([0.95, 0.05], abs=0.015)
    promoted = totals(recording, "promoted")
    assert promoted["keep"] >= 0.95 * promoted["_start"]
    survival = {row["name"]: row.get("survival") for row in report(recording.path, "--weight", "alloc")["rows"]}
    assert (survival["Survivors.keep"], survival["Survivors.churn"]) == pytest.approx((1, 0), abs=0.03)
    assert re.search(r"allocated .*\(coverage \d+%\) minor", recording.stderr)

    validate(recording.profile.json, "profile.schema.json")
    counters = {counter["name"]: sum(counter["samples"]["count"]) for counter in recording.profile.json["counters"]}
    assert counters["Allocation"] == recording.stats["minor_bytes_counted"]
    assert counters["Allocation"] / 8 == pytest.approx(printed_words(recording), rel=0.05)
    assert (
        counters["Heap size"] > 200_000 * 30 * 8 and counters["Minor collections"] > counters["Major collections"] > 0
    )
    with profiler_cli.loaded(recording.path) as query:
        assert len(query("counter", "list")["counters"]) == 6
        functions = query("thread", "functions", "--thread", "t-0", "--strategy", "native-allocations")["functions"]
    seen = {row["name"]: row["totalSamples"] for row in functions}
    assert seen["Survivors.keep"] / 8 == pytest.approx(totals(recording)["keep"], rel=0.02)

    run("convert", recording.path, "--weight", "promoted", "-o", tmp_path / "promoted.folded")
    assert report(tmp_path / "promoted.folded")["total"] == report(recording.path, "--weight", "promoted")["total"]
    diff = run("diff", recording.path, recording.path, "--weight", "alloc", "--fail-above", "0").stdout
    # The unit depends on how much this machine allocates in two seconds.
    ((amount, unit),) = re.findall(r"^ *([\d.]+) ([MG]B) .* total$", diff, re.M)
    total = report(recording.path, "--weight", "alloc")["total"]
    assert float(amount) * {"MB": 1e6, "GB": 1e9}[unit] == pytest.approx(total, rel=0.01)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_estimate_of_promotion(tmp_path, workload, compiler):
    # Nearly all of its blocks are promoted, so there are enough samples to tell a bias from chance.
    recording = record_checked(tmp_path, *MOST, "--", workload("gc_heavy", compiler), 1, rel=0.2)
    assert estimated_words(recording, "promoted") == pytest.approx(printed_words(recording, "promoted"), rel=0.2)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_mutation_is_not_allocation(tmp_path, allocators, compiler):
    script = f"{allocators(compiler)} mutate 0.7; touch done; read line; true"
    # In a heap this small, the watchpoints often land on the cells.
    env = {**os.environ, "OCAMLRUNPARAM": "s=4k"}
    with sampling(tmp_path, "--alloc", *MORE, "--", "sh", "-c", script, stdin=subprocess.PIPE, env=env) as profiler:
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


@pytest.mark.parametrize("compiler", COMPILERS)
def test_merged_allocations_go_to_their_lines(tmp_path, allocators, compiler):
    recording = record_checked(tmp_path, *MOST, "--", allocators(compiler), "merged", 2, rel=0.15)
    lines = {name: own for name, (own, _) in rows(recording.path, "--weight", "alloc", "--by", "line").items()}
    names = [f"allocators.ml:{line} in Allocators.merged" for line in (13, 14)]
    assert shares(lines, *names) == pytest.approx([0.25, 0.75], abs=0.07)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_c_stubs_and_words_that_are_never_written(tmp_path, allocators, compiler):
    recording = record_checked(tmp_path, *MOST, "--", allocators(compiler), "stubs", 2, rel=0.15)
    expected = [0.25, 0.25, 0.25, 0.25, 0]
    assert shares(totals(recording), "in_ocaml", "in_c", "blank", "to_fill", "fill") == pytest.approx(
        expected, abs=0.07
    )


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_resized_heap(tmp_path, allocators, compiler):
    recording = record(tmp_path, "--alloc", *MOST, "--", allocators(compiler), "resize", 0)
    assert unscaled(recording, "first", "second") == pytest.approx([1.8e9, 1.8e9], rel=0.3)
    words = totals(recording)
    assert [words["first"], words["second"]] == pytest.approx([1.8e9, 1.8e9], rel=0.25)


def test_a_heap_that_forced_collections_keep_nearly_empty(tmp_path, allocators):
    forced = record(tmp_path, "--alloc", *MOST, "--", allocators("4.13"), "forced", 2, env=COUNTERS)
    assert shares(totals(forced), "first", "second") == pytest.approx([0.5, 0.5], abs=0.12)
    # A hit takes as long as many of these passes, so the samples fall short. That must not go unsaid.
    assert 0.5 < estimated_words(forced) / printed_words(forced) < 1.15
    is_whole = totals(forced)["_start"] == pytest.approx(printed_words(forced), rel=0.1)
    assert is_whole != bool(re.search("the samples account for .* allocated in minor heaps", forced.stderr))


def test_large_blocks_too_fast_to_see_them_all(tmp_path, allocators):
    recording = record(tmp_path, "--alloc", *MORE, "--", allocators("4.13"), "large", 0)
    assert shares(totals(recording), "tight", "leisurely") == pytest.approx([0.5, 0.5], abs=0.1)
    # Two million blocks of 502 words, and twenty thousand of 50,002.
    assert estimated_words(recording, "major") == pytest.approx(2e6 * 502 + 2e4 * 50_002, rel=0.1)
    sites = report(recording.path, "--weight", "alloc", "-n", 2)["rows"]
    assert {(row["name"], "survival" in row) for row in sites} == {
        ("Allocators.tight", False),
        ("Allocators.leisurely", False),
    }


def test_few_samples_come_with_a_warning(tmp_path, workload):
    recording = record(tmp_path, "--alloc", "--", workload("survivors"), 0.1)
    assert re.search("promot.* (rough|biased)", run("report", recording.path, "--weight", "promoted").stderr)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_against_memprof(tmp_path, allocators, compiler):
    recording = record_checked(tmp_path, *MOST, "--", allocators(compiler), "memprof", 2)
    theirs = {site: int(count) for site, count in map(str.split, recording.stdout.splitlines())}
    assert len(theirs) == 4
    assert shares(totals(recording), *theirs) == pytest.approx(shares(theirs, *theirs), abs=0.04)


@pytest.mark.parametrize(("compiler", "module"), [("5.3", "Domain"), ("5.3", "Thread"), ("4.13", "Thread")])
def test_four_workers(tmp_path, ocaml, compiler, module):
    spawn = "Domain.spawn f" if module == "Domain" else "Thread.create f ()"
    text = f"let spawn f = {spawn}\nlet join = {module}.join\n" + (PROGRAMS / "allocators_parallel.ml").read_text()
    recording = record(tmp_path, "--alloc", *MOST, "--", ocaml("four", text, compiler, libs=["unix", "threads"]))
    assert shares(totals(recording), "one", "two", "three", "four") == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.03)
    # The workers have ten shares and their warm-ups four. A share is 80 million pairs, each with its header.
    assert estimated_words(recording) == pytest.approx(14 * 80e6 * 3, rel=0.15)


def test_coqc_against_the_runtimes_own_figures(tmp_path):
    source = workloads.coq_file("List.v", tmp_path)
    recording = record_checked(tmp_path, "--", "coqc", "-q", source, rel=0.15)
    printed = {kind: printed_words(recording, kind) for kind in ("minor", "promoted")}
    # Few samples are promoted, and chance alone moves this by a sixth.
    assert 0.4 < estimated_words(recording, "promoted") / printed["promoted"] < 2
    assert totals(recording, "alloc", "--ignore", "caml_alloc_shr")["_start"] == pytest.approx(
        printed["minor"], rel=0.1
    )
    assert totals(recording, "promoted")["_start"] == pytest.approx(printed["promoted"], rel=0.1)
    assert coverage(recording, "minor") == pytest.approx(1, abs=0.1)
    assert "unmarshalled" in run("report", recording.path, "--weight", "alloc").stderr


def test_nothing_stays_armed_after_a_kill(tmp_path, workload):
    with running(workload("alloc_split"), 4, stdout=subprocess.PIPE) as target:
        while "alloc_split" not in Path(f"/proc/{target.pid}/maps").read_text():
            pass
        with sampling(tmp_path, "--alloc", "--pid", target.pid) as first:
            assert "debug registers are taken" in record(tmp_path, "--alloc", "--pid", target.pid, "-d", 0.2).stderr
            first.kill()
            first.wait()
        recording = record(tmp_path, "--alloc", "--pid", target.pid, "-d", 0.3)
        assert totals(recording)["site_60"] > 0
        assert target.wait() == 0 and len(target.stdout.readlines()) == 4


def test_time_is_still_sampled_where_allocation_cannot_be(tmp_path, workload):
    debugger = tmp_path / "debugger"
    subprocess.run(["cc", PROGRAMS / "take_debug_registers.c", "-o", debugger], check=True)
    script = f"{debugger} {workload('survivors')} 0.3; {workload('split', '4.10')} 0.3"
    recording = record(tmp_path, "--alloc", "--", "sh", "-c", script)
    assert "only time is sampled in survivors: its debug registers are taken" in recording.stderr
    assert re.search("only time is sampled in split: .*4.10.* is unknown", recording.stderr)
    assert workloads.share(recording.profile, "root") > 0.8 and recording.stats["allocation_samples"] == 0
