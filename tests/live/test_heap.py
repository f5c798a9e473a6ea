"""ocsampled heap, held to what the programs and their runtimes count themselves."""

import contextlib
import gzip
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import OCSAMPLED, PROGRAMS, compilers, fxprofile, matrix, profiler_cli
from support.commands import fails, report, rows, run
from support.recording import record, running, validate, wait_until
from support.service import ALICE, BOB

THREADS = ["unix", "threads"]


def build(tmp_path, name, compiler, libs=()):
    return compilers.find(compiler).build(tmp_path / name, [PROGRAMS / f"{name}.ml"], libs=libs)


@contextlib.contextmanager
def ready(*words):
    """The process once it has said so, and the truths that it printed before."""
    with running(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        lines = [line.split() for line in iter(process.stdout.readline, "ready\n")]
        yield process, {name: int(size) for _, name, size in lines}


def snapshot(directory, process, *options, name="heap"):
    path = directory / f"{name}.json.gz"
    return path, run("heap", "--pid", process.pid, "-o", path, *options).stderr


def wait_until_blocked(process):
    threads = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(path.read_text()[0].isdigit() for path in threads.glob("*/syscall")))


def roots(path):
    return {name: total for name, (own, total) in rows(path).items() if own}


def under(found, prefix):
    return sum(size for name, size in found.items() if name.startswith(prefix))


@pytest.mark.parametrize(
    ("compiler", "stripped"),
    [
        *((compiler, stripped) for compiler in matrix.USUAL for stripped in (False, True)),
        *matrix.full(
            ("4.14", True), *((name, False) for name in ("4.11", "4.14", "5.3fp", "flambda", *compilers.others()))
        ),
    ],
)
def test_each_root_has_its_name_and_size(tmp_path, compiler, stripped):
    program = build(tmp_path, "retainers", compiler)
    if stripped:
        subprocess.run(["strip", program], check=True)
    with ready(program) as (process, truth):
        wait_until_blocked(process)
        path, summary = snapshot(tmp_path, process)
    assert "warning" not in summary
    found = roots(path)
    if compiler == "4.11":  # It does not keep a value for Sys.opaque_identity, as its own count shows.
        del truth["stack"]
    if compiler.endswith("flambda"):  # It makes static data of some values, which the program then miscounts.
        truth = {name: size for name, size in truth.items() if size > 1000 and name != "shared"}
    found |= {"shared": under(found, "[shared"), "stack": under(found, "[stack"), "live": report(path)["total"]}
    assert {name: found.get(name) for name in truth} == pytest.approx(truth, rel=0.01)


@pytest.mark.sanitized
def test_a_snapshot_is_a_profile_like_any_other(tmp_path):
    with ready(build(tmp_path, "retainers", "4.13")) as (process, truth):
        path, summary = snapshot(tmp_path, process, "--pause")
    assert re.search(r"reached +64\.8 MB .*\n +heap .*\n.*Bigarray.*\n +resident .*\n +paused ", summary)
    validate(fxprofile.Profile(path).json, "profile.schema.json")
    for ending in ("folded", "svg", "pb.gz"):
        run("convert", path, "-o", tmp_path / f"out.{ending}")
    stacks = (tmp_path / "out.folded").read_text().splitlines()
    assert {"Retainers.long;list 24000000", "Retainers.boxed;array;Int64 960000"} <= set(stacks)
    assert any(re.match(r"Retainers.lookup;closure of Retainers.lookup.\(fun:\d+\);array ", line) for line in stacks)
    assert any(line.startswith("[stack of thread 0];Retainers.hold;array") for line in stacks)
    assert rows(path, "--by", "module")["Retainers.Inner"][0] == truth["Retainers.Inner.buffers"]
    with profiler_cli.loaded(path) as query:
        assert "Retainers.long" in json.dumps(query("thread", "samples"))
    fails(tmp_path, ["report", path, "--weight", "time"], "is a snapshot")


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.14"))
def test_threads_callbacks_ephemerons_and_c_roots(tmp_path, compiler):
    with ready(build(tmp_path, "holders", compiler, THREADS)) as (process, _):
        wait_until_blocked(process)
        path, summary = snapshot(tmp_path, process)
    names = ["[stack of thread 1]", "[stack of thread 0]", "[ephemeron data]", "[C roots]"]
    names += ["Holders.first", "Holders.second"]
    assert [round(roots(path)[name], -4) for name in names] == [100_000 * size for size in range(1, 7)]
    assert "8.0 MB of Bigarray data" in summary
    assert roots(path)["Holders.secret"] > 100_000 and b"swordfish" not in gzip.decompress(path.read_bytes())


