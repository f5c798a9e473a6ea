"""--mark-output, and choosing samples by marker or by process."""

import itertools
import json
import subprocess

import pytest

from support import PROGRAMS, chance, compilers, fxprofile
from support.commands import fails, report, rows, run
from support.recording import read, record, running, sampling
from support.service import ALICE


def markers(recording):
    found = [data for thread in recording.profile.json["threads"] for data in thread["markers"]["data"]]
    return [data["text"] for data in found if data["type"] == "OcsampledOutput"]


@pytest.fixture(scope="module")
def announced(tmp_path_factory):
    return compilers.find("4.13").build(tmp_path_factory.mktemp("a") / "announced", [PROGRAMS / "announced.ml"])


def test_each_phase_has_its_time(tmp_path, announced):
    recording = record(tmp_path, "--mark-output", "--", announced, tmp_path / "truth")
    assert recording.stdout == "phase parse\nphase check\nphase emit\n"
    truth = {
        f"phase {name}": float(time) for _, name, time in map(str.split, (tmp_path / "truth").read_text().splitlines())
    }
    found = rows(recording.path, "--by", "marker")
    assert {name: found[name][0] / 999 for name in truth} == {
        name: chance.seconds(time) for name, time in truth.items()
    }
    assert report(recording.path, "--marker", "check")["total"] == found["phase check"][0]
    fails(tmp_path, ["report", recording.path, "--marker", "link"], "no marker in the profile matches")


def test_diff_pairs_sentences_that_have_moved(tmp_path):
    slow = "Goal True. do {} (assert (1 = 1) by reflexivity; idtac). exact I. Qed.\n"
    for name, text in {"old": slow.format(600) * 2, "new": "\ufeffCheck 1.\r\n\r\n" + slow.format(600) * 2}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "A.v").write_text(text)
        record(tmp_path / name, "--mark-output", "--", "coqc", "-q", "-time", "A.v")
    paths = [tmp_path / name / "profile.json.gz" for name in ("old", "new")]
    changes = json.loads(run("diff", "--by", "marker", "--json", *paths).stdout)["rows"]
    moved = {
        row["name"][:5]: row["old_name"][:5] for row in changes if "do 600" in row["name"] and row["old"] and row["new"]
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
    assert rows(recording.path, "--by", "marker")["solving"][0] > chance.total(200).low


def test_attached_and_with_other_weights(tmp_path, ocaml):
    text = """let () = print_endline "ready"; ignore (read_line ()); Unix.sleepf 0.2;
      print_endline "allocating"; for _ = 1 to 6000 do ignore (Sys.opaque_identity (List.init 10_000 Fun.id)) done;
      print_endline "sleeping"; let start = Unix.gettimeofday () in Unix.sleepf 0.3;
      print_float (Unix.gettimeofday () -. start)"""
    with running(ocaml("steps", text, libs=["unix"]), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with sampling(tmp_path, "--mark-output", "--alloc", "--wall", "--pid", target.pid) as profiler:
            slept = float(target.communicate("\n")[0].split()[-1])
            assert profiler.wait() == 0
    path = read(tmp_path).path
    assert next(iter(rows(path, "--by", "marker", "--weight", "alloc"))) == "allocating"
    asleep = rows(path, "--marker", "sleeping", "--weight", "wait", "--by", "category")["Sleep"][0]
    assert asleep == chance.Between(0.95 * 0.3e9, 1.03e9 * slept)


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
    assert weight / 999 == chance.seconds(slow["cpu"] / 1000)
    for pattern in ("ocamlopt.*slow.ml", slow["pid"]):
        assert rows(recording.path, "--process", pattern, "--by", "run") == {name: (weight, weight)}
    run("convert", recording.path, "--process", slow["pid"], "-o", tmp_path / "one.json")
    assert fxprofile.Profile(tmp_path / "one.json").weights().total() == weight
    assert rows(tmp_path / "one.json", "--by", "run") == {name: (weight, weight)}
