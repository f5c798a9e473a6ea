"""--wall, held to the clocks of the programs themselves."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, chance, compilers, lwt, matrix
from support.commands import fails, report
from support.recording import record, running, stolen_seconds, wait_until
from support.service import ALICE
from support.waits import kinds, seconds, truths

# Subsampling keeps one in a few of the 10 ms waits at the bottom of a deep stack.
DEEP_WAIT_ROUNDING = 0.1


def build(tmp_path, name, compiler="4.13"):
    return compilers.find(compiler).build(tmp_path / name, [PROGRAMS / f"{name}.ml"], libs=["unix", "threads"])


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.14"))
def test_each_function_has_its_wall_time_and_kind(tmp_path, compiler):
    recording = record(tmp_path, "--wall", "--", build(tmp_path, "waits", compiler), 3)
    truth, found = truths(recording.stdout), seconds(recording.path)
    # A wait of over an interval is measured. The CPU time beside it is sampled, and so is the wait of a deep stack.
    waited = truths("\n".join(re.findall("^waited .*", recording.stderr, re.M)))
    for name, wall in truth.items():
        on_cpu = chance.seconds(max(wall - waited[name], 0.001))
        rounding = 0.03 * wall + (DEEP_WAIT_ROUNDING if name == "in_deep_sleep" else 0)
        assert on_cpu.low - rounding < found[f"Waits.{name}"] - waited[name] < on_cpu.high + rounding, name
    waits = report(recording.path, "--weight", "wait")
    assert waits["unit"] == "ns" and waits["incomplete"] < 0.001 * waits["total"]
    expected = {"sleep": "Sleep", "pipe": "Input and output", "child": "Child process", "lock": "Mutex or condition"}
    for name, kind in expected.items():
        assert next(iter(kinds(recording.path, f"Waits.in_{name}$"))) == kind
    assert not any("caml_thread_tick" in name for name in seconds(recording.path, weight="wait"))
    assert re.search(r"waits .*\n(.*\n)*.*Sleep, in Waits.in_sleep", recording.stderr)


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_the_runtime_lock(tmp_path, compiler):
    program = build(tmp_path, "contention", compiler)
    subprocess.run(["strip", program], check=True)
    recording = record(tmp_path, "--wall", "--", program, 2, 1)
    truth, found = truths(recording.stdout), kinds(recording.path, "Contention.request")
    assert sum(found.values()) == pytest.approx(truth["request"], rel=0.05)
    assert found["Sleep"] > 0.9 * truth["sleep"] and found["Runtime lock"] > 1


def test_cpu_time_and_waits_add_up_with_more_threads_than_cores(tmp_path, ocaml):
    text = """let spin () = let stop = Unix.gettimeofday () +. 100. in while Unix.gettimeofday () < stop do () done
    let () = for _ = 1 to 4 do ignore (Domain.spawn spin) done; print_endline "ready"; Unix.sleep 100"""
    cpu = min(os.sched_getaffinity(0))
    with running("taskset", "-c", cpu, ocaml("spin", text, "5.3", libs=["unix"]), stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        before = stolen_seconds()
        recording = record(tmp_path, "--wall", "--pid", target.pid, "-d", 2)
        stolen = stolen_seconds() - before
    life = recording.stats["duration_ns"] / 1e9
    # The main thread's one wait began before the recording, and outlasts it. Backup threads are left out.
    threads = seconds(recording.path, "--by", "thread").values()
    # Each thread has at most a quarter of the CPU, and only that part of its life is sampled.
    noise = chance.seconds(life / 4).high - life / 4
    assert len(threads) == 5 and life - noise - stolen < min(threads) <= max(threads) < life + noise
    assert kinds(recording.path, "Spin.spin")["No free CPU"] > 0.7 * 4 * life
    assert seconds(recording.path, "--from", 1, "--to", 1.5)["Spin.entry"] == pytest.approx(0.5)


def test_short_waits_are_subsampled_fairly(tmp_path, ocaml):
    """A virtual machine's timers fire about 10 µs late, and so miss that much of the time after each sleep."""
    text = """let[@inline never] short () = Unix.sleepf 0.0001; 0 and long () = Unix.sleepf 0.0004; 0
    let time f sum = let start = Unix.gettimeofday () in ignore (f ()); sum := !sum +. Unix.gettimeofday () -. start
    let () = let a = ref 0. and b = ref 0. in
      while !a +. !b < 3. do for _ = 1 to 5 do time short a done; time (fun () -> 1 + long ()) b done;
      Printf.printf "truth short %f\\n" !a"""
    recording = record(tmp_path, "--wall", "--", ocaml("naps", text, libs=["unix"]))
    assert seconds(recording.path)["Naps.short"] == chance.total(truths(recording.stdout)["short"], 0.001, slack=0.1)
    assert recording.profile.json["threads"][0]["samples"]["length"] < 8000


def test_lwt(tmp_path):
    recording = record(tmp_path, "--wall", "--", lwt.build(tmp_path, "lwt_server"))
    truth, loop = truths(recording.stdout), kinds(recording.path, "Lwt_main.run")
    # A timer can fire late, so each upper bound comes from the program's clock. Lwt's timers run on while the
    # program waits for a CPU, which shortens its idle time.
    asleep = kinds(recording.path, "Lwt_server.blocking_handler")["Sleep"]
    assert asleep == chance.Between(0.9 * 0.4, 1.03 * truth["blocked"])
    least_idle = 0.9 * 0.6 - loop.get("No free CPU", 0)
    assert loop["Idle"] == chance.Between(least_idle, 1.03 * (truth["life"] - truth["blocked"]))


@pytest.mark.sanitized
def test_waits_through_the_service(tmp_path, service):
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


def test_without_wall_nothing_is_on_the_scheduler(tmp_path, ocaml):
    with running(ocaml("idle", "let () = Unix.sleep 100", libs=["unix"])) as target:
        wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("230 "))
        recording = record(tmp_path, "--pid", target.pid, "-d", 0.2)
    loaded = set(recording.stats["verified_instructions"])
    assert "on_timer" in loaded and not loaded & {"on_switch", "after_call", "before_poll"}
    assert "--wall" in recording.stderr and "ocsampled stacks" in recording.stderr
    fails(tmp_path, ["report", recording.path, "--weight", "wait"], "has no wait samples")


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_a_compaction_is_found(tmp_path, compiler):
    program = compilers.find(compiler).build(tmp_path / "pause", [PROGRAMS / "captured/pause.ml"], libs=["unix"])
    pauses = report(record(tmp_path, "--", program).path, "--pauses")["pauses"]
    assert ("compaction", "Pause.tidy") in {(pause["kind"], pause["function"]) for pause in pauses}
