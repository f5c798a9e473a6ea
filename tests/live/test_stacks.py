"""ocsampled stacks."""

import contextlib
import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from support import PROGRAMS, compilers
from support.commands import run
from support.recording import running, wait_until
from support.service import ALICE, BOB

DEEP = """let[@inline never] rec descend depth = if depth = 0 then (Unix.sleep 1000; 0) else 1 + descend (depth - 1)
let[@inline never] spin () = while true do ignore (Sys.opaque_identity (ref 0)) done
let () = for _ = 1 to 3 do ignore (Thread.create descend 3000) done; Thread.delay 0.3; print_endline "ready"; spin ()"""


@contextlib.contextmanager
def started(*words):
    with running(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def threads(pid, *options):
    return json.loads(run("stacks", "--pid", pid, "--json", *options).stdout)["threads"]


def wait_until_blocked(pid):
    wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().startswith("0 "))


@pytest.mark.parametrize("compiler", ["4.13", "5.3", *compilers.others()])
def test_blocked_and_running_threads(ocaml, compiler):
    with started(ocaml("deep", DEEP, compiler, libs=["unix", "threads"])) as process:
        found = threads(process.pid, "--recursion", "keep")
        text = run("stacks", "--pid", process.pid).stdout
        assert {thread["tid"] for thread in found} == {
            int(path.name) for path in Path(f"/proc/{process.pid}/task").iterdir()
        }
    deep = [thread for thread in found if "Deep.descend" in thread["frames"]]
    assert [(thread["state"], thread["frames"].count("Deep.descend")) for thread in deep] == [("blocked", 3001)] * 3
    assert all("clone" in thread["frames"][0] for thread in deep)
    assert found[0]["frames"][0] == "_start" and "Deep.spin" in found[0]["frames"]
    assert re.search(r"threads \d+, \d+, \d+ \(deep\), blocked: Sleep\n", text)
    assert "  Deep.descend  deep.ml:1\n  [that frame 3000 more times]\n" in text and len(text.splitlines()) < 100


def test_a_blocked_fiber(tmp_path):
    with started(compilers.find("5.3").build(tmp_path / "run", [PROGRAMS / "holders5.ml"], libs=["unix"])) as process:
        wait_until_blocked(process.pid)
        frames = threads(process.pid)[0]["frames"]
    assert frames[0] == "_start" and frames.count("Holders5.keep_during") == 2
    assert frames.index("Holders5.keep_during") < frames.index("caml_runstack") < frames.index("Stdlib.input_line.scan")


def test_an_idle_coqtop(record_property):
    with started("coqtop", "-q") as process:
        wait_until_blocked(process.pid)
        start = time.monotonic()
        main = threads(process.pid)[0]
    record_property("figure", f"{time.monotonic() - start:.2f} s")
    assert (main["frames"][0], main["state"], main["wait"]) == ("_start", "blocked", "Input and output")
    assert any(name.startswith("Coqloop.") for name in main["frames"])


@pytest.mark.sanitized
def test_through_the_service(service, ocaml):
    service.start()
    pid = service.spawn(service.share(ocaml("deep", DEEP, libs=["unix", "threads"])), user=ALICE)
    assert "not yours" in service.client("stacks", "--pid", pid, user=BOB, status=1).stderr
    wait_until(lambda: "3000 more times" in service.client("stacks", "--pid", pid, user=ALICE).stdout)
