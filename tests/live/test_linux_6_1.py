"""The oldest supported kernel, whose verifier can accept a program and yet remove its branches."""

import re
import shutil
from pathlib import Path

import pytest

from support import PROGRAMS, commands, compilers, heaps, lwt, matrix, vm, waits, workloads
from support.commands import rows
from support.recording import read

pytestmark = [pytest.mark.xdist_group("linux_6_1"), pytest.mark.timeout(900)]
RUNS = [
    ("4.13", name)
    for name in ("split", "deep_10000", "gc_heavy", "exceptions", "mixed", "threads", "plugin", "acyclic")
]
RUNS += [("5.3", name) for name in ("effects5", "callbacks", "migrate5")]
# Each recording takes about ten seconds there, so only --full has these. The host runs them in any case.
RARER = ["exceptions", "threads", "plugin", "acyclic", "mixed", "migrate5"]
# Emulated, the tables take long enough to build for deferred unwinding to matter, and those cannot follow a
# callback out of a fiber. Attaching waits for the tables.
ATTACHED = {"migrate5"}
LONGER = {"mixed": 6, "plugin": 8, "effects5": 6, "callbacks": 6}
# The verifier gives up at a million, and its time is part of every start.
MAX_VERIFIED_INSTRUCTIONS = 50_000


@pytest.fixture(scope="module")
def results(request, tmp_path_factory, workload):
    def record(name, *words):
        options = f"-F 499 --recursion keep --max-overhead 25 -o {name}/profile.json.gz --stats {name}/stats.json"
        return f"mkdir {name}; ocsampled {options} {' '.join(words)}"

    def run(name):
        if name in ATTACHED:
            return f"{name} 1000 & sleep 1; {record(name, '--pid $! -d 8')}; kill $!"
        return record(name, "--", f"/bin/{name}", str(LONGER.get(name, 2)), *workloads.EXPECTED[name]["args"][1:])

    selected = {item.name for item in request.session.items}
    is_full = any(name.startswith(f"test_the_same_stacks_come_out[{rarer}]") for name in selected for rarer in RARER)
    script = [run(name) for _, name in RUNS if is_full or name not in RARER]
    script += [
        record("alloc", "--alloc -- survivors 3"),
        record("wall", "--wall -- waits 6 >waits.txt 2>&1"),
        lwt.script_for_gated("lwt_handlers", "2", record("lwt_handlers")),
        lwt.script_for_gated("lwt_busy_loop", "libev 3", record("lwt_busy_loop")),
        "ulimit -c unlimited; echo /tmp/core >/proc/sys/kernel/core_pattern",
        "sleep 1000 | retainers >truth & until grep -qs ready truth; do sleep 0.5; done",
        "ocsampled stacks --pid $! >stacks.txt",
        "ocsampled heap --pid $! -o idle.json.gz; kill -ABRT $!; until [ ! -e /proc/$! ]; do sleep 0.2; done",
        "ocsampled heap --core /tmp/core -o core.json.gz",
        "busy map >busy.txt & until grep -qs ready busy.txt; do sleep 0.5; done",
        "ocsampled heap --pid $! -o busy.json.gz; kill $!",
        "ocsampled heap -o peak.json.gz -- peak 20 >peak.txt",
        "echo 0 >/sys/devices/system/cpu/cpu1/online",
        record("all", "--all 2>all.log & profiler=$!"),
        "until grep -qs -e sampling -e error all.log; do sleep 0.2; done",
        "split 1",
        "echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 2",
        "taskset 2 gc_heavy 1",
        "kill $profiler; wait $profiler",
        # The profiler is stopped meanwhile, so that it cannot see the CPU offline.
        "mkdir back; taskset 1 ocsampled -o back/profile.json.gz --stats back/stats.json -F 499 -- sh -c '"
        "kill -STOP $PPID; for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done; "
        "kill -CONT $PPID; sleep 2; taskset 2 gc_heavy 1'",
        # These come last, as their settings stay.
        record("throttled", "-- sh -c 'echo 1 >/proc/sys/kernel/perf_event_max_sample_rate; split 1' 2>throttled.log"),
        "/bin/util-setpriv --bounding-set=-sys_admin ocsampled doctor >paranoid.txt || true",
        "echo 3 >/proc/sys/kernel/yama/ptrace_scope; ocsampled doctor >yama.txt",
        "split 100 & sleep 1; ocsampled heap --pid $! 2>yama.log || kill $!",
        "mount -t securityfs none /sys/kernel/security; echo confidentiality >/sys/kernel/security/lockdown",
        "ocsampled doctor >lockdown.txt || true",
    ]
    files = [workload(name, compiler) for compiler, name in RUNS] + [workload("plugin").with_name("plugin_hot.cmxs")]
    files.append(workload("survivors"))
    files.append(compilers.find("5.3").build(tmp_path_factory.mktemp("r") / "retainers", [PROGRAMS / "retainers.ml"]))
    files.append(
        compilers.find("4.13").build(files[-1].with_name("waits"), [PROGRAMS / "waits.ml"], libs=["unix", "threads"])
    )
    files += [heaps.build(files[-1].parent, name, "4.13", heaps.THREADS) for name in ("busy", "peak")]
    files += [lwt.build_gated(files[-1].parent, name) for name in ("lwt_handlers", "lwt_busy_loop")]
    files.append(Path(shutil.copy("/usr/bin/setpriv", files[-1].with_name("util-setpriv"))))
    return vm.run(tmp_path_factory.mktemp("vm"), "\n".join(script), files)


