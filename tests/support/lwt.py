"""Builds programs with Lwt, and reads the chains of awaiters in their profiles."""

import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from . import PROGRAMS, compilers, fxprofile, recording
from .recording import Word

AWAITED_BY = "[awaited by]"
CUT = "[chain cut"
# The chains that await `parse` in lwt_handlers.ml, as `enclosing` writes them.
HANDLER_CHAINS = {"main serve_a handler_a query fetch", "main serve_b handler_b query fetch"}
# The awaiters so far, if a chain has begun, and whether the leaf has been passed.
ChainState = tuple[tuple[str, ...] | None, bool]


def gated(path: Path) -> str:
    """Returns a program's source, made to wait for `record_gated`. Its lines keep their numbers."""
    return 'let () = print_endline "ready"; ignore (read_line ());; ' + path.read_text()


def record_gated(directory: Path, command: Sequence[Word], *options: Word) -> recording.Recording:
    """Records a gated program, which starts its work only once ocsampled has read its files and watches its loop."""
    with recording.running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout is not None and target.stdout.readline() == "ready\n"
        with recording.sampling(directory, *options, "--pid", target.pid) as profiler:
            printed, summary = target.communicate("\n")[0], profiler.communicate()[1]
    return recording.read(directory, printed, summary)


def script_for_gated(name: str, arguments: str, record: str) -> str:
    """Like `record_gated`, as a guest's script. `record` starts ocsampled, and the program prints to NAME.txt."""
    return (
        f"mkfifo {name}.gate; {name} {arguments} 0<>{name}.gate >{name}.txt &\n"
        f"until grep -qs ready {name}.txt; do sleep 0.2; done; {record} --pid $! 2>{name}.log &\n"
        f"until grep -qs -e sampling -e error {name}.log; do sleep 0.2; done; echo >{name}.gate; wait $!"
    )


def build_gated(directory: Path, name: str) -> Path:
    return build(directory, name, text=gated(PROGRAMS / f"{name}.ml"))


def build(directory: Path, name: str, packages: str = "lwt.unix", text: str = "") -> Path:
    """Builds `text`, or else one of tests/programs, with the system's compiler and its Lwt."""
    (directory / f"{name}.ml").write_text(text or (PROGRAMS / f"{name}.ml").read_text())
    words = f"ocamlfind ocamlopt -g -thread -package {packages} -linkpkg {name}.ml -o {name}"
    subprocess.run(words.split(), cwd=directory, check=True)
    return directory / name


def build_with_core(directory: Path, name: str, compiler: compilers.Compiler) -> Path:
    """Builds one of tests/programs, gated, with any compiler, from the source of the core of the system's Lwt."""
    library = Path(subprocess.check_output(["ocamlfind", "query", "lwt"], text=True).strip())
    core = [library / f"{unit}.{ending}" for unit in ("lwt_sequence", "lwt") for ending in ("mli", "ml")]
    sources = [*core, directory / f"{name}.ml"]
    sources[-1].write_text(gated(PROGRAMS / f"{name}.ml"))
    return compiler.build(directory / name, sources, ["-g", "-w", "-a"], ["unix"])


def plain(name: str) -> str:
    """Drops the suffix that tells the copies of a function apart, of which flambda makes some."""
    return name.partition("@")[0]


def chains(profile: fxprofile.Profile, leaf: str, table: str = "samples") -> Counter[tuple[str, ...]]:
    """Weighs the frames between [awaited by] and `leaf`, in the stacks that have `leaf`. Without it, they are ()."""

    def step(state: ChainState, name: str) -> ChainState:
        chain, has_leaf = state
        if has_leaf or name == leaf:
            return chain, True
        return (() if name == AWAITED_BY else None if chain is None else (*chain, plain(name))), False

    root: ChainState = (None, False)
    states = profile.fold(root, step)
    found: Counter[tuple[str, ...]] = Counter()
    for row, weight in profile.weights(table).items():
        chain, has_leaf = states[row]
        if has_leaf:
            found[chain or ()] += weight
    return found


def count_right_shapes(profile: fxprofile.Profile, printed: str, table: str = "samples") -> int:
    """Returns how many cases of lwt_shapes.ml have a whole chain, and asserts that none has a wrong one."""
    seen = 0
    for _, leaf, *awaiters in (line.split() for line in printed.splitlines() if line.startswith("truth")):
        whole = {chain for chain in chains(profile, f"Lwt_shapes.{leaf}", table) if not is_cut(chain)}
        assert whole <= {tuple(f"Lwt_shapes.{name}" for name in awaiters)}, (leaf, whole)
        seen += len(whole)
    return seen


def is_cut(chain: tuple[str, ...]) -> bool:
    return bool(chain) and chain[0].startswith(CUT)


def enclosing(chain: tuple[str, ...] | list[str]) -> str:
    """Returns the top-level function of each name, with one for a run of the same: "main serve"."""
    names = [name.split(".")[1] for name in chain]
    return " ".join(name for i, name in enumerate(names) if names[i - 1 : i] != [name])
