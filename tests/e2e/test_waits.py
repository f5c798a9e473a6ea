"""--wall, held to the clocks of the programs themselves."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest

from support import PROGRAMS, compilers, profiler_cli
from support.commands import fails, report, rows, run
from support.recording import record, running, stolen_seconds, validate
from support.service import ALICE

COMPILERS = ["4.13", "5.3", *compilers.others()]


def build(tmp_path, name, compiler="4.13"):
    return compilers.find(compiler).build(tmp_path / name, [PROGRAMS / f"{name}.ml"], libs=["unix", "threads"])


def truths(text):
    return {name: float(value) for _, name, value in map(str.split, text.splitlines())}


def seconds(path, *options, weight="wall", column=1):
    return {name: weights[column] / 1e9 for name, weights in rows(path, "--weight", weight, *options).items()}


def kinds(path, function):
    return seconds(path, "--by", "category", "--focus", function, weight="wait", column=0)


@pytest.mark.parametrize("compiler", [*COMPILERS, "4.14"])
def test_each_function_has_its_wall_time_and_kind(tmp_path, compiler):
    # At this rate, 5% of the 0.4 s that the program computes for is over five standard deviations.
    recording = record(tmp_path, "-F", 4999, "--wall", "--", build(tmp_path, "waits", compiler), 6)
    truth, found = truths(recording.stdout), seconds(recording.path)
    assert {name: found[f"Waits.{name}"] for name in truth} == pytest.approx(truth, rel=0.05)
    waits = report(recording.path, "--weight", "wait")
    assert waits["unit"] == "ns" and waits["incomplete"] < 0.001 * waits["total"]
    expected = {"sleep": "Sleep", "pipe": "Input and output", "child": "Child process", "lock": "Mutex or condition"}
    for name, kind in expected.items():
        assert next(iter(kinds(recording.path, f"Waits.in_{name}$"))) == kind
    assert not any("caml_thread_tick" in name for name in seconds(recording.path, weight="wait"))
    assert re.search(r"waits .*\n(.*\n)*.*Sleep, in Waits.in_sleep", recording.stderr)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_runtime_lock(tmp_path, compiler):
    program = build(tmp_path, "contention", compiler)
    subprocess.run(["strip", program], check=True)
    recording = record(tmp_path, "--wall", "--", program, 2, 1)
    truth, found = truths(recording.stdout), kinds(recording.path, "Contention.request")
    assert found["Sleep"] == pytest.approx(truth["sleep"], rel=0.1)
    assert found["Runtime lock"] + found.get("No free CPU", 0) == pytest.approx(
        truth["request"] - truth["sleep"], rel=0.05
    )
    assert found["Runtime lock"] > 1


def test_cpu_time_and_waits_add_up_with_more_threads_than_cores(tmp_path, ocaml):
    text = """let spin () = let stop = Unix.gettimeofday () +. 100. in while Unix.gettimeofday () < stop do () done
    let () = for _ = 1 to 4 do ignore (Domain.spawn spin) done; print_endline "ready"; Unix.sleep 100"""
    cpu = min(os.sched_getaffinity(0))
    with running("taskset", "-c", cpu, ocaml("spin", text, "5.3", libs=["unix"]), stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        before = stolen_seconds()
        # Each thread gets 3,750 samples, whose noise is 0.4% of its life.
        recording = record(tmp_path, "--wall", "-F", 4999, "--pid", target.pid, "-d", 3)
        stolen = stolen_seconds() - before
    life = recording.stats["duration_ns"] / 1e9
    # The main thread's one wait began before the recording, and outlasts it. Backup threads are left out.
    threads = seconds(recording.path, "--by", "thread").values()
    assert len(threads) == 5 and 0.98 * life - stolen < min(threads) <= max(threads) < 1.02 * life
    assert kinds(recording.path, "Spin.spin")["No free CPU"] > 0.7 * 4 * life
    assert seconds(recording.path, "--from", 1, "--to", 1.5)["Spin.entry"] == pytest.approx(0.5)


def test_short_waits_are_thinned_fairly(tmp_path, ocaml):
    """A virtual machine's timers fire about 10 µs late, and so miss that much of the time after each sleep."""
    text = """let[@inline never] short () = Unix.sleepf 0.0001; 0 and long () = Unix.sleepf 0.0004; 0
    let time f sum = let start = Unix.gettimeofday () in ignore (f ()); sum := !sum +. Unix.gettimeofday () -. start
    let () = let a = ref 0. and b = ref 0. in
      while !a +. !b < 6. do for _ = 1 to 5 do time short a done; time (fun () -> 1 + long ()) b done;
      Printf.printf "truth short %f\\n" !a"""
    recording = record(tmp_path, "--wall", "--", ocaml("naps", text, libs=["unix"]))
    assert seconds(recording.path)["Naps.short"] == pytest.approx(truths(recording.stdout)["short"], rel=0.1)
    assert recording.profile.json["threads"][0]["samples"]["length"] < 16_000


