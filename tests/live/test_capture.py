"""A capture of a real recording replays to the same profile, with no privilege."""

import shutil
import subprocess

import pytest

from support import CAPTURE, fxprofile
from support.recording import OWN_PID_NAMESPACE


@pytest.mark.sanitized
@pytest.mark.parametrize("options", [[], ["--alloc", "--wall", "--mark-output"], ["--all"]])
def test_a_replay_is_the_same_byte_for_byte(public, workload, options):
    tool = shutil.copy(CAPTURE, public)
    # With --all, the programs must outlast the profiler's start. They end with their PID namespace.
    seconds = 100 if "--all" in options else 0.3
    script = f"echo one; {workload('survivors')} {seconds} & {workload('threads', '5.3')} {seconds}; wait; echo two"
    save = [tool, "save", "tape", "-o", "live.json", *options]
    if "--all" in options:
        words = [*OWN_PID_NAMESPACE, "sh", "-c", f'{{ {script}; }} & exec "$@" -d 1', "sh", *save]
    else:
        words = [*save, "--", "sh", "-c", script]
    live = subprocess.run(words, cwd=public, capture_output=True, text=True, check=True)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    replay = [*nobody, tool, "replay", "tape", "-o", "again.json"]
    again = subprocess.run(replay, cwd=public, capture_output=True, text=True, check=True)

    assert (public / "again.json").read_bytes() == (public / "live.json").read_bytes()
    assert again.stderr.splitlines() == live.stderr.replace("live.json", "again.json").splitlines()[1:]
    assert {"Survivors.churn", "Threads.leaf_a"} <= set(fxprofile.Profile(public / "again.json").names)
