"""Generates OCaml sources for the compiler to be profiled on."""

from pathlib import Path

from .compilers import Compiler


def module_text(functions: int) -> str:
    return "".join(
        f"type t{i} = A{i} of int | B{i} of string * t{i} list\n"
        f"let rec size{i} = function\n"
        f"  | A{i} n -> n + {i}\n"
        f"  | B{i} (s, rest) -> List.fold_left (fun sum t -> sum + size{i} t) (String.length s) rest\n"
        f'let show{i} t = Printf.sprintf "%d:%s" (size{i} t) (try string_of_int (1 / size{i} t) with _ -> "")\n'
        for i in range(functions)
    )


def large_file(directory: Path) -> Path:
    path = directory / "large.ml"
    path.write_text(module_text(1200))
    return path


def small_files(directory: Path, count: int) -> list[str]:
    for i in range(count):
        (directory / f"unit{i}.ml").write_text(module_text(4))
    return [f"unit{i}" for i in range(count)]


def makefile(directory: Path, compiler: Compiler, count: int = 150) -> None:
    targets = " ".join(f"{name}.cmx" for name in small_files(directory, count))
    (directory / "Makefile").write_text(f"all: {targets}\n%.cmx: %.ml\n\t@{compiler.command} -c $<\n")


def dune_project(directory: Path, count: int = 40) -> None:
    small_files(directory, count)
    (directory / "dune-project").write_text("(lang dune 2.0)\n")
    (directory / "dune").write_text("(library (name units) (flags (-w -a)))\n")
