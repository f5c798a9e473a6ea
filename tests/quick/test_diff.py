import json

import pytest

from support import chance
from support.commands import folded, run


def diff(*words, status=0):
    rows = json.loads(run("diff", "--json", *words, status=status).stdout)["rows"]
    # With no rows, nothing would be significant or wrongly paired.
    assert rows
    return {row["name"]: row for row in rows}


def significant(rows):
    return {name for name, row in rows.items() if row["significant"]}


# These programs run for a fixed time, which a machine's speed does not change.
NO_DRIFT = ["--max-drift", 0]


def test_split_across_compilers_and_edits(replayed):
    """The second is from another compiler, has moved lines and twice the rate. The third runs twice as long."""
    old, moved, doubled = (replayed(name).path for name in ("split", "split_moved", "split_doubled"))
    burners = {"Split.burn_50", "Split.burn_30", "Split.burn_20"}

    # Equal runs have a significant row one time in a hundred. This limit is six standard deviations of the largest.
    same = diff(old, moved, *NO_DRIFT, "--fail-above", 14)
    assert {name for name, row in same.items() if max(row["old"], row["new"]) > 30} == burners
    assert [same["Split.burn_50"][side] for side in ("old", "new")] == [chance.total(750)] * 2
    assert significant(diff(old, doubled, *NO_DRIFT, "--fail-above", 150)) == burners
    assert significant(diff(old, doubled, *NO_DRIFT, "--fail-above", 10, status=1)) == burners
    assert significant(diff(doubled, old, *NO_DRIFT, "--fail-above", 10)) == burners


def test_anonymous_functions_that_take_each_others_lines(replayed):
    old, new = replayed("anon").path, replayed("anon_moved").path
    rows = diff(old, new, *NO_DRIFT, "--fail-above", 20)
    assert {name: row.get("old_name") for name, row in rows.items() if "(fun" in name and "Anon" in name} == {
        f"Anon.(fun:{line + 1})": f"Anon.(fun:{line})" for line in (5, 6, 7)
    }


def test_pairing_by_callers_and_callees(tmp_path):
    old = {"M.f;List.map;M.f.(fun:3)": 500, "M.f;Set.iter;M.f.(fun:5)": 900, "M.g;M.leaf": 300, "M.g;M.A.h": 200}
    new = {
        "M.f;Queue.fold;M.f.(fun:5)": 700,
        "M.f;Stdlib.Set.iter;M.f.(fun:9)": 900,
        "M.g;M.Sub.leaf": 300,
        "M.g;M.B.h": 200,
    }
    rows = diff(folded(tmp_path / "old", old), folded(tmp_path / "new", new))
    assert (rows["M.f.(fun:9)"]["old_name"], rows["M.Sub.leaf"]["old_name"]) == ("M.f.(fun:5)", "M.leaf")
    assert significant(rows) == {"M.f.(fun:3)", "M.f.(fun:5)", "M.A.h", "M.B.h"}


def test_modules_of_one_library_are_kept_apart(tmp_path):
    old, new = {"Lib.A.B.f": 200, "Lib.A.g.(fun:3)": 200}, {"Lib.C.f": 200, "Lib.C.h.(fun:3)": 200}
    assert significant(diff(folded(tmp_path / "old", old), folded(tmp_path / "new", new))) == {*old, *new}
    nothing = run("diff", tmp_path / "old", tmp_path / "new", "--focus", "absent", "--fail-above", 5, status=1)
    assert "no samples to compare" in nothing.stderr


def test_two_parts_of_one_build_pair_by_name_alone(coq_list, tmp_path):
    cut = f"{coq_list.sampled_seconds / 4:.2f}"
    run("convert", coq_list.path, "--to", cut, "-o", tmp_path / "early.json")
    run("convert", coq_list.path, "--from", cut, "-o", tmp_path / "late.json")
    assert (tmp_path / "early.json").stat().st_size < 0.7 * len(json.dumps(coq_list.profile.json, separators=",:"))
    assert [row for row in diff(tmp_path / "early.json", tmp_path / "late.json").values() if "old_name" in row] == []


def test_noise_allows_for_the_number_of_rows(tmp_path):
    def changed(others):
        rest = {f"M.f{i}": 10 for i in range(others)}
        return significant(
            diff(folded(tmp_path / "a", {"M.g": 100, **rest}), folded(tmp_path / "b", {"M.g": 155, **rest}))
        )

    assert (changed(0), changed(1000)) == ({"M.g"}, set())


