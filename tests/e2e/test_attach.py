"""ocsampled --pid."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import profiler_cli, workloads
from support.recording import OWN_PID_NAMESPACE, read, record, running, sampling, wait_until


def test_mozillas_reader_reports_the_split(tmp_path, workload):
    with running(workload("split"), 60) as target:
        recording = record(tmp_path, "--pid", target.pid, "-d", 4)
        assert target.poll() is None
    assert recording.stats["incomplete"] == {}
    with profiler_cli.loaded(recording.path) as query:
        rows = query("thread", "functions", "--thread", "t-0", "--limit", "0")["functions"]
        figures = query("profile", "meta")["extra"][0]["entries"]
    weights = {row["name"]: row["selfSamples"] for row in rows}
    assert sum(weights.values()) == recording.stats["weight"]
    for percent in (50, 30, 20):
        assert 100 * weights[f"Split.burn_{percent}"] / recording.stats["weight"] == pytest.approx(percent, abs=2)
    assert {"Samples", "Complete stacks", "Lost samples", "Sampling overhead", "OCaml version"} <= {
        f["label"] for f in figures
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_whole_profile(tmp_path, workload, number):
    with running(workload("split"), 60) as target, sampling(tmp_path, "--pid", target.pid) as profiler:
        time.sleep(0.3)
        profiler.send_signal(number)
        assert profiler.wait() == 0
        assert target.poll() is None
    assert workloads.share(read(tmp_path).profile, "root") > 0.97


def test_the_targets_crash_leaves_a_whole_profile(tmp_path, workload):
    with running(workload("split"), 60) as target, sampling(tmp_path, "--pid", target.pid) as profiler:
        time.sleep(0.3)
        target.send_signal(signal.SIGABRT)
        assert profiler.wait() == 0
    recording = read(tmp_path)
    assert workloads.share(recording.profile, "root") > 0.97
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
        profile = record(tmp_path, "--pid", f"{first.pid},{second.pid}", "-d", 1).profile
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
    assert workloads.share(profile, "burn_50") > 0.3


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