@pytest.mark.parametrize("name", [*(name for _, name in RUNS if name not in RARER), *matrix.full(*RARER)])
def test_the_same_stacks_come_out(results, name):
    recording = read(results / name)
    # This kernel frees an exiting process's memory before any tracepoint can copy its stack.
    exiting = recording.stats["incomplete"].get("exit or exec", 0) / recording.stats["weight"]
    # Emulation changes what the programs spend their time on, but each rule must have been put to use.
    assert (
        workloads.problems(recording.profile, name, shares=False, incomplete=workloads.INCOMPLETE_SHARE + exiting) == []
    ), recording.stats
    assert exiting < 0.05
    assert recording.stats["late_samples"] < recording.stats["samples"] * 0.7


def test_all_with_a_cpu_that_is_offline_at_first(results):
    profile = read(results / "all").profile
    assert workloads.share(profile, "burn_50") > 0.1
    assert workloads.share(profile, "allocator") > 0.3


def test_a_cpu_that_goes_offline_and_comes_back(results):
    recording = read(results / "back")
    assert workloads.share(recording.profile, "allocator") > 0.2
    assert "a CPU came online" in commands.run("report", recording.path).stderr
    assert read(results / "split").stats["cpu_starts"] == 0


def test_a_throttled_timer_is_reported(results):
    for text in (
        (results / "throttled.log").read_text(),
        commands.run("report", results / "throttled/profile.json.gz").stderr,
    ):
        assert text.count("the kernel throttled the timer") == 1


def test_allocation_and_promotion(results):
    allocated, promoted = (rows(results / "alloc/profile.json.gz", "--weight", kind) for kind in ("alloc", "promoted"))
    assert allocated["Survivors.churn"][0] > 5 * allocated["Survivors.keep"][0]
    assert max(promoted, key=promoted.get) == "Survivors.keep"
    assert "Survivors.keep" in rows(results / "alloc/profile.json.gz", "--weight", "peak")


@pytest.mark.parametrize(("name", "output"), [("idle", "truth"), ("core", "truth"), ("busy", "busy.txt")])
def test_a_snapshot_of_the_heap(results, name, output):
    truth = heaps.truths((results / output).read_text())
    assert heaps.heap_bytes(results / f"{name}.json.gz") == pytest.approx(truth["live"], rel=0.01)


def test_the_peak_of_a_command(results):
    truth = heaps.truths((results / "peak.txt").read_text())
    assert rows(results / "peak.json.gz")["Peak.optimise"][1] >= 0.75 * truth["peak_stack"], (
        "the runtime is a tenth of so small a process"
    )


def test_waits(results):
    found = waits.seconds(results / "wall/profile.json.gz", weight="wait")
    for name in ("in_sleep", "in_pipe", "in_child", "in_lock", "in_deep_sleep"):
        # Under emulation, a deep stack costs so much that it is subsampled, and its function's time is rough.
        slack = 0.5 if name == "in_deep_sleep" else 0.05
        assert found[f"Waits.{name}"] == waits.possible_wait((results / "waits.txt").read_text(), name, slack), name
    assert "Retainers.hold" in (results / "stacks.txt").read_text()


def test_lwts_awaiters(results):
    found = lwt.chains(read(results / "lwt_handlers").profile, "Lwt_handlers.parse")
    assert {lwt.enclosing(chain) for chain in found if not lwt.is_cut(chain)} == lwt.HANDLER_CHAINS


def test_stalls(results):
    stalls = commands.report(results / "lwt_busy_loop/profile.json.gz", "--stalls")["stalls"]
    long_ones = [stall["function"] for stall in stalls if stall["duration_ms"] >= 40]
    # The host can take the guest's CPU away, which lengthens a turn and leaves it with fewer samples.
    assert len(long_ones) >= 6 and {"Lwt_busy_loop.render", "Lwt_busy_loop.waiting"} & set(long_ones)


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("paranoid.txt", "FAILED +BPF +kernel.perf_event_paranoid is 3"),
        ("yama.txt", "no +memory +Yama's kernel.yama.ptrace_scope is 3"),
        ("yama.log", "error: .*ptrace_scope is 3"),
        ("lockdown.txt", "FAILED +BPF +kernel lockdown"),
    ],
)
def test_a_setting_in_the_way_is_named(results, file, line):
    assert re.search(line, (results / file).read_text())


def test_the_verifiers_work(results, record_property):
    counts = {}
    for name in ("alloc", "wall", "lwt_busy_loop"):
        counts |= read(results / name).stats["verified_instructions"]
    assert "after_call" in counts
    record_property("figure", counts)
    assert 0 < max(counts.values()) < MAX_VERIFIED_INSTRUCTIONS
