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
let () = Lwt_main.run (turn (int_of_string Sys.argv.(1)))"""
ECHO = """open Lwt.Infix
let client, server = Lwt_unix.socketpair PF_UNIX SOCK_STREAM 0
let byte = Bytes.create 1
let rec echo () = Lwt_unix.read server byte 0 1 >>= fun _ -> Lwt_unix.write server byte 0 1 >>= fun _ -> echo ()
let rec ask n = if n = 0 then Lwt.return_unit else
  Lwt_unix.write client byte 0 1 >>= fun _ -> Lwt_unix.read client byte 0 1 >>= fun _ -> ask (n - 1)
let () = Lwt.async echo; Lwt_main.run (ask (int_of_string Sys.argv.(1)))"""
SYSTEM_CALLS = """let () = Lwt_main.run (Lwt.pause ());
  for _ = 1 to int_of_string Sys.argv.(1) do ignore (Unix.getppid ()) done"""
HTTP = """open Lwt.Infix
open Cohttp_lwt_unix
let socket = Lwt_unix.socket PF_INET SOCK_STREAM 0
let rec ask uri n = if n = 0 then Lwt.return_unit else
  Client.get uri >>= fun (_, body) -> Cohttp_lwt.Body.drain_body body >>= fun () -> ask uri (n - 1)
let callback _ _ _ = Server.respond_string ~status:`OK ~body:"hello" ()
let () = Lwt_main.run (Lwt_unix.bind socket (ADDR_INET (Unix.inet_addr_loopback, 0)) >>= fun () ->
  Lwt_unix.listen socket 8;
  Lwt.async (fun () -> Server.create ~mode:(`TCP (`Socket socket)) (Server.make ~callback ()));
  let port = match Lwt_unix.getsockname socket with ADDR_INET (_, port) -> port | ADDR_UNIX _ -> 0 in
  ask (Uri.make ~scheme:"http" ~host:"127.0.0.1" ~port ~path:"/" ()) (int_of_string Sys.argv.(1)))"""
LOOPS = {
    "`getppid`": (SYSTEM_CALLS, 3_000_000),
    "A loop that only polls": (POLLS, 500_000),
    "A byte back and forth, between two Lwt tasks": (ECHO, 40_000),
    "A request from cohttp's client to its server": (HTTP, 5000),
}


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
    rows = []
    for title, (text, count) in LOOPS.items():
        command = [str(lwt.build(directory, "loop", "cohttp-lwt-unix", text)), str(count)]
        pairs = [
            (measure.floor(directory, command).run, measure.ocsampled(directory, command).run) for _ in range(ROUNDS)
        ]
        rows.append(
            {
                "One round of": title,
                "With the timer alone": measure.spread([alone / count * 1e6 for alone, _ in pairs], " µs", 2),
                "Added": measure.spread([(timed - alone) / count * 1e6 for alone, timed in pairs], " µs", 2),
            }
        )
    measure.print_table(rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_chains(Path(scratch))
        print_turns(Path(scratch))


if __name__ == "__main__":
    main()
