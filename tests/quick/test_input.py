"""Saved profiles, as people have them and as they should not be."""

import gzip
import json

import pytest

from support.commands import fails, rows, run


@pytest.fixture(scope="module")
def clean(replayed):
    return replayed("split").path


SAVINGS = {
    "plain": lambda text: text.encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "gzip of a BOM": lambda text: gzip.compress(text.encode("utf-8-sig")),
    "UTF-16": lambda text: text.encode("utf-16"),
    "big-endian UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "spacing": lambda text: ("\n \n" + text.replace("\n", " \t\n\n").rstrip()).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_however_it_is_saved(tmp_path, clean, saving):
    run("convert", clean, "-o", tmp_path / "stacks.folded")
    pretty = json.dumps(json.loads(gzip.decompress(clean.read_bytes())), indent=2, ensure_ascii=False)
    for text in (pretty, (tmp_path / "stacks.folded").read_text()):
        (tmp_path / "saved.txt.gz").write_bytes(SAVINGS[saving](text))
        assert rows(tmp_path / "saved.txt.gz") == rows(clean)


def test_long_arrays_read_alike_with_and_without_spaces(tmp_path, replayed):
    path = replayed("coq_list").path
    (tmp_path / "spaced").write_text(json.dumps(json.loads(gzip.decompress(path.read_bytes()))))
    assert rows(path, "--by", "line") == rows(tmp_path / "spaced", "--by", "line")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("", "not valid JSON"), ("07", "not valid JSON"), ("4294967296", "out of range"), ("0.5", "out of range")],
)
@pytest.mark.sanitized
def test_a_bad_cell_in_a_long_array(tmp_path, replayed, cell, cause):
    document = json.loads(gzip.decompress(replayed("coq_list").path.read_bytes()))
    document["shared"]["stackTable"]["frame"][5000] = "cell"
    (tmp_path / "bad").write_text(json.dumps(document, separators=(",", ":")).replace(',"cell",', f",{cell},"))
    fails(tmp_path, ["report", "bad"], cause)


@pytest.mark.parametrize(
    "odd", [b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80", b"\xc2\x9b", b"\xef\xbf\xbf", b"\xe2\x82", b"\x7f"]
)
def test_bytes_that_are_no_printable_character(tmp_path, odd):
    (tmp_path / "in").write_bytes("\u00e9\U0001f42b".encode() + odd + b"! 1\n")
    assert list(rows(tmp_path / "in")) == ["\u00e9\U0001f42b" + "".join(f"\\x{byte:02x}" for byte in odd) + "!"]


def test_a_name_that_is_not_utf_8(tmp_path, clean):
    (tmp_path / "in").write_bytes(gzip.decompress(clean.read_bytes()).replace(b"burn_50", b"burn\xe9"))
    assert rows(tmp_path / "in")[r"Split.burn\xe9"] == rows(clean)["Split.burn_50"]


@pytest.mark.parametrize(
    ("where", "value", "cause"),
    [
        ("meta.preprocessedProfileVersion", 48, "version 48"),
        ("meta.interval", "fast", "not a whole profile"),
        ("threads", [], "no threads"),
        ("threads.0.samples.stack.0", 10**6, "samples.stack is out of range"),
        ("threads.0.samples.weight.0", -1, "samples.weight is out of range"),
        ("threads.0.samples.length", 10**12, "rows, not"),
        ("shared.stackTable.prefixOffset.0", 1, "prefixOffset is out of range"),
        ("shared.stackTable.frame.0", -1, "stackTable.frame is out of range"),
        ("shared.frameTable.func.0", 0.5, "frameTable.func is out of range"),
        ("shared.frameTable.category.0", 7, "frameTable.category is out of range"),
        ("shared.funcTable.name.0", 10**6, "funcTable.name is out of range"),
        ("shared.nativeSymbols.libIndex.0", 99, "libIndex is out of range"),
    ],
)
@pytest.mark.sanitized
def test_a_bad_value(tmp_path, clean, where, value, cause):
    node = document = json.loads(gzip.decompress(clean.read_bytes()))
    *path, last = (int(step) if step.isdigit() else step for step in where.split("."))
    for step in path:
        node = node[step]
    node[last] = value
    (tmp_path / "bad").write_text(json.dumps(document))
    fails(tmp_path, ["convert", "bad", "-o", "out.svg"], f"cannot read bad: .*{cause}")


DAMAGE = {
    "truncated: its gzip": lambda data: data[: len(data) // 2],
    "truncated: its JSON": lambda data: gzip.decompress(data)[:2000],
    "corrupt": lambda data: data[:-8] + bytes(8),
    "empty": lambda _: b"",
    "nesting is too deep": lambda _: b'{"a":' + b"[" * 1_000_000,
    "too large: the limit": lambda _: gzip.compress(b" " * (1 << 20)) * 600,
    "4 million arrays": lambda _: b'{"a":[' + b"[]," * 5_000_000,
    "4 million values": lambda _: b'{"samples":[' + b"0," * 5_000_000,
    "values outside": lambda data: gzip.decompress(data)[:-1] + b',"extra":[' + b"0," * 5_000_000,
    "Gecko format": lambda _: b'{"meta": {"version": 24}, "threads": [{"stackTable": {"schema": {}, "data": []}}]}',
    "not a processed": lambda _: b'{"meta": {"version": 36}}',
    "line 2 does not end": lambda _: b"a;b 1\na;c\n",
    "counts are too large": lambda _: b"a " + b"9" * 30,
    "not a Firefox profile": lambda _: b"\x7fELF\0\0",
}


# The files with millions of values take over ten seconds each under the sanitizers.
@pytest.mark.parametrize(
    "cause", [pytest.param(cause, marks=() if "values" in cause else pytest.mark.sanitized) for cause in DAMAGE]
)
def test_a_bad_file(tmp_path, clean, cause):
    (tmp_path / "bad").write_bytes(DAMAGE[cause](clean.read_bytes()))
    fails(tmp_path, ["report", "bad"], cause)


def test_a_file_that_is_no_profile_takes_little_memory(tmp_path):
    (tmp_path / "zeros").write_bytes(gzip.compress(b'{"a":[') + gzip.compress(b"0," * 1_000_000) * 60)
    fails(tmp_path, ["report", "zeros"], "too large", prefix=["prlimit", f"--data={600 << 20}"])


def test_a_table_may_have_many_values(tmp_path, clean):
    document = json.loads(gzip.decompress(clean.read_bytes()))
    count = 1_400_000
    columns = {"stack": [0] * count, "weight": [1] * count, "timeDeltas": [1] * count, "length": count}
    document["threads"][0]["samples"] = columns
    (tmp_path / "long").write_text(json.dumps(document))
    assert sum(own for own, _ in rows(tmp_path / "long").values()) == count


def test_no_file(tmp_path):
    fails(tmp_path, ["report", "absent"], "absent: No such file")
    fails(tmp_path, ["report", "."], "Is a directory")


def test_a_failed_write_leaves_the_old_file(tmp_path, clean):
    (tmp_path / "out.svg").write_text("old")
    fails(tmp_path, ["convert", clean, "-o", "out.svg"], "cannot write out.svg", prefix=["prlimit", "--fsize=1000"])
    assert (tmp_path / "out.svg").read_text() == "old"
