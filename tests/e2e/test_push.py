"""`push`, against a server that makes the checks of Pyroscope's."""

import base64
import contextlib
import gzip
import os
import re
import signal
import socket
import sqlite3
import ssl
import subprocess
from collections import Counter

import pytest

from support import PROGRAMS, compilers, workloads
from support.pyroscope import Fields, Pyroscope, serving
from support.recording import running, wait_until
from support.service import ALICE, BOB


@pytest.fixture
def server():
    with serving(Pyroscope(0)) as made:
        yield made


def command(service, url, *words, user=0):
    env = ["env", f"XDG_STATE_HOME={service.directory}/state{user}", "no_proxy=*"]
    return [*env, service.ocsampled, "push", "--socket", service.socket, "--to", url, *words]


def push(service, url, *words, user=0, status=0):
    return service.run(*command(service, url, *words, user=user), user=user, status=status).stderr


def totals(paths):
    """Each function's self and total samples, as Go's pprof reads them from the files together."""
    words = ["go", "tool", "pprof", "-symbolize=none", "-sample_index=samples", "-nodefraction=0", "-top", *paths]
    lines = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", subprocess.check_output(words, text=True), re.M)
    return {name: (int(own), int(total)) for own, total, name in lines if name != "[recursion folded]"}


def exported(service):
    """The samples of each program."""
    counts = Counter()
    for thread in service.export().json["threads"]:
        counts[thread["processName"]] += sum(thread["samples"]["weight"])
    return counts


def received(server):
    counts = Counter()
    for profile in server.accepted:
        counts[profile.labels["program"]] += profile.samples
    return counts


def test_the_totals_are_those_of_export(service, server, workload, tmp_path):
    service.start(frequency=999)
    service.spawn(workload("split"), 1)
    service.run("coqc", "-q", workloads.coq_file("deep.v", service.directory))
    wait_until(lambda: "split" not in service.run("ps", "-e").stdout)
    assert "accepted" in push(service, server.url, "--label", "team=a b")
    paths = [tmp_path / f"{index}.pb.gz" for index in range(len(server.accepted))]
    for path, profile in zip(paths, server.accepted, strict=True):
        path.write_bytes(profile.body)
        assert profile.labels["host"] == socket.gethostname() and profile.labels["team"] == "a b"
    service.client("export", "-o", tmp_path / "all.pb.gz")
    assert totals(paths) == totals([tmp_path / "all.pb.gz"]) != {}
    assert received(server) == exported(service) and set(received(server)) == {"coqc", "split"}
    assert "accepted 0 profiles" in push(service, server.url)


def test_many_stacks_are_split_and_long_ones_cut(service, server, ocaml):
    """Together they have over 2 MiB of pprof, and some have over 1,000 distinct functions."""
    chain = "".join(
        f"let[@inline never] f{i} x = if Random.bool () then 1 + f{i - 1} x else 2 + f{i - 1} (x + 1)\n"
        for i in range(1, 1200)
    )
    spin = "let[@inline never] f0 x = for _ = 1 to 300_000 do ignore (Sys.opaque_identity x) done; x\n"
    main = "let () = while Sys.time () < 2. do ignore (if Sys.time () < 1.8 then f700 0 else f1199 0) done"
    program = ocaml("chain", spin + chain + main)
    service.start(frequency=999)
    service.run(program)
    push(service, server.url)
    assert received(server) == exported(service) and len(server.accepted) > 2
    assert server.rate_limited == 0
    assert any(b"[frames left out]" in gzip.decompress(profile.body) for profile in server.accepted)


@pytest.mark.sanitized
def test_outages_and_restarts_lose_nothing(service, workload):
    service.start(frequency=499)
    programs = [service.share(workload("split"), name) for name in ("a", "b", "c")]
    for program in programs:
        service.run(program, 0.2)
    service.export()
    server = Pyroscope(0)
    port, log = server.server_port, service.directory / "push.log"
    server.server_close()
    words = service.inside(*command(service, server.url, "--follow"))

    def kill(pusher, number):
        os.kill(int(subprocess.check_output(["pgrep", "-P", str(pusher.pid)])), number)
        return pusher.wait()

    with log.open("w") as stream, running(*words, stderr=stream) as first:
        wait_until(lambda: "cannot reach" in log.read_text())
        assert "another ocsampled push" in push(service, server.url, status=1)
        server = Pyroscope(port)
        server.script = [(200, "", None), (429, "slow down", 3), (500, "oops", None), (0, "", None)]
        with serving(server):
            wait_until(lambda: len(server.accepted) == 2)
            kill(first, signal.SIGKILL)
            assert server.request_times[2] - server.request_times[1] >= 3
            server.script = [(422, "pushing failed unavailable: no ingester", None)]
            service.run(programs[0], 0.2)
            truth = exported(service)
            with running(*words, stderr=stream) as second:
                wait_until(lambda: received(server) == truth)
                assert kill(second, signal.SIGTERM) == 0
    assert re.search("HTTP 429: slow down.*HTTP 500: oops.*HTTP 422", log.read_text(), re.S)


