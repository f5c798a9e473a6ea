"""--mark-output, and choosing samples by marker or by process."""

import collections
import itertools
import json
import re
import subprocess

import pytest

from support import PROGRAMS, compilers, fxprofile, profiler_cli, workloads
from support.commands import fails, report, rows, run
from support.recording import noise_bound, read, record, running, sampling, validate
from support.service import ALICE

# This frequency gives a short span enough samples.
FINE = 4999
COQ_TIME = r"^Chars (\d+) - \d+ \[(.*)\] [\d.]+ secs \(([\d.]+)u,([\d.]+)s\)"


def markers(recording):
    found = [data for thread in recording.profile.json["threads"] for data in thread["markers"]["data"]]
    return [data["text"] for data in found if data["type"] == "OcsampledOutput"]


def stalled_seconds(recording):
    """For each marker, its time in gaps between samples that are longer than any timer's period at FINE."""
    (thread,) = recording.profile.json["threads"]
    times = itertools.accumulate(thread["samples"]["timeDeltas"])
    gaps = [(before, after) for before, after in itertools.pairwise(times) if after - before > 5]
    table, stalled = thread["markers"], collections.Counter()
    for data, start, end in zip(table["data"], table["startTime"], table["endTime"], strict=True):
        if data["type"] == "OcsampledOutput":
            stalled[data["text"]] += sum(max(min(end, after) - max(start, before), 0) for before, after in gaps) / 1000
    return stalled


@pytest.fixture(scope="module")
def announced(tmp_path_factory):
    return compilers.find("4.13").build(tmp_path_factory.mktemp("a") / "announced", [PROGRAMS / "announced.ml"])


def test_each_phase_has_its_time(tmp_path, announced):
    recording = record(tmp_path, "-F", FINE, "--mark-output", "--", announced, tmp_path / "truth")
    assert recording.stdout == "phase parse\nphase check\nphase emit\n"
    truth = {
        f"phase {name}": float(time) for _, name, time in map(str.split, (tmp_path / "truth").read_text().splitlines())
    }
    found = rows(recording.path, "--by", "marker")
    assert {name: found[name][0] / FINE for name in truth} == pytest.approx(truth, rel=0.03)
    assert report(recording.path, "--marker", "check")["total"] == found["phase check"][0]
    fails(tmp_path, ["report", recording.path, "--marker", "link"], "no marker in the profile matches")


def test_the_sentences_of_coqc(tmp_path):
    source = workloads.coq_file("List.v", tmp_path)
    recording = record(tmp_path, "-F", FINE, "--mark-output", "--", "coqc", "-q", "-time", "List.v")
    # Coq's CPU times are the truth, as its wall clock also counts the time that a hypervisor steals.
    expected = collections.Counter()
    for offset, text, user, system in re.findall(COQ_TIME, recording.stdout, re.M):
        line = source.read_bytes()[: int(offset)].count(b"\n") + 1
        expected[f"List.v:{line} {text.replace('~', ' ')}"] += FINE * (float(user) + float(system))
    slowest = [name for name, _ in expected.most_common(50)]
    found = rows(recording.path, "--by", "marker")
    # A host can stall the CPU without calling it stolen. The kernel charges that time, but no timer ticks in it.
    stalled = stalled_seconds(recording)
    for names in [*([name] for name in slowest), slowest]:
        samples = sum(expected[name] for name in names)
        fewest = samples - FINE * sum(stalled[name] for name in names)
        # Coq rounds each of its times down to a millisecond.
        bound = noise_bound(samples) + len(names) * FINE / 1000
        assert fewest - bound <= sum(found.get(name, [0])[0] for name in names) <= samples + bound, names
    # Samples that we lost would look like a stall, so the total has no such allowance.
    assert recording.sampled_seconds == pytest.approx(recording.runs[0]["cpu"] / 1000, rel=0.1)
    assert rows(recording.path, "--marker", slowest[0], "--by", "component")
    validate(recording.profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        listed = query("thread", "markers", "--thread", "t-0", "--list", "--limit", "0", "--search", "Require")
    assert "List.v:11 Require Import PeanoNat." in json.dumps(listed)


def test_diff_pairs_sentences_that_have_moved(tmp_path):
    slow = "Goal True. do {} (assert (1 = 1) by reflexivity; idtac). exact I. Qed.\n"
    for name, text in {"old": slow.format(300) * 2, "new": "\ufeffCheck 1.\r\n\r\n" + slow.format(300) * 2}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "A.v").write_text(text)
        record(tmp_path / name, "--mark-output", "--", "coqc", "-q", "-time", "A.v")
    paths = [tmp_path / name / "profile.json.gz" for name in ("old", "new")]
    changes = json.loads(run("diff", "--by", "marker", "--json", *paths).stdout)["rows"]
    moved = {
        row["name"][:5]: row["old_name"][:5] for row in changes if "do 300" in row["name"] and row["old"] and row["new"]
    }
    assert moved == {"A.v:3": "A.v:1", "A.v:4": "A.v:2"}


