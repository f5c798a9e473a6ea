"""ocsampled -- COMMAND: the command must not notice."""

import gzip
import json
import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import unquote

import pytest

from support import OCSAMPLED, chance, fxprofile, profiler_cli, workloads
from support.commands import fails, run
from support.recording import command, cpu_seconds, read, record, running, sampling, wait_until


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -SEGV $$", 139)])
def test_exits_with_the_commands_status(tmp_path, script, status):
    recording = record(tmp_path, "--", "sh", "-c", script, status=status)
    assert [run["command"] for run in recording.runs] == [f"sh -c '{script}'"]


def test_the_command_inherits_nothing_of_ours(tmp_path):
    script = ["sh", "-c", "cat; ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; nice", "--", "-o"]
    plain, profiled = (
        subprocess.run(["prlimit", "--nofile=500:", *words], input="text\n", capture_output=True, text=True, check=True)
        for words in (script, command(tmp_path, "--", *script))
    )
    assert profiled.stdout == plain.stdout


def test_the_summary(tmp_path, workload):
    recording = record(tmp_path, "--", workload("split"), 0.5)
    assert recording.stdout == ""
    assert recording.stderr.startswith("ocsampled: sampling split at 999 Hz\n")
    for pattern in (
        re.escape(str(recording.path)),
        r"% complete, .*% incomplete.*, 0.0% lost",
        r"overhead +\S+%",
        r"GC +\S+%",
    ):
        assert re.search(pattern, recording.stderr)
    assert re.search(r"self time +\S+% +Split.burn_50", recording.stderr)
    assert "\x1b" not in recording.stderr
    assert recording.sampled_seconds == chance.seconds(recording.runs[0]["cpu"] / 1000)
    # The program stops after the round in which its own clock passes half a second.
    assert 450 < recording.runs[0]["cpu"] < 750


def test_default_and_plain_output(tmp_path):
    subprocess.run([OCSAMPLED, "--", "true"], cwd=tmp_path, check=True, capture_output=True)
    subprocess.run([OCSAMPLED, "-o", "plain.json", "--", "true"], cwd=tmp_path, check=True, capture_output=True)
    assert {file.name: file.read_bytes()[:1] for file in tmp_path.iterdir()} == {
        "profile.json.gz": b"\x1f",
        "plain.json": b"{",
    }
    with profiler_cli.loaded(tmp_path / "plain.json") as query:
        assert len(query("thread", "list")["threads"]) == 1


def test_a_duration_ends_the_sampling_but_not_the_command(tmp_path, workload):
    recording = record(tmp_path, "-d", 0.3, "--", "sh", "-c", f"{workload('split')} 1.5; exit 3", status=3)
    assert 0 < recording.sampled_seconds < 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_outlives_the_profiler(tmp_path, workload, number):
    script = f"touch started; {workload('split')} 1.5 && touch finished"
    with sampling(tmp_path, "--", "sh", "-c", script) as profiler:
        wait_until((tmp_path / "started").exists)
        child = int(subprocess.check_output(["pgrep", "-x", "-P", str(profiler.pid), "sh"]))
        find = ["pgrep", "-x", "-P", str(child), "split"]
        wait_until(lambda: subprocess.run(find, capture_output=True, check=False).stdout)
        pid = int(subprocess.check_output(find))
        wait_until(lambda: cpu_seconds(pid) > 0.2)
        profiler.send_signal(number)
        assert profiler.wait() == (143 if number == signal.SIGTERM else -9)
    wait_until((tmp_path / "finished").exists)
    if number == signal.SIGTERM:
        assert workloads.share(read(tmp_path).profile, "root") > 0.5


def test_under_sudo():
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o755)
        sudo = {"SUDO_UID": str(nobody.pw_uid), "SUDO_GID": str(nobody.pw_gid)}
        recording = record(
            directory, "--", "sh", "-c", "id -u; id -G; echo $USER; grep CapEff /proc/self/status", env=sudo
        )
        assert recording.stdout.split() == [str(nobody.pw_uid), str(nobody.pw_gid), "nobody", "CapEff:", "0" * 16]
        assert {(file.stat().st_uid, file.stat().st_gid) for file in directory.iterdir()} == {
            (nobody.pw_uid, nobody.pw_gid)
        }


@pytest.fixture
def terminal(tmp_path):
    """A shell in tmux: a function that types, and one that waits for text on the screen."""

    def tmux(*words):
        return subprocess.check_output(
            ["tmux", "-S", tmp_path / "tmux", *words], text=True, env={**os.environ, "PS1": "$ "}
        )

    def expect(pattern):
        wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p")))
        return tmux("capture-pane", "-p")

    tmux("new-session", "-d", "-x", "120", "-y", "20", "-c", tmp_path, "sh")
    yield (lambda *keys: tmux("send-keys", *keys)), expect
    tmux("kill-server")


def test_coqtop_keeps_its_terminal_and_its_ctrl_c(tmp_path, terminal):
    send, expect = terminal
    send(shlex.join([str(OCSAMPLED), "--", "coqtop"]), "Enter")
    expect("Coq <")
    send("Goal True. do 1000000000 (do 1000000 idtac).", "Enter")
    screen = expect(r"ocsampled: [\d.]+ s, \d{4,} samples")
    assert screen.rstrip("\n").splitlines()[19].startswith("ocsampled: ")
    send("C-c")
    expect("User interrupt")
    send("Check 6 * 7.", "Enter")
    expect(": nat")
    send("Quit.", "Enter")
    assert " samples, " not in expect("self time")
    assert workloads.share(fxprofile.Profile(tmp_path / "profile.json.gz"), "interp_vernac") > 0.2


def test_ctrl_c_ends_an_ordinary_command(tmp_path, terminal, workload):
    send, expect = terminal
    send(f"{OCSAMPLED} -- {workload('split')} 100; echo status $?", "Enter")
    expect(r"\d{3,} samples")
    send("C-c")
    expect("self time")
    assert workloads.share(fxprofile.Profile(tmp_path / "profile.json.gz"), "root") > 0.9


def test_a_recording_to_standard_output(tmp_path):
    result = run("-o", "-", "--format", "json", "--", "echo", "hello", cwd=tmp_path)
    assert json.loads(result.stdout)["meta"]["product"] == "echo" and "hello\n" in result.stderr
    fails(tmp_path, ["-o", "-", "--", "true"], "give --format", status=2)


def test_open_after_a_recording_starts_the_invokers_browser(public, workload):
    browser = public / "browser"
    browser.write_text(f'#!/bin/sh\necho "$(id -u) $1" >{public}/draft; mv {public}/draft {public}/opened\n')
    browser.chmod(0o755)
    env = {"BROWSER": str(browser), "SUDO_UID": "65534", "SUDO_GID": "65534"}
    with running(
        OCSAMPLED, "--open", "--", shutil.copy(workload("split"), public), "0.1", cwd=public, env=env
    ) as server:
        wait_until((public / "opened").exists)
        user, link = (public / "opened").read_text().split()
        assert user == "65534"
        assert b"Split.root" in gzip.decompress(download(unquote(link.split("/")[4])))
        server.terminate()
        assert server.wait() == 0


def download(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return reply.read()
