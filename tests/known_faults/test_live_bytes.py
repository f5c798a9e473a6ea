"""At the default settings, live bytes rest on so few samples that a leak can be missed altogether."""

import pytest

from support import PROGRAMS, compilers, matrix
from support.commands import report
from support.recording import record


@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_live_bytes_tell_the_leaks_from_the_queue(tmp_path, compiler):
    program = compilers.find(compiler).build(tmp_path / "leak", [PROGRAMS / "leak.ml"], libs=["unix"])
    recording = record(tmp_path, "--alloc", "--", program)
    truth = {name: int(size) for _, name, size in map(str.split, recording.stdout.splitlines())}
    live = report(recording.path, "--weight", "live")
    found = {row["name"]: row["self"] / live["total"] for row in live["rows"]}
    shares = {name: size / sum(truth.values()) for name, size in truth.items()}
    assert {name: found.get(f"Leak.{name}", 0) for name in truth} == pytest.approx(shares, abs=0.1)
