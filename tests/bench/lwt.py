"""Measures what it costs to read Lwt's chains of promises, and to time the turns of an event loop."""

import statistics
import tempfile
from pathlib import Path
from typing import Any

from support import lwt, recording

from . import measure

RUNS = 5
ROUNDS = 15
# The cost of a step is the slope between no awaiter and this many, which the default budget allows.
SLOPE_STEPS = 50
POLLS = """let rec turn n = if n = 0 then Lwt.return_unit else Lwt.bind (Lwt.pause ()) (fun () -> turn (n - 1))
let () = Lwt_main.run (turn 500_000)"""
ECHO = """open Lwt.Infix
let client, server = Lwt_unix.socketpair PF_UNIX SOCK_STREAM 0
let byte = Bytes.create 1
let rec echo () = Lwt_unix.read server byte 0 1 >>= fun _ -> Lwt_unix.write server byte 0 1 >>= fun _ -> echo ()
let rec ask n = if n = 0 then Lwt.return_unit else
  Lwt_unix.write client byte 0 1 >>= fun _ -> Lwt_unix.read client byte 0 1 >>= fun _ -> ask (n - 1)
let () = Lwt.async echo; Lwt_main.run (ask 40_000)"""
SYSTEM_CALLS = "let () = Lwt_main.run (Lwt.pause ()); for _ = 1 to 3_000_000 do ignore (Unix.getppid ()) done"


def record_chain(program: Path, steps: int) -> dict[str, Any]:
    result = recording.record(program.parent, "--", program, 2, steps)
    chains = lwt.chains(result.profile, "Lwt_chain.compute")
    whole = sum(weight for chain, weight in chains.items() if not lwt.is_cut(chain))
    return result.stats | {"whole": whole / chains.total()}


def print_chains(directory: Path) -> None:
    program = lwt.build(directory, "lwt_chain")
    runs = {steps: [record_chain(program, steps) for _ in range(RUNS)] for steps in (0, 10, SLOPE_STEPS, 100, 5000)}
    tick_ns = {steps: [run["bpf_ns"] / run["weight"] for run in stats] for steps, stats in runs.items()}
    measure.print_table(
        [
            {
                "Awaiters": f"{steps:,}",
                "BPF time for a tick": measure.spread([each / 1000 for each in tick_ns[steps]], " µs"),
                "Whole chains": measure.spread([100 * run["whole"] for run in stats], "%"),
            }
            for steps, stats in runs.items()
        ]
    )
    slope = (statistics.median(tick_ns[SLOPE_STEPS]) - statistics.median(tick_ns[0])) / SLOPE_STEPS
    print(f"A step takes {slope:.0f} ns.\n")


def print_turns(directory: Path) -> None:
    def over_the_timer(command: list[str]) -> float:
        return 100 * (measure.ocsampled(directory, command).run / measure.floor(directory, command).run - 1)

    cases = {
        "A loop that only polls": ("polls", POLLS),
        "A byte back and forth, between two Lwt tasks": ("echo", ECHO),
        "`getppid` in a loop": ("system_calls", SYSTEM_CALLS),
    }
    rows = []
    for title, (name, text) in cases.items():
        command = [str(lwt.build(directory, name, text=text))]
        rows.append({"Workload": title, "Slowdown": measure.spread([over_the_timer(command) for _ in range(ROUNDS)], "%")})
    measure.print_table(rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_chains(Path(scratch))
        print_turns(Path(scratch))


if __name__ == "__main__":
    main()