def test_noise_allows_for_weights(tmp_path):
    run("convert", folded(tmp_path / "seed", {"M.f": 1}), "-o", tmp_path / "seed.json")
    document = json.loads((tmp_path / "seed.json").read_text())

    def profile(count, weight):
        columns = {"stack": [0] * count, "weight": [weight] * count, "timeDeltas": [1] * count, "length": count}
        document["threads"][0]["samples"] = columns
        (path := tmp_path / f"{count}x{weight}.json").write_text(json.dumps(document))
        return path

    assert significant(diff(profile(1000, 1), profile(1500, 1))) == {"M.f"}
    assert significant(diff(profile(10, 100), profile(15, 100))) == set()


def scaled(stacks, factor):
    return {stack: round(count * factor) for stack, count in stacks.items()}


PROGRAM = {"M.hot": 4000, "M.warm": 2000, **{f"M.f{i}": 100 for i in range(40)}}


SPEED = {"latencyNs": 400, "throughputNs": 300, "cacheNs": 1000}
# No instruction has 1% of the time, as in a compiler.
LARGE_PROGRAM = {f"M.f{i}": 40 for i in range(200)}


def measured(path, stacks, unsteadiness=0.0, **slowdowns):
    """A profile whose benchmarks took so many times as long."""
    run("convert", folded(path, stacks), "-o", path := path.with_suffix(".json"))
    document = json.loads(path.read_text())
    speed = {name: time * slowdowns.get(name, 1) for name, time in SPEED.items()}
    document["meta"]["ocsampledMachineSpeed"] = speed | {"unsteadiness": unsteadiness}
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("speed", [0.75, 1, 1.4])
def test_a_machine_that_changed_speed(tmp_path, speed):
    machine = {"latencyNs": speed, "throughputNs": speed}
    old = measured(tmp_path / "old", PROGRAM)
    same = measured(tmp_path / "same", scaled(PROGRAM, speed), **machine)
    slower = measured(tmp_path / "slower", scaled({**PROGRAM, "M.hot": 4800}, speed), **machine)
    assert significant(diff(old, same, "--fail-above", 5)) == set()
    result = json.loads(run("diff", old, same, "--json").stdout)
    assert (result["drift"], result["measured_drift"]) == pytest.approx((speed, speed))
    assert ("put down to the machine" in run("diff", old, same).stdout) == (speed != 1)
    if speed >= 1:
        assert significant(diff(old, slower, "--fail-above", 5, status=1)) == {"M.hot"}
    if speed > 1:
        assert "M.warm" in significant(diff(old, same, "--fail-above", 5, "--max-drift", 0, status=1))


@pytest.mark.parametrize("stacks", [PROGRAM, LARGE_PROGRAM])
@pytest.mark.parametrize("speed", [0.75, 1, 1.4])
def test_a_program_that_became_slower_everywhere(tmp_path, stacks, speed):
    old = measured(tmp_path / "old", stacks)
    new = measured(tmp_path / "new", scaled(stacks, 1.3 * speed), latencyNs=speed, throughputNs=speed)
    assert "total grew" in run("diff", old, new, "--fail-above", 25, status=1).stderr
    run("diff", old, new, "--fail-above", 35)
    run("diff", old, new, "--fail-above", 5, "--max-drift", 100)


def test_a_shared_core_excuses_large_code_and_no_tight_loop(tmp_path):
    for stacks, status in ((LARGE_PROGRAM, 0), (PROGRAM, 1)):
        old, new = measured(tmp_path / "old", stacks), measured(tmp_path / "new", scaled(stacks, 1.3), throughputNs=1.3)
        run("diff", old, new, "--fail-above", 5, status=status)


def test_only_an_unsteady_machine_gets_the_benefit_of_the_doubt(tmp_path):
    for unsteadiness, slowdown, status in ((0.01, 1.1, 1), (0.2, 1.1, 0), (0.5, 1.3, 1)):
        old = measured(tmp_path / "old", LARGE_PROGRAM, unsteadiness)
        new = measured(tmp_path / "new", scaled(LARGE_PROGRAM, slowdown), unsteadiness)
        run("diff", old, new, "--fail-above", 5, status=status)


def test_nothing_is_put_down_to_a_machine_that_was_not_measured(tmp_path):
    old, new = measured(tmp_path / "old", PROGRAM), folded(tmp_path / "new", scaled(PROGRAM, 1.3))
    assert "speed is not in both profiles" in run("diff", old, new, "--fail-above", 5, status=1).stdout
    assert significant(diff(old, new, "--fail-above", 5, "--max-drift", 60)) == set()


def test_the_only_function_is_not_taken_for_the_machine(tmp_path):
    old, new = folded(tmp_path / "old", {"M.f": 3000}), folded(tmp_path / "new", {"M.f": 3600})
    assert significant(diff(old, new, "--fail-above", 5, status=1)) == {"M.f"}


