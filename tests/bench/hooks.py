"""Measures the slowdown of the programs that suffer most from --wall and from --mark-output."""

import os
import tempfile
from pathlib import Path

from support import compilers

from . import measure
from .overhead import PREPARE

ROUNDS = 7
PING_PONG = """let () =
  let from_parent, to_child = Unix.pipe () and from_child, to_parent = Unix.pipe () and byte = Bytes.create 1 in
  let is_child = Unix.fork () = 0 in
  for _ = 1 to int_of_string Sys.argv.(1) do
    if is_child then ignore (Unix.read from_parent byte 0 1);
    ignore (Unix.write (if is_child then to_parent else to_child) byte 0 1);
    if not is_child then ignore (Unix.read from_child byte 0 1)
  done"""
PRINTS = """let () = for i = 1 to 1_000_000 do
  Printf.printf "line %d\\n" i; if Sys.argv.(1) = "flush" then flush stdout done"""


def build(directory: Path, name: str, text: str) -> str:
    (directory / f"{name}.ml").write_text(text)
    return str(compilers.find("4.13").build(directory / name, [directory / f"{name}.ml"], libs=["unix"]))


def over_plain_recording(directory: Path, command: list[str], option: str) -> str:
    def ratio() -> float:
        return measure.ocsampled(directory, command, option).run / measure.ocsampled(directory, command).run

    return measure.spread([100 * (ratio() - 1) for _ in range(ROUNDS)], "%")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        ping_pong = build(directory, "ping_pong", PING_PONG)
        one_cpu = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
        prints = build(directory, "prints", PRINTS)
        cases = {
            "A byte back and forth": ([ping_pong, "30000"], "--wall"),
            "The same on one CPU": ([*one_cpu, ping_pong, "150000"], "--wall"),
            "A million lines to a file, buffered": (["sh", "-c", f"{prints} keep >out"], "--mark-output"),
            "The same, each flushed": (["sh", "-c", f"{prints} flush >out"], "--mark-output"),
        }
        rows = [
            {"Workload": name, "Option": f"`{option}`", "Slowdown": over_plain_recording(directory, command, option)}
            for name, (command, option) in cases.items()
        ]
        coq = PREPARE["List.v"](directory)
        extra = [
            measure.side_by_side(directory, coq, "--wall").run - measure.side_by_side(directory, coq).run
            for _ in range(3)
        ]
        rows.append(
            {
                "Workload": "List.v",
                "Option": "`--wall`",
                "Slowdown": measure.spread([100 * each for each in extra], "%"),
            }
        )
    measure.print_table(rows)


if __name__ == "__main__":
    main()
