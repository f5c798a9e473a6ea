"""The types and field names in heap snapshots, held to what the programs say that they hold."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support import PROGRAMS, compilers, lwt, matrix
from support.commands import fails, report, rows, run
from support.heaps import ready, roots, snapshot, stacks_of, typed_share

ANNOTATED = ("-g", "-bin-annot")


def build_typed(directory, name, compiler, flags=ANNOTATED, before=()):
    return compilers.find(compiler).build(directory / name, [*before, PROGRAMS / f"{name}.ml"], flags)


def bytes_by_type(path, module):
    return {name.removeprefix(f"{module}."): own for name, (own, _) in rows(path, "--by", "type").items()}


@pytest.mark.parametrize(
    ("compiler", "variant"),
    [
        pytest.param("4.13", "plain", marks=pytest.mark.sanitized),
        ("5.3", "stripped"),
        ("4.13", "hidden"),
        *matrix.full(
            *((name, variant) for name in ("4.11", "4.14", "flambda") for variant in ("plain", "stripped", "hidden")),
            *[("4.13", "stripped"), ("5.3", "plain"), ("5.3", "hidden")],
        ),
    ],
)
def test_each_type_has_its_bytes(tmp_path, compiler, variant):
    interface = tmp_path / "typed_heap.mli"
    interface.touch()
    program = build_typed(tmp_path, "typed_heap", compiler, before=[interface] if variant == "hidden" else [])
    if variant == "stripped":
        subprocess.run(["strip", program], check=True)
    with ready(program) as (process, truth):
        path, summary = snapshot(tmp_path, process)
    found = bytes_by_type(path, "Typed_heap")
    untyped = ["live", "hidden", "disguised", *({"cached", "local"} - found.keys() if compiler == "flambda" else [])]
    assert {name: found.get(name) for name in truth} == truth | dict.fromkeys(untyped)
    assert typed_share(summary) > (0.85 if compiler == "flambda" else 0.97)
    assert "hint" not in summary
    if compiler != "flambda":
        assert "; 1000 blocks have none" in summary
        assert (
            "Typed_heap.table;table : (int, Typed_heap.Session.t) Hashtbl.t (50000 elements);"
            "value : Typed_heap.Session.t;.log : Typed_heap.event list (100000 elements)"
        ) in stacks_of(path)
        assert "Typed_heap.orders;orders : Typed_heap.order Queue.t (30000 elements)" in stacks_of(path)

    assert rows(path, "--by", "type", "--weight", "blocks")["Typed_heap.invoice"] == (60_000, 60_000)
    lines = (PROGRAMS / "typed_heap.ml").read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(lines) if text.startswith("type invoice"))
    row = next(row for row in report(path, "--by", "type")["rows"] if row["name"] == "Typed_heap.invoice")
    assert (row["file"], row["line"]) == ("typed_heap.ml", line)
    assert f"Typed_heap.invoice (typed_heap.ml:{line})" in run("report", path, "--by", "type").stdout


@pytest.mark.parametrize("compiler", [*matrix.USUAL, *matrix.full("4.11", "4.14", "flambda")])
def test_types_of_one_shape_are_right_or_absent(tmp_path, compiler):
    with ready(build_typed(tmp_path, "type_features", compiler)) as (process, truth):
        path, _ = snapshot(tmp_path, process)
    found = bytes_by_type(path, "Type_features")
    unsure = ("maybe", *(["One", "Two", "delayed"] if compiler == "flambda" else []))
    expected = {name: size for name, size in truth.items() if name in found or not name.startswith(unsure)}
    assert {name: found[name] for name in truth if name in found} == expected


@pytest.mark.parametrize("compiler", [*matrix.USUAL, *matrix.full("4.11", "4.14")])
def test_a_hidden_value_does_not_take_the_type_of_a_variable(tmp_path, compiler):
    with ready(build_typed(tmp_path, "type_decoys", compiler)) as (process, _):
        path, _ = snapshot(tmp_path, process)
    found = bytes_by_type(path, "Type_decoys")
    assert not {"decoy", "decoy_entry"} & found.keys()
    assert found.get("string", 0) + found["[string]"] > 11_000


def test_plugins_of_one_name_do_not_share_types(tmp_path):
    plugins = []
    for name, fields in [("first", "name mail"), ("second", "path body")]:
        (tmp_path / name).mkdir()
        a, b = fields.split()
        (tmp_path / name / "plugin.ml").write_text(
            f"type t = {{ {a} : int; {b} : int }} let kept = Array.init 9000 (fun i -> {{ {a} = i; {b} = i }})"
        )
        subprocess.run(
            ["ocamlopt", *ANNOTATED, "-shared", "plugin.ml", "-o", "p.cmxs"], cwd=tmp_path / name, check=True
        )
        plugins.append(tmp_path / name / "p.cmxs")
    (tmp_path / "host.ml").write_text("""let () = List.iter Dynlink.loadfile_private (List.tl (Array.to_list Sys.argv));
      print_endline "ready"; ignore (read_line ())""")
    subprocess.run(["ocamlopt", "dynlink.cmxa", "host.ml", "-o", "host"], cwd=tmp_path, check=True)
    for loaded, size in [(plugins[:1], 24 * 9000), (plugins, None)]:
        with ready(tmp_path / "host", *loaded) as (process, _):
            assert bytes_by_type(snapshot(tmp_path, process)[0], "Plugin").get("t") == size


def test_without_debug_information_globals_are_named_from_the_files(tmp_path):
    with ready(build_typed(tmp_path, "typed_heap", "4.13", ["-bin-annot"])) as (process, truth):
        path, _ = snapshot(tmp_path, process)
    assert roots(path)["Typed_heap.invoices"] == truth["invoice"] + 8 * 60_001


def test_containers_are_known_by_their_shapes(tmp_path):
    program = lwt.build(tmp_path, "containers")
    (tmp_path / "containers.cmi").unlink()
    with ready(program) as (process, _):
        path, summary = snapshot(tmp_path, process)
    assert {
        "Containers.list;list (1000 elements)": 24 * 1000,
        "Containers.map;Map (3000 elements)": 48 * 3000,
        "Containers.set;Set (4000 elements)": 40 * 4000,
        "Containers.queue;Queue (5000 elements)": 32 + 24 * 5000,
        "Containers.table;Hashtbl (2000 elements)": 40 + 8 * 1025 + 32 * 2000,
        "Containers.chain;chain of pairs": 24 * 6000,
        "Containers.tuples;array;block (tag 0, 2 fields)": 24 * 7000,
        "Containers.tuples;array;block (tag 0, 2 fields);list (28000 elements)": 24 * 28_000,
        "Containers.promises;array;Lwt promise": (16 + 16 + 40) * 8000,
    }.items() <= stacks_of(path).items()
    assert rows(path, "--by", "type")["[Set]"][0] == 40 * 4000
    assert "hint: pass --types DIR" in summary


ORIGINAL = """type item = { names : string list; sizes : int array; older : int list; newer : int list }
let some i = List.init 3 (( + ) i)
let items = Array.init 5000 (fun i ->
  { names = [ string_of_int i ]; sizes = Array.make 3 i; older = some i; newer = some 0 })
