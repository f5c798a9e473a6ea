"""Flame graphs."""

import random
import re
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support.commands import folded, rows, run
from support.pictures import assert_fits, boxes, texts

STACKS = {"main;M.a;Stdlib.List.map;caml_apply2;M.hot": 60, "main;M.b;M.b;M.b;M.hot": 30, "main;M.b;Stdlib.compare": 10}


def titles(path):
    return dict(title.text.rsplit(" (", 1) for title in ElementTree.parse(path).findall(".//{*}title"))


def drawn(tmp_path, source, *options):
    run("convert", source, *options, "-o", tmp_path / "out.svg")
    return tmp_path / "out.svg"


@pytest.mark.parametrize("name", ["coq_list", "coq_components", "deep_sum"])
def test_the_default_picture_fits(tmp_path, replayed, browser, name):
    assert_fits(drawn(tmp_path, replayed(name).path), browser)


def test_the_picture_of_a_diff_fits(tmp_path, replayed, browser):
    run("diff", replayed("coq_list").path, replayed("coq_components").path, "-o", tmp_path / "diff.svg")
    assert_fits(tmp_path / "diff.svg", browser)
    title, caption, *legend = texts(tmp_path / "diff.svg")[:7]
    assert title == "coqc -q -time List.v → coqc -q -time Components.v" and {"New", "Gone"} < set(legend)
    assert re.match(r"from \d+ ms to \d+ ms of CPU time", caption)


def test_the_heading_says_what_is_weighed(tmp_path, replayed):
    recording = replayed("survivors")
    title, caption, *rest = texts(drawn(tmp_path, recording.path))
    assert title.endswith("./survivors 2") and {"OCaml", "GC"} < set(rest)
    assert float(re.match(r"(\d+) ms of CPU time", caption)[1]) == pytest.approx(
        1000 * recording.sampled_seconds, abs=1
    )
    assert re.match(r"[\d.]+ GB allocated", texts(drawn(tmp_path, recording.path, "--weight", "alloc"))[1])


def test_recursion_keeps_each_functions_weight_and_first_caller(tmp_path):
    source = folded(tmp_path / "in", {"M.main;" + "M.eval;M.apply;" * 400 + "M.eval;M.lookup": 7, "M.other": 3})
    shown = [title.text for title in ElementTree.parse(drawn(tmp_path, source)).findall(".//{*}title")]
    names = ["M.main", "M.eval", "M.apply", "M.eval", "M.lookup"]
    assert shown[1:6] == [f"{name} (7 samples, 70.00%)" for name in names]
    assert "recursion is collapsed" in texts(tmp_path / "out.svg")[1]
    assert drawn(tmp_path, source, "--recursion", "keep").read_text().count("<title>M.apply") > 100


def test_what_is_cut_off_comes_back_on_a_zoom(tmp_path, browser):
    source = folded(tmp_path / "in", {";".join(f"M.f{depth}" for depth in range(600)): 1, "M.other": 1})
    assert "cut off" in texts(drawn(tmp_path, source))[1]
    assert int(ElementTree.parse(tmp_path / "out.svg").getroot().get("height")) < 1500
    browser.get((tmp_path / "out.svg").as_uri())
    assert "M.f599" not in boxes(browser)
    boxes(browser)["M.f0"][0].click()
    assert "M.f599" in boxes(browser)


def test_markers_as_roots(tmp_path, coq_list):
    run("convert", coq_list.path, "--by", "marker", "-o", tmp_path / "out.json")
    totals = rows(tmp_path / "out.json")
    assert all(totals[name] == (0, total) for name, (total, _) in rows(coq_list.path, "--by", "marker").items())
    assert all(totals[name] == weights for name, weights in rows(coq_list.path).items())
    assert "[no marker]" in titles(drawn(tmp_path, coq_list.path, "--by", "marker"))


def test_zoom_and_search(tmp_path, browser):
    stacks = {"main;M.a;M.hot": 6000, "main;M.b;M.hot;M.hot": 2000, "main;M.b;M.small": 1999, "main;M.b;M.tiny": 1}
    run("convert", folded(tmp_path / "in", stacks), "-o", tmp_path / "out.svg")
    browser.get((tmp_path / "out.svg").as_uri())
    assert boxes(browser)["M.b"][1] == pytest.approx(0.4, abs=0.01)

    boxes(browser)["M.b"][0].click()
    assert "M.a" not in boxes(browser)
    assert [boxes(browser)[name][1] for name in ("M.b", "M.small")] == pytest.approx([1, 0.5], abs=0.01)
    webdriver.ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert "M.a" in boxes(browser)

    webdriver.ActionChains(browser).click(browser.find_element(By.ID, "search")).send_keys("hot|tiny").perform()
    assert browser.find_element(By.ID, "status").text == "Matched: 80.01%"
    assert len(browser.find_elements(By.CSS_SELECTOR, ".match")) == 2
    browser.get((tmp_path / "out.svg").as_uri() + "?s=[Idle]")
    assert browser.find_elements(By.CSS_SELECTOR, ".match") == []


def test_a_differential_flame_graph(tmp_path, browser):
    old = folded(tmp_path / "old", {"main;M.gone": 100, "main;M.grown": 100, "main;M.same": 100})
    new = folded(tmp_path / "new", {"main;M.grown": 200, "main;M.same": 100})
    run("diff", old, new, "-o", tmp_path / "diff.svg")
    browser.get((tmp_path / "diff.svg").as_uri())

    def redness(name):
        red, _, blue = map(int, re.findall(r"\d+", boxes(browser)[name][0].value_of_css_property("fill")))
        return red - blue

    assert redness("M.gone") < redness("M.same") == 0 < redness("M.grown")


def test_the_flame_graph_starts_below_shared_frames_and_has_no_glue(tmp_path):
    source = folded(
        tmp_path / "in", {f"_start;start2;start3;start4;{stack}": weight for stack, weight in STACKS.items()}
    )
    run("convert", source, "-o", tmp_path / "out.svg")
    shown = titles(tmp_path / "out.svg")
    assert not {"_start", "caml_apply2"} & set(shown) and shown["M.a"] == "60 samples, 60.00%)"
    run("convert", source, "--keep-glue", "-o", tmp_path / "out.svg")
    assert "caml_apply2" in titles(tmp_path / "out.svg")


def test_flame_graphs_stay_small(tmp_path, coq_list):
    run("convert", coq_list.path, "-o", tmp_path / "coq.svg")
    assert (tmp_path / "coq.svg").stat().st_size < 1e6
    choices = random.Random(1).choices
    names = [f"M.f{index}" for index in range(4)]
    stacks = {";".join(choices(names, k=24)): 1 for _ in range(100_000)}
    run("convert", folded(tmp_path / "many", stacks), "-o", tmp_path / "many.svg")
    assert (tmp_path / "many.svg").stat().st_size < 1e6
    first = sum(stack.startswith("M.f0;") for stack in stacks)
    assert f"M.f0 ({first} samples" in (tmp_path / "many.svg").read_text()
