"""Snapshots of busy programs at the default settings: each is exact, and none harms the program."""

import itertools
import signal
import subprocess
from pathlib import Path

import pytest

from support import OCSAMPLED, PROGRAMS, compilers, lwt, matrix
from support.commands import fails
from support.heaps import THREADS, build, heap_bytes, ready, roots, snapshot, wait_until_blocked
from support.recording import running, wait_until
from support.service import ALICE

MODES = ["map", "rebuilt", "resized", "marshal", "large", "compaction", "swap", "in_c", "deep", "threads"]
COUNTS = [2, *matrix.full(20)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Builds one of tests/programs once for each compiler."""
    built = {}

    def get(name, compiler):
        if (name, compiler) not in built:
            built[name, compiler] = build(tmp_path_factory.mktemp(name), name, compiler, THREADS)
        return built[name, compiler]

    return get


def check_exact(directory, words, count):
    with ready(*words) as (process, truth):
        for _ in range(count):
            path, summary = snapshot(directory, process)
            assert "warning" not in summary
            assert heap_bytes(path) == pytest.approx(truth["live"], rel=0.02), summary
        assert process.poll() is None
    return path


@pytest.mark.parametrize(
    ("mode", "compiler", "count"),
    [
        *((mode, compiler, 2) for mode, compiler in zip(MODES, itertools.cycle(matrix.USUAL))),
        *matrix.full(*itertools.product(MODES, [*matrix.USUAL, "4.14", *compilers.others()], [20])),
    ],
)
def test_a_busy_program_has_what_its_runtime_counts(tmp_path, program, mode, compiler, count):
    path = check_exact(tmp_path, [program("busy", compiler), mode], count)
    if mode == "threads":
        (name,) = (name for name, size in roots(path).items() if size > 100_000)
        assert name.startswith("[stacks of threads in Busy."), "like threads are one row"


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize(
    "mode", ["domains", "fibers", "spawning", "slow_ending", "slow_backup", "never_blocked", *matrix.full("ending")]
)
def test_busy_domains_and_fibers(tmp_path, program, mode, count):
    check_exact(tmp_path, [program("busy5", "5.3"), mode], count)


@pytest.mark.parametrize("count", COUNTS)
def test_a_busy_lwt_server(tmp_path, count):
    check_exact(tmp_path, [lwt.build(tmp_path, "busy_lwt")], count)


@pytest.mark.parametrize(
    ("mode", "compiler"), [("map", "4.13"), *matrix.full(("map", "5.3"), ("in_c", "4.13"), ("in_c", "5.3"))]
)
def test_a_process_that_was_stopped_anywhere_stays_stopped(tmp_path, program, mode, compiler):
    """SIGSTOP can land inside a minor collection, so a few pointers may be lost, but never in silence."""
    with ready(program("busy", compiler), mode) as (process, truth):
        status = Path(f"/proc/{process.pid}/status")
        for _ in range(3):
            process.send_signal(signal.SIGSTOP)
            wait_until(lambda: "(stopped)" in status.read_text())
            path, summary = snapshot(tmp_path, process)
            assert "led to no block" in summary or heap_bytes(path) == pytest.approx(truth["live"], rel=0.02)
            wait_until(lambda: "(stopped)" in status.read_text())
            process.send_signal(signal.SIGCONT)


def is_held(process):
    states = (path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/stat"))
    try:
        return any(") t " in state for state in states)
    except OSError:
        return False


@pytest.mark.parametrize("count", [4, *matrix.full(500)])
@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_no_system_call_fails_or_returns_early(tmp_path, program, compiler, count):
    """Every fourth time, ocsampled is killed as soon as a thread is seen to be held."""
    with ready(program("system_calls", compiler), 40) as (process, _):
        for index in range(count):
            with running(OCSAMPLED, "heap", "--pid", process.pid, cwd=tmp_path, stderr=subprocess.PIPE) as profiler:
                while index % 4 == 3 and profiler.poll() is None:
                    if is_held(process):
                        profiler.kill()
                assert profiler.wait() in (0, -signal.SIGKILL), profiler.stderr.read()
        assert int(process.communicate("")[0]) > 0 and process.returncode == 0


def test_an_idle_process_is_never_stopped(tmp_path, ocaml):
    with ready(ocaml("idle", 'let () = print_endline "ready"; ignore (read_line ())')) as (process, _):
        wait_until_blocked(process)
        status = Path(f"/proc/{process.pid}/status")
        switches = [line for line in status.read_text().splitlines() if "ctxt_switches" in line]
        assert "paused    0 ms" in snapshot(tmp_path, process, "--pause")[1]
        assert switches == [line for line in status.read_text().splitlines() if "ctxt_switches" in line]


def test_a_signal_that_the_program_ignores_ends_no_wait(tmp_path, ocaml):
    """The kernel wakes a traced thread even for such a signal."""
    text = """let socket = fst (Unix.socketpair PF_UNIX SOCK_STREAM 0)
    let () = Unix.setsockopt_float socket SO_RCVTIMEO 1000.; print_endline "ready"
    let _ = Unix.read socket (Bytes.create 1) 0 1"""
    with ready(ocaml("waits", text, libs=["unix"])) as (process, _):
        wait_until_blocked(process)
        status = Path(f"/proc/{process.pid}/status")
        with running(OCSAMPLED, "heap", "--pid", process.pid, cwd=tmp_path) as profiler:
            while profiler.poll() is None and "TracerPid:\t0" in status.read_text():
                continue
            process.send_signal(signal.SIGWINCH)
            assert profiler.wait() == 0
        wait_until_blocked(process)
        assert process.poll() is None


def test_a_process_that_ends_meanwhile_is_taken_at_its_exit(tmp_path, ocaml):
    text = """let kept = List.init 300 (fun _ -> Bytes.make 1_000_000 'x')
    let rec tracer file =
      try Scanf.sscanf (input_line file) "TracerPid: %d" Fun.id with Scanf.Scan_failure _ -> tracer file
    let rec await () = let file = open_in "/proc/self/status" in if tracer file = 0 then (close_in file; await ())
    let () = print_endline "ready"; await (); exit 7"""
    with ready(ocaml("brief", text)) as (process, _):
        assert roots(snapshot(tmp_path, process)[0])["Brief.kept"] == 300 * (1_000_016 + 24)
        assert process.wait() == 7


def test_a_thread_that_no_harmless_signal_can_stop_is_refused(tmp_path, ocaml):
    text = """let kept = ref (List.init 100_000 Fun.id)
    let _ = Unix.sigprocmask SIG_BLOCK [ Sys.sigurg; Sys.sigchld; 28 ]
    let () = print_endline "ready"; for i = 0 to max_int do kept := i :: List.tl !kept done"""
    with ready(ocaml("deaf", text, libs=["unix"])) as (process, _):
        fails(tmp_path, ["heap", "--pid", process.pid], "blocks or handles every signal")
        assert roots(snapshot(tmp_path, process, "--pause")[0])["Deaf.kept"] == pytest.approx(2_400_000, rel=0.001)


def test_a_thread_that_waits_for_signals_gets_none_from_us(tmp_path, ocaml):
    text = """let awaited = [ Sys.sigurg; Sys.sigusr1 ]
    let _ = Thread.sigmask SIG_BLOCK awaited
    let _ = Thread.create (fun () -> while Thread.wait_signal awaited = Sys.sigusr1 do () done; exit 1) ()
    let _ = Thread.create (fun () -> while true do Thread.delay 0.002; Unix.kill (Unix.getpid ()) Sys.sigusr1 done) ()
    let () = Thread.delay 0.1; print_endline "ready"; ignore (read_line ())"""
    with ready(ocaml("awaits", text, libs=THREADS)) as (process, _):
        for _ in range(3):
            snapshot(tmp_path, process)
        process.communicate("\n")
        assert process.returncode == 0


def test_with_no_debug_register_free(tmp_path, program):
    subprocess.run(["cc", PROGRAMS / "take_debug_registers.c", "-o", tmp_path / "taker"], check=True)
    check_exact(tmp_path, [*[tmp_path / "taker"] * 4, program("busy", "4.13"), "map"], 2)


def test_without_privilege(public, program):
    """Where the kernel gives users no perf events, only --pause can stop a busy thread."""
    as_alice = ["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"]
    for path in (OCSAMPLED, program("busy", "4.13")):
        subprocess.run(["cp", path, public], check=True)
    has_perf = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2
    words = [public / OCSAMPLED.name, "heap", *([] if has_perf else ["--pause"]), "--pid"]
    with ready(*as_alice, "./busy", "map", cwd=public) as (process, truth):
        subprocess.run([*as_alice, *words, str(process.pid)], cwd=public, check=True)
    assert heap_bytes(public / "heap.json.gz") == pytest.approx(truth["live"], rel=0.02)
