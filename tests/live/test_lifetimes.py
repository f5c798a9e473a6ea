"""--weight live at the default settings, and the holds that it takes. tests/quick has the peak."""

import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import matrix, profiler_cli
from support.commands import report, rows, run
from support.heaps import THREADS, build, ready, roots, truths
from support.recording import read, record, sampling, wait_until

BALLAST = """let kept = List.init (int_of_string Sys.argv.(1)) (fun _ -> Bytes.make 1_000_000 'x')
let () = print_endline "ready"; while true do ignore (Sys.opaque_identity (List.rev kept)) done"""
WRITER = """let kept = ref Bytes.empty
let () =
  while Sys.time () < 0.2 do ignore (Sys.opaque_identity (List.init 10_000 ref)) done;
  Printf.printf "%d\\n%!" (Unix.getpid ());
  while read_line () = "write" do
    kept := Bytes.make 8_000_000 'x';
    Printf.printf "%d\\n%!" (Unix.single_write Unix.stdout !kept 0 60_000)
  done"""


def check_roots(path, module, truth):
    """A root's bytes are in the row of the one function that fills it, or by chance in the root's own row."""
    found = {name: own for name, (own, _) in rows(path, "--weight", "live", "--hide", "Stdlib").items() if own}
    for (function, root), size in truth.items():
        settled = found.get(f"{module}.{function}", 0) + found.get(f"[held by {module}.{root}]", 0)
        assert settled == pytest.approx(size, rel=0.03), (function, found)
    return found


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.11", "4.14"))
def test_what_samples_alone_would_miss(tmp_path, compiler):
    recording = record(tmp_path, "--alloc", "--", build(tmp_path, "keepers", compiler, ["unix"]), 0)
    truth = {("leak", "leaked"): 48e6, ("load", "loaded"): 32e6, ("finish", "finished"): 24e6}
    found = check_roots(recording.path, "Keepers", truth)
    assert found["[Bigarray data of Keepers.buffer]"] == pytest.approx(8e6, rel=0.01)
    assert sum(found.values()) == pytest.approx(112e6, rel=0.01)


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_live_bytes_tell_the_leaks_from_the_queue(tmp_path, compiler):
    recording = record(tmp_path, "--alloc", "--", build(tmp_path, "leak", compiler, ["unix"]), 1, 30)
    truth = truths(recording.stdout)
    holders = {"leak_a": "kept_a", "leak_b": "kept_b", "queue": "ring"}
    found = check_roots(recording.path, "Leak", {pair: truth[pair[0]] for pair in holders.items()})
    assert "Leak.churn" not in found


@pytest.mark.full
@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_lifetimes_and_the_viewers_retained_memory(tmp_path, compiler):
    # Little churn and a small minor heap give about 1,000 live samples.
    words = ["--alloc", "--max-overhead", 40, "--", build(tmp_path, "leak", compiler, ["unix"]), 8, 30]
    recording = record(tmp_path, *words, env={"OCAMLRUNPARAM": "s=32k"})
    promoted = {row["name"]: row for row in report(recording.path, "--weight", "promoted")["rows"]}
    assert promoted["Leak.queue"]["lifetime_ms"] < promoted["Leak.leak_a"]["lifetime_ms"] / 3
    assert 0 < promoted["Leak.queue"]["uncertainty"] < promoted["Leak.queue"]["self"] / 4
    with profiler_cli.loaded(recording.path) as query:
        retained = query("thread", "functions", "--thread", "t-0", "--strategy", "native-retained-allocations")
    seen = {row["name"]: row["totalSamples"] for row in retained["functions"]}
    assert seen["Leak.leak_a"] > seen["Leak.leak_b"] > seen.get("Leak.queue", 0)


def test_a_large_process_that_was_attached_to_is_held_only_with_pause(tmp_path, ocaml):
    with ready(ocaml("ballast", BALLAST), 1500) as (process, _):
        recording = record(tmp_path, "--alloc", "--pid", process.pid, "-d", 0.3)
        assert recording.stats["snapshots"] == 0
        assert "no snapshot settled the live bytes" in recording.stderr and "--pause" in recording.stderr


def test_what_is_older_than_the_recording_has_its_roots_row(tmp_path, ocaml):
    with ready(ocaml("ballast", BALLAST), 30) as (process, _):
        path = record(tmp_path, "--alloc", "--pause", "--pid", process.pid, "-d", 0.3).path
    assert roots(path, "--weight", "live")["[held by Ballast.kept]"] == pytest.approx(30e6, rel=0.02)
    assert run("report", path, "--weight", "live").stderr == ""


@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_no_system_call_fails_or_returns_early(tmp_path, compiler):
    """The recording ends before the command does, so its last snapshot is of running threads."""
    words = ["--alloc", "-d", 1, "--", build(tmp_path, "system_calls", compiler, THREADS), 40]
    with sampling(tmp_path, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as profiler:
        wait_until((tmp_path / "stats.json").exists)
        assert int(profiler.communicate("")[0].split()[-1]) > 0 and profiler.returncode == 0
    assert report(read(tmp_path).path, "--weight", "live")["total"] == pytest.approx(40e6, rel=0.05)


def status(pid, key):
    return Path(f"/proc/{pid}/status").read_text().split(f"{key}:")[1].split()[0]


def test_an_ignored_signal_does_not_cut_a_blocked_write_short(tmp_path, ocaml):
    """The command is let go while it is blocked, and is attached to again in time for its exit."""
    words = ["--alloc", "--", ocaml("writer", WRITER, libs=["unix"])]
    with sampling(tmp_path, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as profiler:
        command = int(profiler.stdout.readline())
        wait_until(lambda: status(command, "TracerPid") != "0")
        fcntl.fcntl(profiler.stdout, fcntl.F_SETPIPE_SZ, 4096)
        print("write", file=profiler.stdin, flush=True)
        wait_until(lambda: status(command, "TracerPid") == "0")
        os.kill(command, signal.SIGWINCH)
        assert profiler.stdout.readline().endswith("x60000\n")
        wait_until(lambda: status(command, "TracerPid") != "0")
        profiler.communicate("exit\n")
    assert report(read(tmp_path).path, "--weight", "live")["total"] == pytest.approx(8e6, rel=0.05)
    assert read(tmp_path).stats["snapshots"] > 0


def test_ctrl_z_suspends_both_and_a_killed_profiler_leaves_the_command_running(tmp_path, ocaml):
    words = ["--alloc", "--", ocaml("ballast", BALLAST), 30]
    with sampling(tmp_path, *words, stdout=subprocess.PIPE, process_group=0) as profiler:
        assert profiler.stdout.readline() == "ready\n"
        children = Path(f"/proc/{profiler.pid}/task/{profiler.pid}/children").read_text().split()
        (command,) = (int(pid) for pid in children if status(pid, "Name") == "ballast")
        try:
            wait_until(lambda: status(command, "TracerPid") != "0")
            os.killpg(profiler.pid, signal.SIGTSTP)
            wait_until(lambda: status(profiler.pid, "State") == "T" and status(command, "State") in "Tt")
            os.killpg(profiler.pid, signal.SIGCONT)
            wait_until(lambda: status(command, "State") == "R")
            profiler.kill()
            wait_until(lambda: status(command, "TracerPid") == "0" and status(command, "State") == "R")
        finally:
            os.kill(command, signal.SIGKILL)
