"""ocsampled --pid."""

import signal
import subprocess
from pathlib import Path

import pytest

from support import workloads
from support.recording import OWN_PID_NAMESPACE, cpu_seconds, read, record, running, sampling, wait_until


def sample_for(target, seconds):
    """Waits until the target has had this much more CPU time."""
    enough = cpu_seconds(target.pid) + seconds
    wait_until(lambda: cpu_seconds(target.pid) > enough)


def test_the_shares_of_a_running_program(tmp_path, workload):
    with running(workload("split"), 60) as target:
        sample_for(target, 0.05)
        recording = record(tmp_path, "--pid", target.pid, "-d", 2)
        assert target.poll() is None
    assert recording.stats["incomplete"] == {} and workloads.problems(recording.profile, "split") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_whole_profile(tmp_path, workload, number):
    with running(workload("split"), 60) as target, sampling(tmp_path, "--pid", target.pid) as profiler:
        sample_for(target, 0.3)
        profiler.send_signal(number)
        assert profiler.wait() == 0
        assert target.poll() is None
    profile = read(tmp_path).profile
    assert workloads.share(profile, "root") > workloads.least_share(profile, 0.998)


def test_the_targets_crash_leaves_a_whole_profile(tmp_path, workload):
    with running(workload("split"), 60) as target, sampling(tmp_path, "--pid", target.pid) as profiler:
        sample_for(target, 0.3)
        target.send_signal(signal.SIGABRT)
        assert profiler.wait() == 0
    recording = read(tmp_path)
    assert workloads.share(recording.profile, "root") > workloads.least_share(recording.profile, 0.998)
    assert [run["outcome"] for run in recording.runs] == ["killed by SIGABRT"]


def test_killing_the_profiler_harms_nothing(tmp_path, workload):
    (tmp_path / "profile.json.gz").write_text("the last profile")
    with running(workload("split"), 1.5) as target, sampling(tmp_path, "--pid", target.pid) as profiler:
        profiler.kill()
        assert target.wait() == 0
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"profile.json.gz": "the last profile"}


def test_only_the_given_processes_with_all_their_threads(tmp_path, workload):
    programs = [workload(name) for name in ("split", "threads", "gc_heavy")]
    with running(programs[0], 60) as first, running(programs[1], 60) as second, running(programs[2], 60):
        with sampling(tmp_path, "--pid", f"{first.pid},{second.pid}") as profiler:
            threads = Path(f"/proc/{second.pid}/stat")
            enough = sum(map(int, threads.read_text().split()[13:15])) + 50
            wait_until(lambda: sum(map(int, threads.read_text().split()[13:15])) > enough)
            profiler.terminate()
            assert profiler.wait() == 0
        profile = read(tmp_path).profile
    assert {thread["pid"] for thread in profile.json["threads"]} == {str(first.pid), str(second.pid)}
    assert {"Split.burn_50", "Threads.leaf_a", "Threads.leaf_c"} <= set(profile.names)
    assert not any(name.startswith("Gc_heavy") for name in profile.names)
    assert len(profile.json["threads"]) > 4


@pytest.mark.sanitized
def test_children_old_and_new(tmp_path, workload, ocaml):
    text = f"""let () =
      let child = Unix.(create_process "{workload("split")}" [|"split"; "60"|] stdin stdout stderr) in
      print_endline "started";
      ignore (read_line ());
      ignore (Sys.command "{workload("gc_heavy")} 0.5");
      Unix.kill child Sys.sigkill"""
    parent = ocaml("parent", text, libs=["unix"])
    with running(parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with sampling(tmp_path, "--pid", target.pid) as profiler:
            print(file=target.stdin, flush=True)
            assert profiler.wait() == 0
    assert {"Split.burn_50", "Gc_heavy.allocator"} <= set(read(tmp_path).profile.names)


def test_a_deleted_program_in_other_namespaces(tmp_path, workload):
    private = tmp_path / "private"
    private.mkdir()
    script = f"mount -t tmpfs none {private}; cp {workload('split')} {private}; exec {private}/split 60"
    with running(*OWN_PID_NAMESPACE, "sh", "-c", script) as outer:
        find = ["pgrep", "-x", "-P", str(outer.pid), "split"]
        wait_until(lambda: subprocess.run(find, capture_output=True, check=False).stdout)
        pid = int(subprocess.check_output(find))
        Path(f"/proc/{pid}/root{private}/split").unlink()
        profile = record(tmp_path, "--pid", pid, "-d", 0.5).profile
    assert workloads.problems(profile, "split", shares=False) == []
    assert workloads.share(profile, "burn_50") == workloads.likely_share(profile, 0.5)


def test_only_the_parser_reads_the_targets_files(tmp_path, workload):
    program = workload("split")
    # Without -f, this sees the main thread alone.
    tracer = ["strace", "-o", "calls", "-P", str(program), "-e", "trace=read,pread64,mmap,sendmsg,close"]
    with running(program, 60) as target:
        wait_until(lambda: "libc" in Path(f"/proc/{target.pid}/maps").read_text())
        recording = record(tmp_path, "--pid", target.pid, "-d", 0.2, prefix=tracer)
    assert workloads.share(recording.profile, "root") > 0.9
    calls = {line.partition("(")[0] for line in (tmp_path / "calls").read_text().splitlines()}
    assert "close" in calls and not calls & {"read", "pread64", "mmap"}