@pytest.mark.parametrize("status", [429, 422])
def test_a_rate_limit_only_delays(service, server, workload, status):
    service.start()
    service.run(workload("split"), 0.2)
    server.rate_limit_status, server.allowed_bytes, server.bytes_per_second = status, 0, 0
    with running(*service.inside(*command(service, server.url)), stderr=subprocess.PIPE) as pusher:
        assert "limits the rate" in pusher.stderr.readline()
        server.bytes_per_second = 1 << 20
        assert pusher.wait() == 0
    assert received(server) == exported(service)


def test_profiles_that_share_a_series_and_a_start(service, server, workload):
    """Three programs have one label, and a later page starts with the first."""
    service.start(frequency=499)
    for name in ("a,b", "a_b", "a_b "):
        service.run(service.share(workload("split"), name), 0.1)
    push(service, server.url)
    with contextlib.closing(sqlite3.connect(service.database)) as database, database:
        columns = "process, tid, thread_name, start, end, interval_ns, stacks, series, labels"
        database.execute(f"INSERT INTO buckets SELECT NULL, {columns} FROM buckets")
    push(service, server.url)
    assert received(server) == {"a_b": exported(service).total()}


def test_as_many_labels_as_are_allowed(service, server, workload):
    service.start()
    service.run(workload("split"), 0.2)
    labels = [f"--label=name{i}=value" for i in range(25)]
    assert "at most 24" in push(service, server.url, *labels, status=2)
    push(service, server.url, *labels[:24])
    assert received(server) == exported(service)


def test_a_new_history_is_sent_from_its_start(service, server, workload):
    truth = Counter()
    for runs in (4, 1):
        service.start()
        for _ in range(runs):
            service.run(workload("split"), 0.15)
        push(service, server.url)
        truth += exported(service)
        assert service.stop() == 0
        service.database.unlink()
    assert received(server) == truth


@pytest.mark.sanitized
def test_what_is_refused_is_said(service, server, workload):
    service.start()
    service.run(workload("split"), 0.2)
    server.script = [(401, "who are you", None)]
    assert re.search("error: .*HTTP 401: who are you.*\nhint: .*--tenant", push(service, server.url, status=1))
    server.max_age = 0
    assert re.search("profile of split from .*outside of ingestion window", push(service, server.url, status=1))
    assert "accepted 0 profiles" in push(service, server.url)


@pytest.mark.sanitized
def test_only_a_reader_sends_what_others_ran(service, server, workload):
    service.start(readers=[str(BOB)])
    service.run(service.share(workload("split"), "odd,{name}"), 0.2)
    push(service, server.url, user=ALICE)
    assert server.accepted == []
    push(service, server.url, user=BOB)
    assert set(received(server)) == {"odd__name_"}


@pytest.mark.sanitized
def test_homes_are_scrubbed(service, server):
    home = service.directory / "home/carol"
    service.start()
    service.run(compilers.find("4.13").build(home / "prog", [PROGRAMS / "many_stacks.ml"]), 0.2)
    push(service, server.url)
    push(service, server.url, "--keep-paths", "--tenant", "other")
    strings = [b" ".join(Fields(gzip.decompress(profile.body)).strings[6]) for profile in server.accepted]
    assert b"carol" not in strings[0] and b"carol" in strings[-1]


@pytest.mark.sanitized
def test_tls_and_credentials(service, workload):
    service.start()
    service.run(workload("split"), 0.2)
    key, certificate, secret = (service.directory / name for name in ("key", "certificate", "secret"))
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Pyroscope(0)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = server.url.replace("http", "https")
    with serving(server):
        with running(*service.inside(*command(service, url)), stderr=subprocess.PIPE) as untrusting:
            assert "cannot trust" in untrusting.stderr.readline()
            os.kill(int(subprocess.check_output(["pgrep", "-P", str(untrusting.pid)])), signal.SIGTERM)
            assert untrusting.wait() == 1
        for option, header in [
            ("--basic-auth-file", f"Basic {base64.b64encode(b'me:a b').decode()}"),
            ("--bearer-token-file", "Bearer me:a b"),
        ]:
            secret.write_bytes(b"\xef\xbb\xbfme:a b\r\n")
            push(service, url, "--ca-file", certificate, option, secret, "--tenant", option[2:])
            assert server.accepted[-1].headers["Authorization"] == header
            assert server.accepted[-1].headers["X-Scope-OrgID"] == option[2:]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["http://me:secret@127.0.0.1:1"], "--basic-auth-file"),
        (["127.0.0.1:1"], "must start with http"),
        (["http://127.0.0.1:1", "--label", "a=b,c"], "without commas"),
    ],
)
def test_bad_options(service, words, cause):
    message = push(service, *words, status=2)
    assert cause in message and "secret" not in message
