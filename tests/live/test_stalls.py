"""report --stalls, held to the clocks of the programs themselves."""

import re
import subprocess
from collections import defaultdict

import pytest

from support import PROGRAMS, chance, compilers, lwt, profiler_cli
from support.commands import fails, report, run
from support.recording import record, running, stolen_seconds, validate
from support.service import ALICE


def stalls(path, *options):
    found = defaultdict(list)
    for stall in report(path, "--stalls", *options)["stalls"]:
        found[stall["function"].rpartition(".")[2]].append(stall)
    return found


def calls(printed):
    """Returns the lengths that a program has printed for each handler, in time order."""
    lengths = defaultdict(list)
    for _, name, length in map(str.split, printed.splitlines()):
        lengths[name].append(float(length))
    return lengths


def lengths_of(found):
    return [stall["duration_ms"] for stall in sorted(found, key=lambda stall: stall["start_ms"])]


def queued_ms(path, stall):
    span = ["--from", f"{stall['start_ms']}ms", "--to", f"{stall['start_ms'] + stall['duration_ms']}ms"]
    rows = report(path, "--weight", "wait", *span)["rows"]
    return sum(row["self"] for row in rows if row["name"] == "[No free CPU]") / 1e6


def record_wall(directory, *command):
    """Returns a recording with --wall, and the milliseconds that a hypervisor may have added to a turn unseen."""
    before = stolen_seconds()
    recording = lwt.record_gated(directory, command, "--wall")
    return recording, 1000 * (stolen_seconds() - before) + 10


def check_lengths(path, found, truths, stolen_ms, error_ms=0):
    """A turn is at least its call. It is longer by a quick handler, and by as long as the thread had no CPU."""
    assert len(found) == len(truths)
    for stall, truth in zip(sorted(found, key=lambda stall: stall["start_ms"]), truths, strict=True):
        queued = queued_ms(path, stall)
        least = truth - error_ms - (queued + stolen_ms if error_ms else 0)
        assert stall["duration_ms"] == chance.Between(least, truth + queued + stolen_ms)


