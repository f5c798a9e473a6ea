"""Who holds the lock that a thread waits for, in ocsampled stacks."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import heaps, lwt, matrix
from support.commands import rows, run
from support.recording import OWN_PID_NAMESPACE, record, wait_until
from support.service import ALICE

CHANNEL = """let pipe = Unix.out_channel_of_descr (snd (Unix.pipe ()))
let[@inline never] writer () = output_string pipe (String.make 1_000_000 'x'); exit 1
let () = ignore (Thread.create writer ()); ignore (Thread.create writer ()); print_endline "ready"; Unix.sleep 100"""
DOMAINS = """let mutex = Mutex.create ()
let[@inline never] spin () = while true do ignore (Sys.opaque_identity (ref 0)) done
let[@inline never] wait () = Mutex.lock mutex; exit 1
let () = Mutex.lock mutex; Domain.join (Domain.spawn ignore);
  ignore (Domain.spawn spin); ignore (Domain.spawn wait);
  print_endline "ready"; Unix.sleepf (float_of_string Sys.argv.(1)); Unix._exit 0"""
POOL = """let jobs = List.init 3 (fun _ -> Lwt_preemptive.detach Unix.sleepf 0.01)
let () = Lwt_main.run (Lwt.join (Lwt.map ignore (Lwt_unix.stat ".") :: jobs));
  print_endline "ready"; Unix.sleepf 0.01;
  Lwt_main.run (Lwt_preemptive.detach (fun () -> Thread.join (Thread.create Unix.sleep 100)) ())"""


def dump(pid):
    return json.loads(run("stacks", "--pid", pid, "--json").stdout)


def dump_when(pid, condition):
    dumps = []
    wait_until(lambda: dumps.append(dump(pid)) or condition(dumps[-1]["threads"]))
    return dumps[-1]


def thread_in(found, function):
    (thread,) = [thread for thread in found["threads"] if function in thread["frames"]]
    return thread


def waits_for_runtime_lock(threads):
    return threads[0].get("wait") == "Runtime lock" and all(thread["state"] == "blocked" for thread in threads)


def check_deadlock(found, ids, quitter):
    """`ids` has the threads' ids as ocsampled sees them, and `quitter` that which only the program knew."""
    assert found["deadlocks"] == [[ids["first"], ids["second"], ids["third"]]]
    holders = {
        thread["tid"]: (thread["holder"], thread["holder_ended"]) for thread in found["threads"] if "holder" in thread
    }
    alive = {"first": "second", "second": "third", "third": "first", "bystander": "first", "main": "hog"}
    assert holders == {ids[waiter]: (ids[holder], False) for waiter, holder in alive.items()} | {
        ids["heir"]: (quitter, True)
    }


@pytest.mark.parametrize("is_in_namespace", [False, True])
@pytest.mark.parametrize("compiler", matrix.of_compilers("4.14"))
def test_a_deadlock(tmp_path, compiler, is_in_namespace):
    program = heaps.build(tmp_path, "deadlock", compiler, heaps.THREADS)
    with heaps.ready(*(OWN_PID_NAMESPACE if is_in_namespace else []), program, "runtime") as (process, truth):
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text() or process.pid)
        outer_ids = {}
        for task in Path(f"/proc/{pid}/task").iterdir():
            outer_ids[int(re.findall(r"NSpid:.*\s(\d+)", (task / "status").read_text())[0])] = int(task.name)
        found = dump_when(pid, waits_for_runtime_lock)
        text = run("stacks", "--pid", pid).stdout
    ids = {name: outer_ids.get(tid) for name, tid in truth.items()}
    check_deadlock(found, ids, truth["quitter"])
    assert text.startswith(
        "deadlock: 3 threads each wait for a lock that the next one holds\n"
        f"  thread {ids['first']} waits for the mutex that thread {ids['second']} holds, "
        "in Deadlock.first  deadlock.ml:28\n"
    )
    assert f"thread {truth['quitter']}{' of its own PID namespace' * is_in_namespace}, which has ended" in text
    assert f"the runtime lock is held by thread {ids['hog']}\n" in text


@pytest.mark.parametrize("compiler", matrix.of_compilers())
def test_a_channel(ocaml, compiler):
    with heaps.ready(ocaml("channel", CHANNEL, compiler, libs=heaps.THREADS)) as (process, _):
        waits = {"Input and output", "Mutex or condition"}
        found = dump_when(process.pid, lambda threads: waits <= {thread.get("wait") for thread in threads})
        text = run("stacks", "--pid", process.pid).stdout
    (writer,) = [thread["tid"] for thread in found["threads"] if thread.get("wait") == "Input and output"]
    assert f"the channel is held by thread {writer}\n" in text and found["deadlocks"] == []


