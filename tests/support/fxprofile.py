"""A strict reader of Firefox Profiler processed profiles, version 70.

Mozilla's own loader accepts out-of-range indexes and ragged tables without a
word, so this checks them. It shares no code with ocsampled.
"""

import gzip
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
INCOMPLETE = "[incomplete"
# WAITS has the names of the leaf frames that mark a sample as a wait.
WAITS = {
    "[Sleep]",
    "[Input and output]",
    "[Child process]",
    "[Mutex or condition]",
    "[Runtime lock]",
    "[Other domains]",
    "[No free CPU]",
    "[Stopped]",
    "[Idle]",
}
# A complete stack's root is the entry point of a process, a thread or the dynamic loader.
ENTRY_POINTS = re.compile(r"_start|_dl_start_user|_*clone3?|__GI___clone3?|thread_start(@./2)?")


class Malformed(Exception):
    """A profile breaks a rule of the Firefox Profiler's format."""


def bare(name: str) -> str:
    """Shortens a function's name: `Lib.Mod.leaf_a` to `leaf_a`, and `Mod.(+!)` to `+!`.

    A C function's name loses its suffix or its [library].
    """
    if operator := re.fullmatch(r"[A-Z][\w.']*\.\( ?(.+?) ?\)", name):
        return operator[1]
    return name.rpartition(".")[2] if name[:1].isupper() else re.sub(r"(?<=\w)[.\[].*", "", name)


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise Malformed(what)


def _table(table: dict[str, Any], name: str, /, **limits: int) -> None:
    """Checks that a table's columns are equally long, and that each column in `limits` has indexes below its limit."""
    for column, values in table.items():
        if isinstance(values, list):
            _require(len(values) == table["length"], f"{name}.{column} has the wrong length")
    for column, limit in limits.items():
        lowest = -1 if column in ("address", "lib", "resource") else 0
        _require(all(v is None or lowest <= v < limit for v in table[column]), f"{name}.{column} is out of range")


class Profile:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        try:
            self.json = json.loads((gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode())
            self._check()
        except (KeyError, TypeError, ValueError, EOFError, OSError) as error:
            raise Malformed(repr(error)) from error
        shared = self.json["shared"]
        funcs = [shared["stringArray"][name] for name in shared["funcTable"]["name"]]
        stacks = shared["stackTable"]
        # `names` and `callers` give each stackTable row's function, and its caller's row or -1.
        self.names = [funcs[shared["frameTable"]["func"][frame]] for frame in stacks["frame"]]
        self.callers = [row - offset if offset else -1 for row, offset in enumerate(stacks["prefixOffset"])]

    def _check(self) -> None:
        meta, shared = self.json["meta"], self.json["shared"]
        _require(meta["preprocessedProfileVersion"] == 70, "the version is not 70")
        _require(meta["symbolicated"] is True, "meta.symbolicated is not true")
        _require(any(c["color"] == "grey" for c in meta["categories"]), "no grey category")
        strings, stacks = len(shared["stringArray"]), shared["stackTable"]
        _table(shared["sources"], "sources", filename=strings)
        _table(shared["resourceTable"], "resourceTable", name=strings)
        _table(shared["nativeSymbols"], "nativeSymbols", name=strings, libIndex=len(self.json["libs"]))
        _table(
            shared["funcTable"],
            "funcTable",
            name=strings,
            source=shared["sources"]["length"],
            resource=shared["resourceTable"]["length"],
        )
        _table(
            shared["frameTable"],
            "frameTable",
            func=shared["funcTable"]["length"],
            category=len(meta["categories"]),
            lib=len(self.json["libs"]),
            nativeSymbol=shared["nativeSymbols"]["length"],
            address=2**31,
        )
        _table(stacks, "stackTable", frame=shared["frameTable"]["length"])
        _require(
            all(0 <= offset <= row for row, offset in enumerate(stacks["prefixOffset"])),
            "stackTable.prefixOffset is out of range",
        )
        _require(bool(self.json["threads"]), "no threads")
        for thread in self.json["threads"]:
            _require(isinstance(thread["pid"], str), "pid is not a string")
            _table(thread["markers"], "markers", name=strings)
            for key in ("samples", "nativeAllocations"):
                if table := thread.get(key):
                    _table(table, key, stack=stacks["length"])
                    times = table.get("time") or []
                    _require(
                        times == sorted(times) and all(d >= 0 for d in table.get("timeDeltas") or []),
                        f"{key} is not in time order",
                    )

    def weights(self, table: str = "samples") -> Counter[int]:
        """Returns the total positive weight of each stackTable row, over all threads."""
        total: Counter[int] = Counter()
        for thread in self.json["threads"]:
            if rows := thread.get(table):
                for stack, weight in zip(rows["stack"], rows["weight"] or [1] * rows["length"], strict=True):
                    if stack is not None and weight > 0:
                        total[stack] += weight
        return total

    def sample_weights(self) -> list[float]:
        return [weight for thread in self.json["threads"] for weight in thread["samples"]["weight"]]

    def allocation_weights(self) -> list[float]:
        """Sums each thread's allocation samples over 5 ms spans, as those may all be correlated hits on one word."""
        clusters: Counter[tuple[str, float]] = Counter()
        for thread in self.json["threads"]:
            table = thread.get("nativeAllocations", {"time": [], "weight": []})
            for time, weight in zip(table["time"], table["weight"], strict=True):
                clusters[thread["tid"], time // 5] += max(weight, 0)
        return list(clusters.values())

    def fold(self, start: T, step: Callable[[T, str], T]) -> list[T]:
        """Returns, for each stackTable row, the fold of `step` over its function names from the root down."""
        values: list[T] = []
        for name, caller in zip(self.names, self.callers, strict=True):
            values.append(step(start if caller < 0 else values[caller], name))
        return values

    def share(self, rows: list[bool], table: str = "samples") -> float:
        weights = self.weights(table)
        return sum(weight for row, weight in weights.items() if rows[row]) / max(weights.total(), 1)

    def roots(self) -> list[str]:
        return self.fold("", lambda root, name: root or name)

    def complete_share(self) -> float:
        """Returns the share of samples whose outermost frame is an entry point."""
        return self.share([bool(ENTRY_POINTS.fullmatch(root)) for root in self.roots()])
