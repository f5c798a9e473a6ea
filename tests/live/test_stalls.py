"""report --stalls, held to the clocks of the programs themselves."""

import re
import subprocess
from collections import defaultdict

import pytest

from support import PROGRAMS, chance, compilers, lwt, profiler_cli
from support.commands import fails, report, run
from support.recording import record, running, validate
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


def check_lengths(path, found, truths, error_ms=0):
    """A turn is at least its call. It is longer by a quick handler, and by as long as the thread had no CPU."""
    assert len(found) == len(truths)
    for stall, truth in zip(sorted(found, key=lambda stall: stall["start_ms"]), truths, strict=True):
        span = ["--from", f"{stall['start_ms']}ms", "--to", f"{stall['start_ms'] + stall['duration_ms']}ms"]
        rows = report(path, "--weight", "wait", *span)["rows"]
        queued = sum(row["self"] for row in rows if row["name"] == "[No free CPU]") / 1e6
        assert stall["duration_ms"] == chance.Between(truth - error_ms - queued, 1.1 * truth + error_ms + queued + 5)


def test_the_handlers_that_hold_up_the_loop(tmp_path):
    recording = record(tmp_path, "--wall", "--", lwt.build(tmp_path, "lwt_stalls"))
    found, truth = stalls(recording.path), calls(recording.stdout)
    for name in ("render", "legacy"):
        assert len(found[name]) == 10
        assert sum(lengths_of(found[name])) / 10 >= truth[name][0] - 0.1
    # A turn of search is long only if its thread was preempted.
    assert sum(lengths_of(found["search"])) < 5 * len(found["search"]) + 1e-6 * sum(
        row["self"] for row in report(recording.path, "--weight", "wait")["rows"] if row["name"] == "[No free CPU]"
    ) + 100
    assert re.search(r"stalls +the longest turn of the event loop took \d+ ms \(Lwt_stalls\.", recording.stderr)
    text = run("report", recording.path, "--stalls").stdout
    assert re.search(r"\d+ ms +\d\.\d+ s  Lwt_stalls.render < Lwt_stalls.repeat", text)
    assert re.search(r"\n +10 +\d+ ms +\d+ ms  Lwt_stalls.legacy\n", text)
    assert stalls(recording.path, "--focus", "legacy").keys() == {"legacy"}

    validate(recording.profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        markers = query("thread", "markers")["byType"]
    assert {each["markerName"]: each["count"] for each in markers}["Stall"] == sum(map(len, found.values()))


@pytest.mark.parametrize("engine", ["libev", "select"])
def test_a_loop_that_never_idles(tmp_path, engine):
    recording = record(tmp_path, "--wall", "--", lwt.build(tmp_path, "lwt_busy_loop"), engine)
    found = stalls(recording.path)
    for name, lengths in calls(recording.stdout).items():
        check_lengths(recording.path, found[name], lengths)
    assert "after" not in found


def test_without_wall_a_blocked_turn_is_not_blamed_on_what_ran(tmp_path):
    recording = record(tmp_path, "--", lwt.build(tmp_path, "lwt_busy_loop"), "libev")
    long_turns = [stall for found in stalls(recording.path).values() for stall in found if stall["duration_ms"] >= 40]
    assert sum(stall["function"] == "[not sampled]" for stall in long_turns) >= 3
    assert "record with --wall" in run("report", recording.path, "--stalls").stdout


def test_a_scheduler_that_polls_with_no_system_call(tmp_path):
    sources = [PROGRAMS / "ring/eio_linux__Sched.ml", PROGRAMS / "ring/fibers.ml"]
    program = compilers.find("5.3").build(tmp_path / "fibers", sources, libs=["unix"])
    recording = record(tmp_path, "--wall", "--", program)
    found = stalls(recording.path)
    # Such a turn is timed by its ticks, and a gap of 15 intervals has a chance of one in three million.
    check_lengths(recording.path, found["render"], calls(recording.stdout)["render"], error_ms=30)
    assert max(lengths_of(found["search"]), default=0) < 100


def test_a_loop_that_was_stuck_before_the_recording(tmp_path):
    text = (
        'let[@inline never] forever () = print_endline "ready"; while true do Unix.sleep 100 done\n'
        "let () = Lwt_main.run (Lwt.map forever (Lwt_unix.sleep 0.01))"
    )
    with running(lwt.build(tmp_path, "stuck", text=text), stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        recording = record(tmp_path, "--wall", "--pid", target.pid, "-d", 0.3)
    ((stall,),) = stalls(recording.path).values()
    assert stall["function"] == "Stuck.forever" and stall["duration_ms"] > 200


def test_a_profile_without_an_event_loop_has_no_figure(tmp_path, ocaml):
    recording = record(tmp_path, "--", ocaml("empty", ""))
    fails(tmp_path, ["report", recording.path, "--stalls"], "has no turns of an event loop")


@pytest.mark.sanitized
def test_through_the_service(tmp_path, service):
    service.start()
    program = service.share(lwt.build(tmp_path, "lwt_busy_loop"))
    result = service.run(service.ocsampled, "--socket", service.socket, "--wall", "--", program, "libev", user=ALICE)
    path = service.directory / "profile.json.gz"
    for name, lengths in calls(result.stdout).items():
        check_lengths(path, stalls(path)[name], lengths)
