"""The history, recordings without privilege, and what keeps users apart."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, WORKLOADS, chance, compilers, fxprofile, lwt, workloads
from support.allocations import likely_shares, shares, survival_rates, totals
from support.commands import run
from support.history import programs, seconds
from support.recording import load_schema, read, running, sampling, validate, wait_until
from support.service import ALICE, BOB, replies, replies_with_payloads


@pytest.mark.sanitized
def test_the_history_outlives_the_program_and_the_daemon(service, workload):
    service.start()
    program = service.share(workload("split"))
    service.run(program, 2, user=ALICE)
    program.unlink()
    assert service.stop() == 0
    service.start()
    profile = service.export(user=ALICE)
    assert seconds(profile) == chance.seconds(2, 99)
    assert workloads.problems(profile, "split") == []


def test_timers_run_only_while_ocaml_does(service, workload):
    service.start()
    wait_until(lambda: not service.status()["sampling"])
    pid = service.spawn(workload("split"), 60)
    wait_until(lambda: service.status()["sampling"])
    service.run("kill", pid)
    wait_until(lambda: "no OCaml program is running" in service.client("status").stdout)


@pytest.mark.sanitized
def test_reloading_the_settings(service, workload):
    service.start()
    service.run(workload("split"), 1)
    service.config.write_text('\ufeff{\r\n  // Faster.\r\n  "frequency": 500,\r\n  "exclude": ["gc_heavy"]\r\n}')
    os.kill(service.processes()["ocsampled"], signal.SIGHUP)
    service.await_log("at 500 Hz")
    for count, text in enumerate(['{\n"frequency": 0}', '{\n"max_age": "soon"}', '{\n"rate": 5}', "{\n,}"], 1):
        service.config.write_text(text)
        os.kill(service.processes()["ocsampled"], signal.SIGHUP)
        service.await_log("config.json: line 2: ", count)
    assert service.status()["frequency"] == 500
    service.run("sh", "-c", f"{workload('split')} 1; {workload('gc_heavy')} 0.2")
    profile = service.export()
    assert programs(profile) == {"split"}
    assert seconds(profile) == chance.seconds(2, 99)


def test_a_process_stays_one_across_a_reload(service, workload):
    service.start()
    service.spawn(workload("split"), 60)
    wait_until(lambda: seconds(service.export()) > 0)
    os.kill(service.processes()["ocsampled"], signal.SIGHUP)
    service.await_log("sampling all", 2)
    before = seconds(service.export())
    wait_until(lambda: seconds(service.export()) > before + 0.2)
    assert [thread["processName"] for thread in service.export().json["threads"]] == ["split"]


def test_the_oldest_go_first(service, workload):
    service.start(max_size="100kB", frequency=1000)
    service.run(workload("split"), 0.1)
    assert programs(service.export()) == {"split"}
    for _ in range(40):
        service.run("sh", "-c", f"for i in $(seq 5); do {workload('gc_heavy')} 0 {'x' * 1500}; done")
        if "split" not in programs(service.export()):
            break
    assert programs(service.export()) == {"gc_heavy"}
    assert service.status()["history"]["bytes"] <= 100_000

    service.config.write_text('{"max_age": "1s"}')
    os.kill(service.processes()["ocsampled"], signal.SIGHUP)
    wait_until(lambda: programs(service.export()) == set())


def test_users_record_at_once_without_privilege(service, workload):
    service.start()
    split, heavy = service.share(workload("split")), service.share(workload("gc_heavy"))
    pid = service.spawn(split, 60, user=ALICE)
    wait_until(lambda: "split" in service.run("cat", f"/proc/{pid}/comm").stdout)
    split.unlink()

    def recording(user, *words):
        (directory := service.directory / str(user)).mkdir()
        directory.chmod(0o777)
        files = ["-o", directory / "profile.json.gz", "--stats", directory / "stats.json", "--socket", service.socket]
        return running(*service.inside(service.ocsampled, *files, *words, user=user), stderr=subprocess.PIPE)

    with (
        recording(ALICE, "--pid", pid, "-d", 1.5) as first,
        recording(BOB, "--", "sh", "-c", f"{heavy} 1; exit 3") as second,
    ):
        assert (first.wait(), second.wait()) == (0, 3), first.stderr.read() + second.stderr.read()
        assert "Split.burn_50" in first.stderr.read()
    alices, bobs = read(service.directory / str(ALICE)), read(service.directory / str(BOB))
    assert workloads.problems(alices.profile, "split", shares=False) == []
    assert (programs(alices.profile), programs(bobs.profile)) == ({"split"}, {"sh", "gc_heavy"})
    assert bobs.sampled_seconds == chance.seconds(sum(run["cpu"] for run in bobs.runs) / 1000)
    assert alices.path.stat().st_uid == ALICE


@pytest.mark.sanitized
def test_allocations_through_the_service(service, workload):
    service.start()
    options = ["--socket", service.socket, "--alloc", "--stats", "stats.json"]
    result = service.run(service.ocsampled, *options, "--", service.share(workload("survivors")), 2, user=ALICE)
    assert "coverage" in result.stderr and "counted at the end" in result.stderr
    recording = read(service.directory)
    assert shares(totals(recording), "churn", "keep") == likely_shares(recording, 0.95, 0.05)
    survival = survival_rates(recording)
    assert survival.get("Survivors.keep", 1) > 0.5 > survival["Survivors.churn"]


SHY = """external hide : unit -> unit = "hide"
let[@inline never] secret_work () = while Sys.time () < float_of_string Sys.argv.(1) do () done
let () = if Array.length Sys.argv > 2 then hide (); secret_work (); exit 0"""


def test_nothing_of_others_or_of_protected_processes(service, workload, tmp_path):
    (tmp_path / "shy.ml").write_text(SHY)
    (tmp_path / "hide.c").write_text("#include <sys/prctl.h>\nlong hide(void) { prctl(PR_SET_DUMPABLE, 0); return 1; }")
    shy = compilers.find("4.13").build(tmp_path / "shy", [tmp_path / "hide.c", tmp_path / "shy.ml"])
    plain, set_uid = service.share(shy), service.share(shy, "set_uid")
    os.chown(set_uid, BOB, BOB)
    set_uid.chmod(0o4755)
    split = service.share(workload("split"))
    service.start()

    pids = [service.spawn(plain, 60, user=BOB), service.spawn(set_uid, 60, user=ALICE)]
    pids.append(service.spawn(plain, 60, "hide", user=ALICE))
    for pid in pids:
        wait_until(lambda pid=pid: "Shy.secret_work" in service.export("--pid", pid).names)
        assert "cannot attach" in service.client("--pid", pid, user=ALICE, status=1).stderr
    service.spawn(split, 60, user=ALICE)
    service.client("--all", "-d", 1, "-o", "all.json", user=ALICE)
    service.run("kill", *pids)
    script = f"{set_uid} 0.2; {plain} 0.2 hide; {split} 0.2"
    service.run(service.ocsampled, "--socket", service.socket, "-o", "run.json", "--", "sh", "-c", script, user=ALICE)

    recorded = [fxprofile.Profile(service.directory / name) for name in ("all.json", "run.json")]
    for profile in [*recorded, service.export(user=ALICE)]:
        assert "Split.root" in profile.names
        assert "Shy.secret_work" not in profile.names and "set_uid" not in programs(profile)
        assert not re.search(r"ffff[0-9a-f]{12}", json.dumps(profile.json))
    assert programs(service.export(user=ALICE)) == {"split"}
    assert programs(service.export("--pid", pids[0], user=ALICE)) == set()
    assert programs(service.export(user=BOB)) == {"shy"}
    # Root does see what was kept from Alice.
    for pid in pids:
        assert "Shy.secret_work" in service.export("--pid", pid).names
    assert programs(service.export()) == {"split", "shy", "set_uid"}


def test_no_one_sees_the_path_by_which_another_ran_a_file(service, workload):
    shared = service.share(workload("split"))
    private = service.directory / "secret_project"
    os.link(shared, private)
    service.start()
    service.spawn(private, 60, user=BOB)
    wait_until(lambda: "secret_project" in programs(service.export(user=BOB)))
    service.spawn(shared, 60, user=ALICE)
    service.client("--all", "-d", 0.5, "-o", "all.json", user=ALICE)
    for profile in (fxprofile.Profile(service.directory / "all.json"), service.export(user=ALICE)):
        assert str(shared) in [library["path"] for library in profile.json["libs"]]
        assert "secret_project" not in json.dumps(profile.json)


def test_the_service_checks_ownership_itself(service, workload):
    service.start()
    pid = service.spawn(service.share(workload("split")), 60, user=BOB)
    script = f"""import json, os, socket
