"""Memory outside the OCaml heap counts for the block that owns it, and the rest of the process is accounted for."""

import re
from pathlib import Path

import pytest

from support import matrix
from support.commands import report, rows
from support.heaps import THREADS, build, ready, roots, snapshot, wait_until_blocked

WAIT = 'let () = print_endline "ready"; ignore (read_line ())'


def resident_snapshot(directory, process):
    """Takes a snapshot, and checks its resident total against the kernel's."""
    wait_until_blocked(process)
    path, _ = snapshot(directory, process)
    kilobytes = re.search(r"Rss: +(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text())[1]
    assert report(path, "--weight", "resident")["total"] == pytest.approx(1024 * int(kilobytes), rel=0.01)
    return path


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.11", "4.14"))
def test_native_leaks(tmp_path, compiler):
    with ready(build(tmp_path, "native_leak", compiler)) as (process, truth):
        path = resident_snapshot(tmp_path, process)
    for found in (roots(path), roots(path, "--weight", "resident")):
        assert found["Native_leak.kept"] == pytest.approx(truth["leak_array"], rel=0.03)
        assert found["Native_leak.handles"] == pytest.approx(truth["leak_handle"], rel=0.03)
        assert found["Native_leak.reserved"] < 8192, "only malloc's header is resident"
    assert found["[malloc, no owner]"] == pytest.approx(truth["leak_c"], rel=0.03)
    assert roots(path, "--weight", "blocks")["Native_leak.kept"] == 1 + 2 * 1000


@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_each_kind_of_buffer(tmp_path, ocaml, compiler):
    """The slices are made by a thread, so that they are in an arena of its own."""
    (tmp_path / "data").write_bytes(b"x" * 3_000_000)
    text = """open Bigarray
    let filled size = let array = Array1.create char c_layout size in Array1.fill array 'x'; array
    let slices = ref []
    let slice _ = Array1.sub (filled 65_536) 0 16
    let () = Thread.join (Thread.create (fun () -> slices := List.init 1500 slice) ())
    let channels = List.init 100 (fun _ -> let channel = open_in "data" in ignore (input_char channel); channel)
    let mapped = array1_of_genarray (Unix.map_file (Unix.openfile "data" [ O_RDONLY ] 0) char c_layout false [| -1 |])
    let only_read = Array1.create char c_layout 50_000_000
    let untouched = Bytes.create 40_000_000
    let read array =
      for i = 0 to Array1.dim array / 4096 - 1 do ignore (Sys.opaque_identity (array.{i * 4096} : char)) done
    let[@inline never] drop () = ignore (Sys.opaque_identity (filled 20_000_000))
    let () = read mapped; read only_read; Gc.full_major (); drop ()
    """
    with ready(ocaml("main", text + WAIT, compiler, libs=THREADS), cwd=tmp_path) as (process, _):
        path = resident_snapshot(tmp_path, process)
    found = roots(path, "--weight", "resident")
    expected = {"Main.slices": 1500 * 65_536, "Main.channels": 100 * 65_536, "Main.mapped": 3_000_000}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert found["Main.only_read"] < 8192 and found["Main.untouched"] < 16384
    assert roots(path)["Main.untouched"] > 40_000_000
    assert found["[malloc, no owner]"] < 1_000_000, "a dead Bigarray is garbage, and no leak in C"
    assert rows(path)["[channel buffer]"][1] == pytest.approx(expected["Main.channels"], rel=0.01)


def test_suspended_fibers_own_their_stacks(tmp_path, ocaml):
    """Each fiber has 2,000 frames of 8 bytes, and its stack has doubled until they fit."""
    text = """type _ Effect.t += Park : unit Effect.t
    let parked : (unit, int) Effect.Deep.continuation list ref = ref []
    let rec descend n = if n = 0 then (Effect.perform Park; 0) else 1 + descend (n - 1)
    let effc (type a) : a Effect.t -> _ = function
      | Park -> Some (fun (k : (a, int) Effect.Deep.continuation) -> parked := k :: !parked; 0) | _ -> None
    let () = for _ = 1 to 1000 do ignore (Effect.Deep.try_with descend 2_000 { effc }) done
    """
    with ready(ocaml("main", text + WAIT, "5.3")) as (process, _):
        path = resident_snapshot(tmp_path, process)
    assert 16e6 < rows(path)["[fiber stack]"][1] <= roots(path)["Main.parked"] < 34e6
    assert roots(path, "--weight", "resident")["[malloc, no owner]"] < 1_000_000
