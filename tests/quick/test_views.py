"""--tree, --inverted, --hide, --annotate, and standard output."""

import os
import re

import pytest

from support import PROGRAMS, captures
from support.commands import fails, folded, report, rows, run

STACKS = {"main;M.a;Stdlib.List.map;caml_apply2;M.hot": 60, "main;M.b;M.b;M.b;M.hot": 30, "main;M.b;Stdlib.compare": 10}


def output(*words):
    return run(*words).stdout.splitlines()


def test_hide_keeps_the_total(coq_list):
    hidden = report(coq_list.path, "--hide", "Stdlib", "--hide", "caml_")
    assert hidden["total"] == coq_list.stats["weight"] == sum(row["self"] for row in hidden["rows"])
    assert not [row["name"] for row in hidden["rows"] if re.search("Stdlib|caml_", row["name"])]


def test_hide_and_invert(tmp_path):
    source = folded(tmp_path / "in", STACKS)
    to_folded = ["convert", source, "-o", "-", "--format", "folded"]
    assert output(*to_folded, "--hide", "Stdlib|caml_") == [
        "main;M.a;M.hot 60",
        "main;M.b 10",
        "main;M.b;M.b;M.b;M.hot 30",
    ]
    assert output(*to_folded, "--inverted", "--focus", "M.b") == [
        "M.hot;M.b;M.b;M.b;main 30",
        "Stdlib.compare;M.b;main 10",
    ]
    assert rows(source, "--hide", "^.") == {"[hidden]": (100, 100)}


def test_the_tree(tmp_path):
    source = folded(tmp_path / "in", STACKS)

    def tree(*options):
        return [(row["depth"], row["name"], row["total"]) for row in report(source, "--tree", *options)["tree"]]

    assert tree() == [
        (0, "main", 100), (1, "M.a", 60), (2, "Stdlib.List.map", 60), (3, "M.hot", 60),
        (1, "M.b", 40), (2, "M.hot", 30), (2, "Stdlib.compare", 10),
    ]  # fmt: skip
    assert tree("--inverted", "-n", 2) == [(0, "M.hot", 90), (1, "Stdlib.List.map", 60)]
    assert re.search(r"60\.0% .* M\.a > \.\.\. > M\.hot", run("report", source, "--tree", "-n", 5).stdout)


def test_coqs_tree_fits_a_screen(coq_list):
    lines = output("report", coq_list.path, "--tree")
    assert (
        20 < len(lines) <= 44
        and any("Proofview" in line for line in lines)
        and any("Typeops" in line for line in lines)
    )


def test_annotate(tmp_path):
    path = captures.replay("lines", tmp_path).path
    text = (PROGRAMS / "captured/lines.ml").read_text()
    (tmp_path / "lines.ml").write_text(text)
    os.utime(tmp_path / "lines.ml", (1, 1))
    for name in ("work", "lines.ml"):
        result = run("report", path, "--annotate", name)
        shares = [float(re.search(rf"([\d.]+)% +{line} +spin", result.stdout)[1]) for line in (3, 4)]
        assert shares == pytest.approx([25, 75], abs=12) and result.stderr == ""
    (tmp_path / "lines.ml").write_text("\n" + text)
    assert "has changed" in run("report", path, "--annotate", "work").stderr
    (tmp_path / "lines.ml").unlink()
    result = run("report", path, "--annotate", "work")
    assert "is missing" in result.stderr and re.search(r"% +4 *\n", result.stdout)
    fails(tmp_path, ["report", path, "--annotate", "nowhere.ml"], "no function")