@pytest.mark.parametrize(
    "compiler", ["5.3", *matrix.full("5.3fp", *(name for name in compilers.others() if name >= "5"))]
)
def test_fibers_and_domains(tmp_path, compiler):
    with ready(build(tmp_path, "holders5", compiler, ["unix"])) as (process, _):
        found = roots(snapshot(tmp_path, process, "--pause")[0])
    names = ["Holders5.parked", "[stack of domain 1]", "[stack of domain 0]"]
    assert [round(found[name], -4) for name in names] == [100_000, 200_000, 700_000]


def test_coqtop(tmp_path):
    with running("coqtop", "-q", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as coq:
        print("Require Import Reals Lia. Optimize Heap. Print Debug GC.", file=coq.stdin, flush=True)
        words = next(int(line.split()[-1]) for line in coq.stdout if "live_words" in line)
        path, _ = snapshot(tmp_path, coq, "--pause")
    assert report(path)["total"] == pytest.approx(8 * words, rel=0.02)
    named = [size for name, size in roots(path).items() if re.match(r"(\[shared: )?[A-Z][\w.']+($|,)", name)]
    assert sum(named) > 0.9 * 8 * words
    assert any("Ltac_plugin.Tacenv" in name for name in roots(path)), "a plugin's roots are found too"


def check_leaks(directory, compiler, *options):
    """Returns the summary of the first of two snapshots of leak.ml."""
    with running(build(directory, "leak", compiler, ["unix"]), 100) as process:
        sizes = Path(f"/proc/{process.pid}/statm")
        wait_until(lambda: int(sizes.read_text().split()[1]) > 40_000)
        old, summary = snapshot(directory, process, *options, name="old")
        pages = int(sizes.read_text().split()[1])
        wait_until(lambda: int(sizes.read_text().split()[1]) > pages + 4000)
        new, _ = snapshot(directory, process, *options, name="new")
    changes = json.loads(run("diff", "--json", old, new).stdout)["rows"]
    assert [row["name"] for row in changes[:2]] == ["Leak.kept_a", "Leak.kept_b"]
    (ring,) = (row for row in changes if row["name"] == "Leak.ring")
    assert [ring["old"], ring["new"]] == pytest.approx([32_768 * (8 + 16 * 32)] * 2, rel=0.01)
    return summary


@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_diff_finds_the_leaks_of_a_running_program(tmp_path, compiler):
    assert "approximate" not in check_leaks(tmp_path, compiler, "--pause")


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
def test_a_busy_program_is_unharmed(tmp_path, compiler):
    with ready(build(tmp_path, "checksums", compiler, THREADS)) as (process, _):
        for _ in range(3):
            assert "approximate" in snapshot(tmp_path, process)[1]
            # Each of its two or three maps has 20,000 nodes and strings.
            assert 1_200_000 < report(snapshot(tmp_path, process, "--pause")[0])["total"] < 8_000_000
        assert int(process.communicate()[0]) > 10 and process.returncode == 0


def test_a_paused_process_goes_on_if_we_are_killed(tmp_path, ocaml):
    program = ocaml("big", 'let a = Array.make 100_000_000 0 let () = print_endline "ready"; ignore (read_line ())')
    with ready(program) as (process, _):
        status = Path(f"/proc/{process.pid}/status")
        with running(OCSAMPLED, "heap", "--pid", process.pid, "--pause", cwd=tmp_path) as profiler:
            wait_until(lambda: "tracing stop" in status.read_text())
            profiler.send_signal(signal.SIGKILL)
        assert process.communicate("\n", timeout=30) and process.returncode == 0


def test_what_is_refused(tmp_path, ocaml):
    wait = 'let () = print_endline "ready"; ignore (read_line ())'
    with ready(ocaml("old", wait, "4.10")) as (process, _):
        fails(tmp_path, ["heap", "--pid", process.pid], "layout of OCaml 4.10")
    with running("sleep", 100) as process:
        fails(tmp_path, ["heap", "--pid", process.pid], "not a native OCaml program")
    many = "let a = List.init 300 (fun _ -> Bigarray.(Array1.create char c_layout (1 lsl 30)))\n"
    with ready(ocaml("huge", many + wait)) as (process, _):
        fails(tmp_path, ["heap", "--pid", process.pid], "and the limit is")


def test_through_the_service_only_ones_own(ocaml, service):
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


def test_resident_memory_is_in_every_recording(tmp_path, ocaml):
    program = ocaml("grow", "let a = Array.make 25_000_000 0 let () = Unix.sleepf 0.5", libs=["unix"])
    (counter,) = record(tmp_path, "--", program).profile.json["counters"]
    assert counter["name"] == "Resident memory" and 200e6 < sum(counter["samples"]["count"]) < 220e6
