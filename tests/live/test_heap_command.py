"""ocsampled heap -- COMMAND, which finds the peak of a batch run, and heap --core."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from support import OCSAMPLED, PROGRAMS, matrix
from support.commands import fails, report, rows, run
from support.heaps import THREADS, build, heap_bytes, ready, roots, snapshot, truths, wait_until_blocked


@pytest.fixture(scope="module", params=matrix.USUAL)
def peak(request, tmp_path_factory):
    return build(tmp_path_factory.mktemp("peak"), "peak", request.param)


def heap_of(directory, *words, status=0):
    return directory / "heap.json.gz", run("heap", *words, cwd=directory, status=status)


def test_the_peak_of_the_largest_process(tmp_path, peak):
    """The larger run is neither the first nor the last, and is reached through a fork and two execs."""
    script = f"{peak} 20 >/dev/null; (exec env {peak} 100); {peak} 30 >/dev/null; exit 3"
    path, result = heap_of(tmp_path, "--", "sh", "-c", script, status=3)
    truth = truths(result.stdout)
    assert 0.8 * truth["peak_stack"] <= rows(path)["Peak.optimise"][1] <= truth["peak_stack"]
    assert roots(path)["Peak.symbols"] == truth["peak_global"] + 16
    assert re.search(
        r"taken +at the peak, .* in peak .*\n +stack .*(\n.*)?Peak.optimise \(peak.ml:\d+\)", result.stderr
    )
    assert "warning" not in result.stderr


def test_at_the_exit(tmp_path, peak):
    path, result = heap_of(tmp_path, "--at", "exit", "--", peak, 50)
    assert roots(path)["Peak.symbols"] == truths(result.stdout)["exit_global"] + 16
    assert "Peak.optimise" not in rows(path) and "at the exit" in result.stderr


def test_a_program_that_runs_out_of_memory(tmp_path, ocaml):
    """The runtime aborts inside a minor collection."""
    text = "let rec grow list = grow (Array.make 20 0 :: list) let () = grow []"
    program = ocaml("greedy", text)
    path, _ = heap_of(tmp_path, "--", "sh", "-c", f"ulimit -v 150000; ulimit -c 0; exec {program}", status=128 + 6)
    assert 100e6 < rows(path)["Greedy.grow"][1] < 154e6


@pytest.mark.parametrize("compiler", ["4.13", pytest.param("5.3", marks=pytest.mark.sanitized)])
def test_a_program_that_is_killed(tmp_path, ocaml, compiler):
    text = """let[@inline never] die list = Unix.kill (Unix.getpid ()) Sys.sigkill; List.length list
    let () = ignore (Thread.create Unix.sleep 1000); ignore (die (List.init 1_000_000 Fun.id))"""
    program = ocaml("killed", text, compiler, libs=THREADS)
    path, _ = heap_of(tmp_path, "--at", "exit", "--", program, status=128 + 9)
    assert rows(path)["Killed.die"][1] == 24_000_000


@pytest.mark.parametrize(("depth", "turns"), [(23, 1), *matrix.full((26, 28))])
def test_coqc_names_its_sentence(tmp_path, depth, turns):
    """The long run holds its tree for long enough that a snapshot must have all of it."""
    source = (PROGRAMS / "Peak.v").read_text().replace("DEPTH", str(depth)).replace("TURNS", str(turns))
    (tmp_path / "Peak.v").write_text(source)
    path, result = heap_of(tmp_path, "--mark-output", "--", "coqc", "-time", "Peak.v")
    assert "marker    Peak.v:10 Definition held" in result.stderr and "warning" not in result.stderr
    live = 8 * int(re.search(r"live_words: *(\d+)", result.stdout)[1]) + 24 * 2**depth
    assert (0.98 if turns > 1 else 0.5) * live < heap_bytes(path) < 1.02 * live
    assert next(iter(rows(path, "--by", "marker"))).startswith("Peak.v:10")


@pytest.mark.full
def test_a_failed_snapshot_is_not_hidden_by_a_later_one(tmp_path, ocaml):
    text = """let _ = Unix.sigprocmask SIG_BLOCK [ Sys.sigurg; Sys.sigchld; 28 ]
    let[@inline never] hold list = while Sys.time () < 2.5 do () done; List.length list
    let () = ignore (hold (List.init 1_000_000 Fun.id))"""
    _, result = heap_of(tmp_path, "--", ocaml("deaf", text, libs=["unix"]))
    assert re.search("warning: the heap may have been larger.*blocks or handles every signal", result.stderr)


@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_an_exec_is_no_exit_and_an_exception_leaves_the_heap_whole(tmp_path, ocaml, compiler):
    text = """let kept = List.init (if Array.length Sys.argv = 1 then 1_000_000 else 100_000) Fun.id
    let () = ignore (Thread.create Unix.sleep 1000)
    let () = if Array.length Sys.argv = 1 then Unix.execv Sys.argv.(0) [| Sys.argv.(0); "again" |] else exit 0"""
    path, result = heap_of(tmp_path, "--at", "exit", "--", ocaml("twice", text, compiler, libs=THREADS))
    assert roots(path)["Twice.kept"] == 2_400_000 and "warning" not in result.stderr
    program = ocaml("raises", 'let () = ignore (Thread.self ()); failwith "x"', compiler, libs=THREADS)
    assert "warning" not in heap_of(tmp_path, "--at", "exit", "--", program, status=2)[1].stderr


def test_ctrl_z_reaches_the_commands_handler_before_we_are_suspended(tmp_path, ocaml):
    text = """let handler _ = print_endline "handled"; Unix.kill (Unix.getpid ()) Sys.sigstop
    let () = Sys.set_signal Sys.sigtstp (Signal_handle handler)
    let () = print_endline "ready"; ignore (read_line ())"""
    with ready(OCSAMPLED, "heap", "--", ocaml("stops", text, libs=["unix"]), cwd=tmp_path, process_group=0) as (job, _):
        os.killpg(job.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        assert job.stdout.readline() == "handled\n"
        os.killpg(job.pid, signal.SIGCONT)
        job.communicate("\n")
        assert job.returncode == 0


def test_a_command_with_no_heap(tmp_path):
    fails(tmp_path, ["heap", "--", "sh", "-c", "sleep 0.1"], "no native OCaml program")
    fails(tmp_path, ["heap", "--", "./missing"], "command not found")


def dump_core(directory, process):
    subprocess.run(["gcore", "-o", directory / "core", str(process.pid)], check=True, capture_output=True)
    return directory / f"core.{process.pid}"


@pytest.mark.parametrize("compiler", [pytest.param("4.13", marks=pytest.mark.sanitized), "5.3"])
def test_a_core_file_has_what_the_process_had(tmp_path, compiler):
    program = build(tmp_path, "holders", compiler, THREADS)
    with ready(program) as (process, _):
        wait_until_blocked(process)
        live, _ = snapshot(tmp_path, process, name="live")
        core = dump_core(tmp_path, process)
    path, result = heap_of(tmp_path, "--core", core)
    assert "warning" not in result.stderr
    assert rows(path, "--weight", "blocks") == rows(live, "--weight", "blocks")
    assert report(path, "--weight", "resident")["total"] < 1.1 * report(live, "--weight", "resident")["total"]
    assert rows(path)["[Bigarray data]"][1] == pytest.approx(8e6, rel=0.01)

    (tmp_path / "short").write_bytes(core.read_bytes()[:100_000])
    fails(tmp_path, ["heap", "--core", "short"], "cut short")
    fails(tmp_path, ["heap", "--core", "none"], "No such file")
    fails(tmp_path, ["heap", "--core", program], "not a core file")
    shutil.copy("/bin/true", program)
    fails(tmp_path, ["heap", "--core", core], "has changed since")
    program.unlink()
    fails(tmp_path, ["heap", "--core", core], "holders cannot be opened")
