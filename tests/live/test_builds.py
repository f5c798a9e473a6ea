"""Hundreds of short processes, from a cold start."""

import re

import pytest

from support import chance, compilers, profiler_cli, projects, workloads
from support.fxprofile import ENTRY_POINTS
from support.recording import record, validate


def timed_build(directory, *options, command="make -j2"):
    """The recording, and the CPU time that the shell reports."""
    script = f"TIMEFORMAT='%U %S'; {{ time {command} >&2; }} 2>times"
    recording = record(directory, *options, "--", "bash", "-c", script)
    return recording, sum(map(float, (directory / "times").read_text().split()[-2:]))


def check(recording, cpu_seconds, record_property, entry="_start"):
    profile = recording.profile
    in_ocaml = profile.fold(
        False, lambda seen, name: seen or name[0].isupper() or name.startswith(("caml", "ocamlopt"))
    )
    named = profile.fold(False, lambda seen, name: seen or name.partition("[")[0].endswith(".entry"))
    whole = [seen and bool(re.fullmatch(entry, root)) for root, seen in zip(profile.roots(), in_ocaml, strict=True)]
    marked = sum(recording.stats["incomplete"].values()) / recording.stats["weight"]
    record_property("figure", f"{marked:.2%} marked, {recording.sampled_seconds:.2f} s sampled of {cpu_seconds:.2f} s")
    # Every exec and exit has a few instructions whose stack cannot be known.
    most = workloads.most_incomplete(profile, 0.003)
    assert profile.share(named) > 0.3
    assert 1 - profile.share(whole) / profile.share(in_ocaml) <= most
    assert marked <= most, recording.stats["incomplete"]
    assert recording.sampled_seconds == chance.seconds(cpu_seconds)
    assert "warning" not in recording.stderr


@pytest.mark.parametrize("compiler", ["4.13", pytest.param("5.3", marks=pytest.mark.full)])
def test_make(tmp_path, record_property, compiler):
    projects.makefile(tmp_path, compilers.find(compiler))
    recording, cpu_seconds = timed_build(tmp_path)
    check(recording, cpu_seconds, record_property)

    tracks = {thread["name"]: thread for thread in recording.profile.json["threads"]}
    assert len(tracks) == len(recording.profile.json["threads"]) <= 30
    runs = next(track for name, track in tracks.items() if name.startswith("ocamlopt"))["markers"]["data"]
    runs = [data for data in runs if data["type"] == "OcsampledRun"]
    assert {run["command"].split()[-1] for run in runs} == {f"unit{i}.ml" for i in range(150)}
    assert all(run["outcome"] == "exit 0" and run["cpu"] > 0 for run in runs)
    validate(recording.profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        markers = query("thread", "markers", "--thread", "t-0", "--list", "--limit", "0")["flatMarkers"]
    assert sum(marker["name"] == "Run" for marker in markers) == 150


def test_dune(tmp_path, record_property):
    projects.dune_project(tmp_path)
    # Dune runs OCaml code in several threads, whose stacks do not begin at _start.
    check(*timed_build(tmp_path, command="dune build --root . --cache=disabled"), record_property, ENTRY_POINTS)


def test_tracks_by_process(tmp_path):
    projects.makefile(tmp_path, compilers.find("4.13"), 15)
    recording, _ = timed_build(tmp_path, "--tracks", "process")
    compilers_run = [thread for thread in recording.profile.json["threads"] if thread["name"].startswith("ocamlopt")]
    assert len({thread["pid"] for thread in compilers_run}) == 15


def test_many_programs_share_thirty_tracks(tmp_path):
    recording = record(tmp_path, "--", "sh", "-c", "for i in $(seq 40); do cp /bin/true p$i; ./p$i; done")
    threads = recording.profile.json["threads"]
    assert (len(threads), threads[-1]["name"]) == (30, "other programs")
    assert {f"./p{i}" for i in range(1, 41)} <= {run["command"] for run in recording.runs}