def test_the_handlers_that_hold_up_the_loop(tmp_path):
    recording, stolen_ms = record_wall(tmp_path, lwt.build_gated(tmp_path, "lwt_stalls"))
    found, truth = stalls(recording.path), calls(recording.stdout)
    for name in ("render", "legacy"):
        assert len(found[name]) == 10
        assert sum(lengths_of(found[name])) / 10 >= truth[name][0] - 0.1
    for stall in found["search"][:3]:
        assert stall["duration_ms"] < queued_ms(recording.path, stall) + stolen_ms
    assert re.search(r"stalls +the longest turn of the event loop took \d+ ms \(Lwt_stalls\.", recording.stderr)
    text = run("report", recording.path, "--stalls").stdout
    assert re.search(r"\d+ ms +\d\.\d+ s  Lwt_stalls.render < Lwt_stalls.repeat", text)
    assert re.search(r"\n +10 +\d+ ms +\d+ ms  Lwt_stalls.legacy \[Sleep\]\n", text)
    assert stalls(recording.path, "--focus", "legacy").keys() == {"legacy"}

    validate(recording.profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        markers = query("thread", "markers")["byType"]
    assert {each["markerName"]: each["count"] for each in markers}["Stall"] == sum(map(len, found.values()))


@pytest.mark.parametrize("engine", ["libev", "select"])
def test_a_loop_that_never_idles(tmp_path, engine):
    recording, stolen_ms = record_wall(tmp_path, lwt.build_gated(tmp_path, "lwt_busy_loop"), engine, 3)
    found = stalls(recording.path)
    for name, lengths in calls(recording.stdout).items():
        check_lengths(recording.path, found[name], lengths, stolen_ms)
    assert not found["after"]


def test_without_wall_a_blocked_turn_has_its_handler_too(tmp_path):
    recording = lwt.record_gated(tmp_path, [lwt.build_gated(tmp_path, "lwt_busy_loop"), "libev", 3])
    found, truths = stalls(recording.path), calls(recording.stdout)["waiting"]
    assert [stall["wait"] for stall in found["waiting"]] == ["Input and output"] * 3
    assert all(length >= truth for length, truth in zip(lengths_of(found["waiting"]), truths, strict=True))
    assert "[Input and output]" not in {row["name"] for row in report(recording.path)["rows"]}
    fails(tmp_path, ["report", recording.path, "--weight", "wait"], "has no wait samples")
    last = found["waiting"][-1]
    span = ["--from", f"{last['start_ms'] + 1}ms", "--to", f"{last['start_ms'] + 2}ms"]
    assert stalls(recording.path, *span) == {"waiting": [last]}


@pytest.mark.parametrize("options", [[], ["--wall"]])
def test_a_wait_outside_the_loop_is_no_stall(tmp_path, options):
    (tmp_path / "outside.ml").write_text(
        "let turn () = Lwt_main.run (Lwt_unix.sleep 0.01)\n"
        'let () = turn (); Unix.sleepf 0.3; turn (); Unix.sleepf 0.3; print_endline "done"'
    )
    program = lwt.build(tmp_path, "outside", text=lwt.gated(tmp_path / "outside.ml"))
    recording = lwt.record_gated(tmp_path, [program], *options)
    assert not [stall for stall in report(recording.path, "--stalls")["stalls"] if stall.get("wait") == "Sleep"]
    assert (
        "[not sampled]" not in stalls(recording.path) or stalls(recording.path)["[not sampled]"][0]["duration_ms"] < 300
    )


def test_a_turn_that_waits_for_the_runtime_lock_says_so(tmp_path):
    (tmp_path / "crunch.ml").write_text(
        "let crunch () = let stop = Sys.time () +. 0.5 in\n"
        "  while Sys.time () < stop do ignore (Sys.opaque_identity (ref 0)) done\n"
        "let rec tick () = Lwt.bind (Lwt_unix.sleep 0.001) tick\n"
        "let () = Lwt.async tick; Lwt_main.run (Lwt_preemptive.detach crunch ())"
    )
    recording = lwt.record_gated(tmp_path, [lwt.build(tmp_path, "crunch", text=lwt.gated(tmp_path / "crunch.ml"))])
    assert "Runtime lock" in {stall.get("wait") for stall in report(recording.path, "--stalls")["stalls"]}


def test_a_scheduler_that_polls_with_no_system_call(tmp_path):
    sources = [PROGRAMS / "ring/eio_linux__Sched.ml", tmp_path / "fibers.ml"]
    sources[1].write_text(lwt.gated(PROGRAMS / "ring/fibers.ml"))
    recording, stolen_ms = record_wall(
        tmp_path, compilers.find("5.3").build(tmp_path / "fibers", sources, libs=["unix"])
    )
    found = stalls(recording.path)
    # Such a turn is timed by its ticks, and a gap of 15 intervals has a chance of one in three million.
    check_lengths(recording.path, found["render"], calls(recording.stdout)["render"], stolen_ms, error_ms=30)
    for stall in found["search"][:3]:
        assert stall["duration_ms"] < queued_ms(recording.path, stall) + stolen_ms + 30


@pytest.mark.parametrize("options", [[], ["--wall"]])
def test_a_loop_that_was_stuck_before_the_recording(tmp_path, options):
    text = (
        'let[@inline never] forever () = print_endline "ready"; while true do Unix.sleep 100 done\n'
        "let () = Lwt_main.run (Lwt.map forever (Lwt_unix.sleep 0.01))"
    )
    with running(lwt.build(tmp_path, "stuck", text=text), stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        recording = record(tmp_path, *options, "--pid", target.pid, "-d", 0.3)
    ((stall,),) = stalls(recording.path).values()
    assert stall["function"] == "Stuck.forever" and stall["duration_ms"] > 200


def test_a_profile_without_an_event_loop_has_no_figure(tmp_path, ocaml):
    recording = record(tmp_path, "--", ocaml("empty", ""))
    fails(tmp_path, ["report", recording.path, "--stalls"], "has no turns of an event loop")


@pytest.mark.sanitized
def test_through_the_service(tmp_path, service):
    service.start()
    program = service.share(lwt.build(tmp_path, "lwt_busy_loop"))
    pid = service.spawn(program, "libev", 1000, user=ALICE)
    service.run(service.ocsampled, "--socket", service.socket, "--pid", pid, "-d", 1, user=ALICE)
    found = stalls(service.directory / "profile.json.gz")
    assert min(found[name][0]["duration_ms"] for name in ("render", "waiting")) >= 40