def test_a_collector_that_cannot_be_seen_is_not_compared(tmp_path):
    named = folded(tmp_path / "named", {"caml_start_program;M.f;caml_call_gc;caml_empty_minor_heap": 500})
    stripped = folded(tmp_path / "stripped", {"M.f;program+0x1234": 500})
    assert "GC is not compared" in run("diff", stripped, named).stdout
    assert json.loads(run("diff", stripped, named, "--json").stdout)["gc_measured"] is False
    assert run("diff", named, named).stdout.split()[-1] == "minor"
    assert "gc_measured" not in json.loads(run("diff", named, named, "--json").stdout)


def test_fresh_pages_depend_on_the_host(tmp_path):
    def profile(clearing, reading):
        stacks = {"M.hot;get_page_from_freelist_[k];clear_page_erms_[k]": clearing, "M.hot;vfs_read_[k]": reading}
        return folded(tmp_path / f"{clearing}-{reading}", PROGRAM | stacks)

    assert significant(diff(profile(100, 100), profile(1000, 100), "--fail-above", 5)) == set()
    assert significant(diff(profile(100, 100), profile(100, 1000), "--fail-above", 5, status=1)) == {"vfs_read"}


def test_a_profile_never_differs_from_itself(tmp_path, coq_list):
    run("convert", coq_list.path, "-o", tmp_path / "coq.folded")
    odd = {"M.f;M.f.(fun);M.spin": 300, "M.f;M.f.(fun:3)": 500, "M.g@1/2": 50, "M.g@2/2": 3, "M.(fun:1)@1/2": 9}
    for path in (tmp_path / "coq.folded", folded(tmp_path / "odd", odd)):
        rows = diff(path, path, "--fail-above", 0).values()
        assert [row for row in rows if row["old"] != row["new"] or "old_name" in row] == []


def actions(hot, rare):
    return {f"M.run;M.(fun:{line})": 1 for line in rare} | {f"M.run;M.(fun:{line})": n for line, n in hot.items()}


def test_rare_functions_do_not_shift_frequent_ones(tmp_path):
    hot = {30: 100, 60: 200, 90: 300}
    old, new = actions(hot, range(1, 120, 3)), actions(hot, range(2, 120, 3))
    rows = diff(folded(tmp_path / "old", old), folded(tmp_path / "new", new))
    assert significant(rows) == set()
    assert [name for name, row in rows.items() if "old_name" in row] == []

    moved = actions({line + 30: count for line, count in hot.items()}, range(2, 150, 3))
    rows = diff(tmp_path / "old", folded(tmp_path / "moved", moved))
    assert {name: row["old_name"] for name, row in rows.items() if row["new"] > 50} == {
        f"M.(fun:{line + 30})": f"M.(fun:{line})" for line in hot
    }


def test_doubtful_pairs_are_compared_together(tmp_path):
    old, new = actions({10: 300, 20: 300}, []), actions({15: 200, 25: 200, 35: 200}, [])
    rows = diff(folded(tmp_path / "old", old), folded(tmp_path / "new", new), "--fail-above", 5)
    assert [(name, round(row["old"]), round(row["new"])) for name, row in rows.items()] == [("M.(fun:?)", 601, 601)]


def test_a_namesake_is_added(tmp_path):
    old = {"M.a;M.loop@1/2": 300, "M.b;M.loop@2/2": 500, "M.c;M.go": 200}
    new = {"M.new;M.loop@1/3": 20, "M.a;M.loop@2/3": 300, "M.b;M.loop@3/3": 500, "M.c;M.go@2/2": 200}
    rows = diff(folded(tmp_path / "old", old), folded(tmp_path / "new", new))
    assert {name: row["old_name"] for name, row in rows.items() if "old_name" in row} == {
        "M.loop@2/3": "M.loop@1/2",
        "M.loop@3/3": "M.loop@2/2",
        "M.go@2/2": "M.go",
    }


def test_marking_and_sweeping(tmp_path):
    def profile(marking):
        major = "M.f;caml_major_collection_slice"
        stacks = {f"{major};mark_slice;lookup": marking, f"{major};sweep_slice": 200}
        return folded(tmp_path / str(marking), PROGRAM | stacks)

    gc = json.loads(run("diff", profile(300), profile(900), "--json").stdout)["gc"]
    assert [(round(gc[phase]["new"], -1), gc[phase]["significant"]) for phase in ("marking", "sweeping")] == [
        (900, True),
        (200, False),
    ]
    assert "*  marking" in run("diff", profile(300), profile(900)).stdout