for target in ({{"pids": [{pid}]}}, {{"child": {pid}}}):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect("socket")
    connection.send(json.dumps({{"version": 1, "type": "record", "client": os.getpid(), **target}}).encode() + b"\\n")
    print(connection.recv(1000))"""
    assert service.run("/usr/bin/python3", "-c", script, user=ALICE).stdout.count("it is not yours") == 2


SYS_MODULE, SYS_ADMIN, PERFMON = 16, 21, 38


def capabilities(pid):
    """The numbers of those that any of its threads is permitted."""
    texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    masks = [int(re.search(r"CapPrm:\t(\w+)", text)[1], 16) for text in texts]
    return {number for number in range(64) for mask in masks if mask >> number & 1}


def test_privileges_are_given_up(service):
    service.start()
    status = {name: Path(f"/proc/{pid}/status").read_text() for name, pid in service.processes().items()}
    assert re.search(r"Uid:\t65534.*CapPrm:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2", status["ocsampled-parse"], re.S)
    assert not capabilities(service.processes()["ocsampled-hist"]) & {SYS_ADMIN, PERFMON, SYS_MODULE}


def test_a_recording_keeps_only_what_reopens_its_events(tmp_path, service):
    needs_admin = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 3
    service.start()
    words = service.inside(service.ocsampled, "--socket", service.socket, "--", "cat", user=ALICE)
    with (
        running(*words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as client,
        sampling(tmp_path, "--", "cat", stdin=subprocess.PIPE) as local,
    ):
        assert "sampling" in client.stderr.readline()
        for pid in (service.processes()["ocsampled-serve"], local.pid):
            assert capabilities(pid) & {SYS_ADMIN, SYS_MODULE} == ({SYS_ADMIN} if needs_admin else set())


def test_requests_are_parsed_with_no_capability(service, tmp_path):
    """Only the parser can know what is wrong with a request, and strace shows what it did before it said so."""
    service.start()
    words = ["strace", "-ff", "-o", tmp_path / "calls", "-s", 200, "-p", service.processes()["ocsampled"]]
    with running(*words, stderr=subprocess.PIPE) as tracer:
        assert "attached" in tracer.stderr.readline()
        assert "must be one of" in replies(service.connect(b'{"version": 1, "type": "delete"}\n'))[0]["message"]
        tracer.terminate()
        tracer.wait()
    (parser,) = (text for text in map(Path.read_text, tmp_path.iterdir()) if "ocsampled-req" in text)
    confined = r"setuid\(65534\) += 0.*capset\(.*effective=0, permitted=0.*seccomp\(SECCOMP_SET_MODE_FILTER"
    assert re.search(confined + r".*sendmsg\(.*must be one of", parser, re.S)


def converse(service, request):
    """The replies and their payloads, each held to the schema. A recording is stopped once it has samples."""
    connection, client = service.connect_inside()
    request = {
        "version": 1,
        **({"client": client} if request["type"] in ("record", "heap", "tasks") else {}),
        **request,
    }
    validate(request, "protocol.schema.json", "request")
    connection.sendall(json.dumps(request).encode() + b"\r\n")
    received = []
    for message, payload in replies_with_payloads(connection):
        received.append((message, payload))
        if message["type"] == "progress" and message["samples"] > 100:
            connection.shutdown(socket.SHUT_WR)
    for message, _ in received:
        validate(message, "protocol.schema.json", "reply")
        if message["type"] == "statistics":
            validate(message["statistics"], "stats.schema.json")
    return received


@pytest.mark.sanitized
def test_the_protocol_follows_its_schema(service, workload, ocaml, tmp_path):
    # A restart leaves a gap in the history.
    service.start()
    service.run(workload("split"), 0.5)
    assert service.stop() == 0
    service.start()
    # Its unknown frame table brings a warning.
    odd = compilers.find("4.13").build(tmp_path / "odd", [PROGRAMS / "foreign_table.c", WORKLOADS / "split.ml"])
    pid = service.spawn(odd, 60)
    wait_until(lambda: str(odd) in service.run("cat", f"/proc/{pid}/maps").stdout)

    plain = service.spawn(workload("alloc_split"), 60)
    talk = 'let () = while true do print_endline "Chars 0 - 1 [a] 0. secs"; for _ = 1 to 5_000_000 do () done done'
    talker = service.spawn(ocaml("talk", talk))
    hang = service.spawn(lwt.build(tmp_path, "lwt_hang"))
    wait_until(lambda: "blocked: Idle" in service.client("stacks", "--pid", hang).stdout)
    batch = {"started", "progress", "batch", "file", "location", "process", "bucket", "statistics", "end"}
    dump = {"batch", "file", "location", "process", "bucket", "thread", "end"}
    exchanges = [
        ({"type": "status"}, {"status", "end"}),
        ({"type": "export", "since_ms": 0}, {"extent", "gap", "process", "file", "location", "bucket", "end"}),
        (
            {"type": "export", "after_bucket": 0, "after_ms": 0},
            {"page", "gap", "process", "file", "location", "bucket", "end"},
        ),
        ({"type": "record", "pids": [pid]}, batch | {"warning"}),
        ({"type": "record", "pids": [plain], "batches": True, "tracks": "auto", "alloc": True}, batch | {"counter"}),
        ({"type": "record", "pids": [talker], "version": 2, "mark_output": True}, batch | {"marker", "coq"}),
        (
            {"type": "heap", "version": 3, "pids": [plain]},
            {"type_files", "batch", "file", "location", "process", "bucket", "heap", "end"},
        ),
        ({"type": "record", "version": 3, "pids": [hang], "one_moment": True}, dump),
        ({"type": "tasks", "version": 3, "pids": [hang]}, {"tasks", "end"}),
        ({"type": "record", "client": 1, "all": True}, {"error"}),
    ]
    for request, kinds in exchanges:
        # The programs that an exchange does not record would only take the service's CPU time.
        for each in (pid, plain, talker):
            service.run("sh", "-c", f"kill -{'CONT' if each in request.get('pids', []) else 'STOP'} {each}")
        seen = {message["type"] for message, _ in converse(service, request)}
        # A warning may come at any point.
        assert kinds <= seen <= kinds | {"warning"}, request

    def in_schema(side):
        return {
            kind["properties"]["type"]["const"] for kind in load_schema("protocol.schema.json")["$defs"][side]["oneOf"]
        }

    assert {request["type"] for request, _ in exchanges} == in_schema("request")
    assert {kind for _, kinds in exchanges for kind in kinds} == in_schema("reply")


@pytest.mark.parametrize(("setting", "expected"), [("include", "split"), ("exclude", "gc_heavy")])
def test_the_settings_take_a_launchers_name(service, workload, setting, expected):
    service.share(workload("split"))
    compilers.find("4.13").build(service.directory / "front", [PROGRAMS / "captured/front.ml"], libs=["unix"])
    service.start(**{setting: ["front", "env"]})
    service.run("sh", "-c", f"./front 1; env {workload('gc_heavy')} 1")
    assert programs(service.export()) - {"front"} == {expected}


def test_doctor(service):
    result = service.client("doctor", user=ALICE, status=1).stdout
    assert re.search("FAILED +service .*\n +remedy: .*systemctl.*\nFAILED +privileges .*\n +remedy: ", result)
    assert re.search("ok +BPF", service.client("doctor").stdout)
    service.start()
    served = service.client("doctor", user=ALICE).stdout
    assert "through the service" in served and "install" not in served
    # The kernel gives this process the version 2.6, and works all the same.
    old = service.run("setarch", "--uname-2.6", service.ocsampled, "doctor", "--socket", service.socket).stdout
    assert re.search("no +version +Linux 2.6.* is older than 6.1", old) and not re.search("ok +kernel", old)


@pytest.mark.sanitized
def test_top_in_a_terminal(service, workload, tmp_path):
    service.start()
    for name in ("split", "gc_heavy"):
        service.spawn(service.share(workload(name)), 60, user=ALICE)

    def tmux(*words):
        return subprocess.check_output(["tmux", "-S", tmp_path / "tmux", *map(str, words)], text=True)

    def shows(pattern):
        wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.S))

    # pytest's readline can export these, and ncurses then ignores the terminal's size.
    unset = ["env", "-u", "LINES", "-u", "COLUMNS"]
    top = service.inside(*unset, service.ocsampled, "top", "--socket", service.socket, user=ALICE)
    tmux("new-session", "-d", "-x", 100, "-y", 30, "sh", "-c", '"$@"; echo status $?; sleep 60', "sh", *top)
    try:
        shows(r"by CPU.*split")
        tmux("send-keys", "s")
        shows(
            r"by GC\s+PID +CPU +GC +HEAP +RESIDENT +TREND +PROCESS\n[^\n]*% +[1-9]\d\.\d%( +[\d.]+ MB){2}[^\n]*gc_heavy"
        )
        shows(r" 0\.0% +[\d.]+ [kM]B +[\d.]+ MB +split.*of gc_heavy")
        tmux("send-keys", "Down")
        shows(r"FUNCTION of split[^\n]*\n[^\n]*Split\.burn_50")
        assert not re.search(r"^ +0\.0% +[\d.]+%  ", tmux("capture-pane", "-p"), re.M)
        tmux("send-keys", "t")
        shows(r"FUNCTION of split[^\n]*\n[^\n]*Split\.entry")
        tmux("send-keys", "t")
        tmux("resize-window", "-x", 40, "-y", 9)
        shows(r"\A(?:[^\n]{0,40}\n){6}[^\n]*Split\.burn_50\n[^\n]*\nq quit[^\n]*\n\Z")
        tmux("resize-window", "-x", 100, "-y", 30)
        tmux("send-keys", "w")
        shows("wrote the last minute")
        tmux("send-keys", "q")
        shows("status 0")
    finally:
        tmux("kill-server")
    assert programs(fxprofile.Profile(next(service.directory.glob("ocsampled-*.json.gz")))) == {"split", "gc_heavy"}
    assert "needs a terminal" in service.client("top", status=1).stderr


def test_every_recording_measures_the_machine(service, workload, coq_list):
    service.start()
    service.run(service.ocsampled, "--socket", service.socket, "--", workload("split"), 0.6)
    run("convert", service.directory / "profile.json.gz", "-o", served := service.directory / "converted.json")
    assert json.loads(run("diff", coq_list.path, served, "--json").stdout)["measured_drift"] > 0