let () = print_endline "ready"; ignore (read_line ()); ignore (Sys.opaque_identity items)
"""
SWAPPED_ALIKE = ORIGINAL.replace("older : int list; newer", "newer : int list; older")
SWAPPED = ORIGINAL.replace("names : string list; sizes : int array", "sizes : int array; names : string list")


def compile_main(directory, text, compiler="4.13", interface="", time=1000, source="api/main.ml"):
    """Builds a program that exports `interface`, and gives all its files the same time."""
    directory.mkdir(exist_ok=True)
    (directory / "main.mli").write_text(interface)
    (directory / "main.ml").write_text(f'# 1 "{source}"\n{text}')
    words = [compilers.find(compiler).command, *ANNOTATED, "main.mli", "main.ml", "-o", "main"]
    subprocess.run(words, cwd=directory, check=True)
    (directory / "main.cmx").unlink()
    for path in directory.iterdir():
        os.utime(path, (time, time))
    return directory / "main"


def fields_with_types_from(tmp_path, types):
    """Returns the names of fields in a snapshot of ORIGINAL that has only the files of `types`, and its summary."""
    program = compile_main(tmp_path / "own", ORIGINAL)
    (tmp_path / "own/main.cmt").unlink()
    with ready(program) as (process, _):
        path, summary = snapshot(tmp_path, process, "--types", types)
    frames = [stack.split(";")[-1] for stack in stacks_of(path) if stack.startswith("Main.items;")]
    return {frame.split()[0] for frame in frames if frame.startswith(".")}, summary


def test_files_of_an_equal_build_are_used(tmp_path):
    fields, _ = fields_with_types_from(tmp_path, compile_main(tmp_path / "other", ORIGINAL).parent)
    assert fields == {".names", ".sizes", ".older", ".newer"}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"text": ORIGINAL, "compiler": "5.3"}, "refused: another compiler wrote it"),
        ({"text": ORIGINAL, "interface": "type item"}, "refused: it was compiled with another interface of Main"),
        ({"text": "\n" + SWAPPED_ALIKE}, "refused: it is of another source"),
        ({"text": SWAPPED_ALIKE, "source": "worker/main.ml"}, "and the program has api/main.ml"),
        ({"text": SWAPPED_ALIKE + "let a, b = (1, 2)"}, "refused: it defines 4 top-level values"),
        ({"text": SWAPPED_ALIKE, "time": 2000}, "refused: it was written after the program"),
        ({"text": SWAPPED}, "blocks have none as they do not fit theirs"),
    ],
    ids=["compiler", "interface", "lines", "namesake", "globals", "later", "shapes"],
)
def test_files_of_another_build_give_no_names(tmp_path, other, cause):
    fields, summary = fields_with_types_from(tmp_path, compile_main(tmp_path / "other", **other).parent)
    assert fields == set()
    assert cause in summary


@pytest.mark.sanitized
@pytest.mark.parametrize(("size", "cause"), [(5000, "past the end"), (200 << 20, "over 128 MiB")])
def test_a_damaged_file_costs_only_its_types(tmp_path, size, cause):
    other = compile_main(tmp_path / "other", ORIGINAL).parent
    os.truncate(other / "main.cmt", size)
    fields, summary = fields_with_types_from(tmp_path, other)
    assert fields == set()
    assert cause in summary


def test_a_directory_that_is_not_there_is_refused(tmp_path):
    fails(tmp_path, ["heap", "--types", "nowhere", "--", "true"], "nowhere", status=2)


def test_the_hints_lead_to_the_leaking_field_of_a_server(tmp_path):
    project = shutil.copytree(PROGRAMS / "shop", tmp_path / "shop")

    def dune(*targets):
        subprocess.run(["dune", "build", "--root", ".", *targets], cwd=project, check=True)

    def serve(process, requests):
        print(requests, file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"

    dune("bin/global.exe", "bin/local.exe")
    programs = project / "_build/default/bin"
    with ready(programs / "global.exe") as (with_global, _), ready(programs / "local.exe") as (with_local, _):
        untyped, summary = snapshot(tmp_path, with_global, name="untyped")
        assert f"hint: run `dune build @check` in {project}" in summary
        dune("@check")
        assert "only their roots can be compared" in run("diff", untyped, snapshot(tmp_path, with_global)[0]).stderr
        for process in (with_global, with_local):
            serve(process, 5000)
            before, summary = snapshot(tmp_path, process, name="before")
            assert typed_share(summary) > 0.95
            serve(process, 20_000)
            after, _ = snapshot(tmp_path, process, name="after")
            assert re.search(r"5000 to 25000 +\.log : Shop.Session.event list\n", run("diff", before, after).stdout)
            changes = json.loads(run("diff", before, after, "--by", "type", "--json").stdout)
            growth = {row["name"]: row["new"] - row["old"] for row in changes["rows"]}
            assert growth["Shop.Session.event"] == growth["Shop.Session.event list"] == 24 * 20_000
            assert ".sessions : (string, Shop.Session.t) Hashtbl.t" in [frame["name"] for frame in changes["grown"]]

        shutil.copy2(programs / "global.exe", project)
    # A clean build copies each source anew, but the user's own are still older than the program.
    shutil.rmtree(project / "_build")
    dune("@check")
    with ready(project / "global.exe") as (process, _):
        assert typed_share(snapshot(tmp_path, process)[1]) > 0.95

    # dune leaves the old .cmt file in place when it builds only the program.
    source = project / "lib/session.ml"
    source.write_text(source.read_text().replace("[ Login ]", "[ Login; Login ]"))
    dune("bin/global.exe")
    with ready(programs / "global.exe") as (process, _):
        serve(process, 5000)
        assert "refused: the program was linked after its source" in snapshot(tmp_path, process)[1]