@pytest.mark.parametrize("dumps", [15, *matrix.full(1000)])
@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_contention_is_no_deadlock(tmp_path, compiler, dumps, record_property):
    with heaps.ready(heaps.build(tmp_path, "ordered_locks", compiler, heaps.THREADS)) as (process, _):
        found = [dump(process.pid) for _ in range(dumps)]
    holders = sum("holder" in thread for each in found for thread in each["threads"])
    record_property("figure", f"{holders} holders in {dumps} dumps")
    assert holders > 0 and [each["deadlocks"] for each in found] == [[]] * dumps
    assert not any(thread.get("holder_ended") for each in found for thread in each["threads"])


@pytest.mark.parametrize("is_stripped", [False, True])
def test_domains_and_the_runtimes_threads(ocaml, is_stripped):
    program = ocaml("domains", DOMAINS, "5.3", libs=["unix"])
    if is_stripped:
        subprocess.run(["strip", program], check=True)

    def has_settled(threads):
        return sum(thread.get("wait") == "Idle" for thread in threads) == 3 and any(
            "holder" in each for each in threads
        )

    with heaps.ready(program, 100) as (process, _):
        found = dump_when(process.pid, has_settled)
    waiter = thread_in(found, "Domains.wait")
    assert (thread_in(found, "Domains.spin")["domain"], waiter["domain"], waiter["holder"]) == (2, 3, process.pid)
    idle = [(thread["name"], thread["domain"]) for thread in found["threads"] if thread.get("wait") == "Idle"]
    assert sorted(idle) == [("runtime's backup thread", domain) for domain in (0, 2, 3)]


def test_a_recording_numbers_domains_and_selects_threads(tmp_path, ocaml):
    recording = record(tmp_path, "--wall", "--", ocaml("domains", DOMAINS, "5.3", libs=["unix"]), 1)
    (spinner,) = [each for each in recording.profile.json["threads"] if each["name"].startswith("domain 2, thread ")]
    for pattern in ("domain 2,", spinner["tid"]):
        selected = rows(recording.path, "--weight", "wall", "--thread", pattern)
        assert "Domains.spin" in selected and not selected.keys() & {"Domains.wait", "Domains.entry"}
    assert "no thread in the profile matches" in run("report", recording.path, "--thread", "nobody", status=1).stderr


def test_a_domain_that_only_waits_has_its_number_too(tmp_path, ocaml):
    with heaps.ready(ocaml("domains", DOMAINS, "5.3", libs=["unix"]), 100) as (process, _):
        dump_when(process.pid, lambda threads: any("holder" in each for each in threads))
        recording = record(tmp_path, "--wall", "--pid", process.pid, "-d", 0.2)
    assert "Domains.wait" in rows(recording.path, "--weight", "wall", "--thread", "domain 3,")


def test_only_a_pool_worker_with_no_task_is_idle(tmp_path):
    with heaps.ready(lwt.build(tmp_path, "pool", text=POOL)) as (process, _):
        found = dump_when(process.pid, lambda threads: any("caml_thread_join" in each["frames"] for each in threads))
        recording = record(tmp_path, "--wall", "--pid", process.pid, "-d", 0.2)
    waits = [thread["wait"] for thread in found["threads"] if thread["name"] == "pool worker"]
    # One worker is of Lwt_unix's own pool, which runs system calls.
    assert sorted(waits) == ["Idle", "Idle", "Idle", "Mutex or condition"]
    busy = rows(recording.path, "--weight", "wall", "--ignore", "[Idle]")
    assert "caml_thread_join" in busy and not any("await_value" in name for name in busy)


@pytest.mark.sanitized
def test_through_the_service(tmp_path, service):
    service.start()
    program = service.share(heaps.build(tmp_path, "deadlock", "5.3", heaps.THREADS))
    with heaps.ready(*service.inside(program, "runtime", user=ALICE)) as (_, truth):
        dumps = []

        def has_settled():
            dumps.append(json.loads(service.client("stacks", "--pid", truth["main"], "--json", user=ALICE).stdout))
            return waits_for_runtime_lock(dumps[-1]["threads"])

        wait_until(has_settled)
    check_deadlock(dumps[-1], truth, truth["quitter"])