def test_lwt(tmp_path):
    shutil.copy(PROGRAMS / "lwt_server.ml", tmp_path)
    words = "ocamlfind ocamlopt -g -thread -package lwt.unix -linkpkg lwt_server.ml -o server"
    subprocess.run(words.split(), cwd=tmp_path, check=True)
    path = record(tmp_path, "--wall", "--", tmp_path / "server").path
    assert kinds(path, "Lwt_main.run")["Idle"] == pytest.approx(0.6, rel=0.1)
    assert kinds(path, "Lwt_server.blocking_handler")["Sleep"] == pytest.approx(0.4, rel=0.1)


@pytest.mark.sanitized
def test_waits_in_every_format_and_through_the_service(tmp_path, service):
    service.start()
    result = service.run(
        service.ocsampled,
        "--socket",
        service.socket,
        "--wall",
        "--",
        service.share(build(tmp_path, "contention")),
        1,
        0,
        user=ALICE,
    )
    path = service.directory / "profile.json.gz"
    total = seconds(path)["Contention.request"]
    assert total == pytest.approx(truths(result.stdout)["request"], rel=0.1)
    for ending in ("json", "pb.gz", "svg", "folded"):
        run("convert", path, "--weight", "wall", "-o", tmp_path / f"copy.{ending}")
    assert seconds(tmp_path / "copy.json")["Contention.request"] == total
    validate(json.loads((tmp_path / "copy.json").read_text()), "profile.schema.json")
    with profiler_cli.loaded(path) as query:
        seen = {
            row["name"]: row["totalSamples"] for row in query("thread", "functions", "--thread", "t-0")["functions"]
        }
    assert seen["[Sleep]"] / 999 == pytest.approx(kinds(path, "Contention")["Sleep"], rel=0.01)


def test_without_wall_nothing_is_on_the_scheduler(tmp_path, ocaml):
    with running(ocaml("idle", "let () = Unix.sleep 100", libs=["unix"])) as target:
        time.sleep(0.2)
        recording = record(tmp_path, "--pid", target.pid, "-d", 0.2)
    assert (
        "on_timer" in recording.stats["verified_instructions"]
        and "on_switch" not in recording.stats["verified_instructions"]
    )
    assert "--wall" in recording.stderr and "ocsampled stacks" in recording.stderr
    fails(tmp_path, ["report", recording.path, "--weight", "wait"], "has no wait samples")


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_compaction_is_the_longest_pause(tmp_path, ocaml, compiler):
    text = """let kept = List.init 1_500_000 (fun i -> (i, i))
    let[@inline never] tidy () = Gc.compact (); 0
    let () = let start = Unix.gettimeofday () in let cpu = Sys.time () in ignore (tidy ());
      Printf.printf "%f %f" (Sys.time () -. cpu) (Unix.gettimeofday () -. start)"""
    recording = record(tmp_path, "--", ocaml("pause", text, compiler, libs=["unix"]))
    cpu_ms, wall_ms = (1000 * float(word) for word in recording.stdout.split())
    pauses = report(recording.path, "--pauses")["pauses"]
    assert (pauses[0]["kind"], pauses[0]["function"]) == ("compaction", "Pause.tidy")
    # A pause is split where its thread has no sample for 25 ms, which takes over 12 ms off the CPU.
    parts = [pause["duration_ms"] for pause in pauses if pause["kind"] == "compaction"]
    assert len(parts) <= 1 + max(wall_ms - cpu_ms, 0) / 12
    # Each end of a part is short by the gap to a tick, which is 1 ms on average.
    assert cpu_ms - 10 - 4 * len(parts) < sum(parts) < wall_ms + 2
    assert re.search(r"pauses .*compaction, in Pause.tidy", recording.stderr)
    assert "Pause.tidy" in run("report", recording.path, "--pauses").stdout
    validate(recording.profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        assert "GC pause" in json.dumps(query("thread", "markers", "--thread", "t-0"))