@pytest.mark.sanitized
def test_odd_output_stays_text_and_a_flood_is_counted(tmp_path, ocaml):
    text = r"""let () =
      print_string "two "; flush stdout; print_endline "parts";
      prerr_endline "bad \xff\027[2J <b>\r";
      print_endline (String.make 5000 'x');
      for i = 1 to 1000 do Printf.printf "buffered %d\n" i done; flush stdout;
      for _ = 1 to 100_000 do print_endline "flood" done;
      Unix.sleepf 0.1; print_string "unfinished"
    """
    recording = record(tmp_path, "--mark-output", "--", ocaml("odd", text, libs=["unix"]))
    found = markers(recording)
    assert found[:4] == ["two parts", r"bad \xff\x1b[2J <b>", "x" * 200 + "...", "buffered 1"]
    # A pause ends a flood, so lines are reported again if the program loses its CPU for a while.
    others = [name for name in found[found.index("flood") - 1 :] if name != "flood"]
    assert [name for name, _ in itertools.groupby(others)] == ["buffered 1000", "[too much output]", "unfinished"]
    assert found.count("flood") < 30_000 and found.count("flood") + recording.stats["dropped_writes"] == 100_000
    assert "have no markers" in recording.stderr


@pytest.mark.parametrize(
    ("then", "status"), [('print_endline "done"', 0), ("()", 0), ("Unix.(kill (getppid ()) 15; sleep 1)", 143)]
)
def test_the_line_that_ends_a_flood_is_a_marker(tmp_path, ocaml, then, status):
    """The silence after it ends with more output, with the exit, or with the recording."""
    text = f"""let () = for i = 1 to 30_000 do print_endline (string_of_int i) done;
      print_string "sol"; flush stdout; print_endline "ving";
      let stop = Sys.time () +. 0.2 in while Sys.time () < stop do () done; {then}"""
    recording = record(tmp_path, "--mark-output", "--", ocaml("solver", text, libs=["unix"]), status=status)
    assert rows(recording.path, "--by", "marker")["solving"][0] > 125


def test_attached_and_with_other_weights(tmp_path, ocaml):
    text = """let () = print_endline "ready"; ignore (read_line ()); Unix.sleepf 0.2;
      print_endline "allocating"; for _ = 1 to 2000 do ignore (Sys.opaque_identity (List.init 10_000 Fun.id)) done;
      print_endline "sleeping"; Unix.sleepf 0.3"""
    with running(ocaml("steps", text, libs=["unix"]), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with sampling(tmp_path, "--mark-output", "--alloc", "--wall", "--pid", target.pid) as profiler:
            target.communicate("\n")
            assert profiler.wait() == 0
    path = read(tmp_path).path
    assert next(iter(rows(path, "--by", "marker", "--weight", "alloc"))) == "allocating"
    assert rows(path, "--by", "marker", "--weight", "wait")["sleeping"][0] == pytest.approx(0.3e9, rel=0.05)


def test_through_the_service_and_not_in_its_history(service, announced):
    service.start()
    service.run(
        service.ocsampled,
        "--socket",
        service.socket,
        "--mark-output",
        "--",
        service.share(announced),
        "truth",
        user=ALICE,
    )
    assert next(iter(rows(service.directory / "profile.json.gz", "--by", "marker"))) == "phase check"
    assert "phase check" not in json.dumps(service.export(user=ALICE).json)


def test_the_slow_file_of_a_dune_build(tmp_path):
    (tmp_path / "dune-project").write_text("(lang dune 2.0)")
    (tmp_path / "dune").write_text("(library (name many) (modes native))")
    for index in range(8):
        (tmp_path / f"quick{index}.ml").write_text(f"let value = {index}")
    (tmp_path / "slow.ml").write_text("".join(f"let f{i} x = List.map (fun y -> (x, y, {i})) x\n" for i in range(1500)))
    recording = record(tmp_path, "--", "dune", "build", "--cache=disabled", "--root", ".", "./many.cmxa")
    assert all(thread["pid"].startswith("program") for thread in recording.profile.json["threads"])
    name, (weight, _) = next(iter(rows(recording.path, "--by", "run").items()))
    assert "ocamlopt" in name and name.endswith("slow.ml")
    (slow,) = (each for each in recording.runs if each["command"] == name)
    assert weight == pytest.approx(slow["cpu"], rel=0.1)
    for pattern in ("ocamlopt.*slow.ml", slow["pid"]):
        assert rows(recording.path, "--process", pattern, "--by", "run") == {name: (weight, weight)}
    run("convert", recording.path, "--process", slow["pid"], "-o", tmp_path / "one.json")
    assert fxprofile.Profile(tmp_path / "one.json").weights().total() == weight
    assert rows(tmp_path / "one.json", "--by", "run") == {name: (weight, weight)}
