"""Reading pprof files."""

import gzip
import subprocess

import pytest

from support import OCSAMPLED
from support.commands import fails, report, rows, run
from support.push import push


def message(*fields):
    """Encodes pairs of a field's number and its value, with no repeated field packed."""

    def varint(value):
        value %= 1 << 64
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def profile(samples, kind=b"cpu", period=10_000_000, unit=b"nanoseconds"):
    """Location 1 is Main.run, and location 2 is Stdlib.List.map with Main.inner inlined into it."""
    strings = [b"", kind, unit, b"camlMain__run_12", b"Stdlib.List.map", b"Main.inner", b"main.ml"]
    lines = [[message((1, 1), (2, 7))], [message((1, 3), (2, 9)), message((1, 2))]]
    return message(
        (1, message((1, 1), (2, 2))),
        *((2, message(*((1, each) for each in stack), (2, value))) for stack, value in samples),
        *((4, message((1, number), *((4, line) for line in inlined))) for number, inlined in enumerate(lines, 1)),
        *((5, message((1, number), (2, number + 2), (4, 6))) for number in (1, 2, 3)),
        *((6, text) for text in strings),
        (11, message((1, 1), (2, 2))),
        (12, period),
    )


@pytest.mark.parametrize(
    ("name", "weights"),
    [("coq_list", ["time"]), ("survivors", ["time", "alloc", "promoted", "live", "peak"]), ("waits", ["wait", "wall"])],
)
def test_what_pprofs_own_tool_has_rewritten(tmp_path, replayed, name, weights):
    source, ours, theirs = replayed(name).path, tmp_path / "ours.pb.gz", tmp_path / "theirs"
    run("convert", source, "-o", ours)
    subprocess.run(["go", "tool", "pprof", "-symbolize=none", "-proto", f"-output={theirs}", ours], check=True)
    for weight in weights:
        for by in ("function", "line"):
            assert rows(theirs, "--weight", weight, "--by", by) == rows(source, "--weight", weight, "--by", by)
    assert report(theirs)["interval_ms"] == report(source)["interval_ms"]
    assert report(theirs)["gc"]["total"] == report(source)["gc"]["total"]
    assert rows(theirs, "--by", "category").get("Kernel") == rows(source, "--by", "category").get("Kernel")
    assert "999 Hz" not in run("report", theirs).stdout


def test_what_was_pushed(service, server, tmp_path):
    service.fill("split")
    service.start()
    push(service, server.url)
    (tmp_path / "back").write_bytes(b"".join(each.body for each in server.accepted[:1]))
    assert report(tmp_path / "back")["total"] == server.accepted[0].samples
    assert report(tmp_path / "back", "--mine")["rows"][0]["name"] == "Split.burn_50"


def test_inlined_frames_and_values_that_the_period_does_not_divide(tmp_path):
    (source := tmp_path / "in").write_bytes(profile([([2, 1], 25_000_000), ([1], 10_000_000), ([], 5_000_000)]))
    assert report(source)["interval_ms"] == 5
    assert rows(source, "--by", "line") == {
        "main.ml:9 in Main.inner": (5, 5),
        "unknown line in Stdlib.List.map": (0, 5),
        "main.ml:7 in Main.run": (2, 7),
        "unknown line in [incomplete: no stack]": (1, 1),
    }
    assert [row["name"] for row in report(source, "--tree")["tree"]][:3] == [
        "Main.run",
        "Stdlib.List.map",
        "Main.inner",
    ]


def test_the_noise_follows_the_period(tmp_path):
    def status(old, new, *options, **kind):
        for name, value in (("old", old), ("new", new)):
            (tmp_path / name).write_bytes(profile([([1], value)], **kind))
        command = [OCSAMPLED, "diff", tmp_path / "old", tmp_path / "new", "--fail-above", "5", *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    # 118 samples against 100 are within chance, and 300 are not.
    assert status(1_000_000_001, 1_180_000_001).returncode == 0
    assert "grew by" in status(1_000_000_001, 3_000_000_001).stderr
    heap = {"kind": b"alloc_space", "unit": b"bytes"}
    assert status(100 << 19, 118 << 19, period=1 << 19, **heap).returncode == 0
    assert "grew by" in status(100 << 19, 300 << 19, period=1 << 19, **heap).stderr
    assert "error: a pprof file does not say" in status(100 << 19, 300 << 19, period=0, **heap).stderr


def test_a_weight_that_the_file_lacks_is_no_zero(tmp_path):
    (tmp_path / "in").write_bytes(profile([([1], 5000)], b"inuse_space", unit=b"bytes"))
    assert rows(tmp_path / "in") == {"Main.run": (5000, 5000)}
    for weight in ("time", "peak", "promoted"):
        fails(tmp_path, ["report", "in", "--weight", weight], f"no samples for --weight {weight}")


BAD = {
    "expand to over": message(
        (1, message((1, 1), (2, 2))),
        *[(5, message((1, 1), (2, 3)))] * 1000,
        *((6, text) for text in [b"", b"cpu", b"nanoseconds", b"f" * 100_000]),
    ),
    "negative values": profile([([1], -5)]),
    "location 9 is missing": profile([([9], 10_000_000)]),
    "sample types are delay/nanoseconds": profile([([1], 5)], b"delay"),
    "no samples": profile([]),
    "weights are too large": profile([([1], 1 << 62)] * 2),
    "a whole pprof file": profile([([1], 5)])[:-3],
    "truncated": gzip.compress(profile([([1], 5)]))[:-9],
}


@pytest.mark.sanitized
@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file(tmp_path, cause):
    (tmp_path / "bad").write_bytes(BAD[cause])
    fails(tmp_path, ["report", "bad"], cause)
