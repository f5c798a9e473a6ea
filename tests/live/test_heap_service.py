"""Heap snapshots through the service, for users with no privilege."""

import os
import sys

import pytest

from support import compilers
from support.commands import rows
from support.heaps import THREADS, build, heap_bytes, roots, truths
from support.recording import wait_until
from support.service import ALICE, BOB

# ACTIVATOR does what systemd does for ocsampled-analyser.socket.
ACTIVATOR = """import pathlib, socket, subprocess, sys
listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
pathlib.Path("listening").touch()
connection, _ = listener.accept()
if connection.recv(1, socket.MSG_PEEK):
    pathlib.Path("used").touch()
    subprocess.run([sys.argv[2], "internal-heap"], stdin=connection)"""


def test_only_ones_own(ocaml, service):
    service.start()
    text = 'let kept = Array.make 100_000 0 let () = close_out (open_out "ready"); Unix.sleep 1000'
    pid = service.spawn(service.share(ocaml("idle", text, libs=["unix"])), user=ALICE)
    wait_until((service.directory / "ready").exists)
    for options in [[], ["--pause"]]:
        assert "not yours" in service.client("heap", "--pid", pid, *options, user=BOB, status=1).stderr
        assert "reached" in service.client("heap", "--pid", pid, *options, user=ALICE).stderr
        assert roots(service.directory / "heap.json.gz")["Idle.kept"] == 8 * 100_001
        (service.directory / "heap.json.gz").unlink()
        service.run("kill", "-STOP", pid)
    assert "stopped" in service.run("cat", f"/proc/{pid}/status").stdout


@pytest.mark.parametrize("listener", [0, BOB], ids=["root", "impostor"])
def test_a_busy_process_is_read_by_an_analyser_from_roots_socket(tmp_path, service, listener):
    service.start()
    analysers = service.directory / "socket-analyser"
    service.spawn(sys.executable, "-c", ACTIVATOR, analysers, service.ocsampled, user=listener)
    wait_until((service.directory / "listening").exists)
    program = service.share(build(tmp_path, "busy", "5.3", THREADS))
    pid = service.spawn("sh", "-c", f"exec {program} map >out", user=ALICE)
    output = service.directory / "out"
    wait_until(lambda: output.exists() and "ready" in output.read_text())
    service.client("heap", "--pid", pid, user=ALICE)
    assert heap_bytes(service.directory / "heap.json.gz") == pytest.approx(truths(output.read_text())["live"], rel=0.02)
    assert (service.directory / "used").exists() == (listener == 0)


def test_types_come_only_from_files_that_the_caller_can_read(tmp_path, service):
    service.start()
    source = tmp_path / "idle.ml"
    source.write_text('let kept = Array.make 100_000 0 let () = close_out (open_out "ready"); Unix.sleep 1000')
    program = compilers.find("4.13").build(tmp_path / "idle", [source], ["-g", "-bin-annot"], ["unix"])
    pid = service.spawn(service.share(program), user=ALICE)
    wait_until((service.directory / "ready").exists)
    service.share(tmp_path / "_idle/idle.cmt")
    for owner, is_typed in [(BOB, False), (ALICE, True)]:
        os.chown(service.directory / "idle.cmt", owner, owner)
        os.chmod(service.directory / "idle.cmt", 0o600)
        service.client("heap", "--pid", pid, user=ALICE)
        assert ("kept : int array (100000 elements)" in rows(service.directory / "heap.json.gz")) == is_typed


def test_a_command(tmp_path, service):
    service.start()
    program = service.share(build(tmp_path, "peak", "4.13"))
    words = ["heap", "--socket", service.socket, "--mark-output", "--", "sh", "-c", f"{program} 60; exit 4"]
    result = service.run(service.ocsampled, *words, user=ALICE, status=4)
    assert rows(service.directory / "heap.json.gz")["Peak.optimise"][1] >= 0.8 * truths(result.stdout)["peak_stack"]
    assert "Peak.optimise (peak.ml:" in result.stderr
