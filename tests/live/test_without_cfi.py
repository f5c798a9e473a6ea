"""Real libraries that have no CFI, through real BPF."""

import re
import subprocess

from support import PROGRAMS, compilers, workloads
from support.recording import record


def test_gmps_assembly(tmp_path):
    sources = [PROGRAMS / "bignum_stubs.c", PROGRAMS / "bignum.ml"]
    flags = ["-g", "-ccopt", "-Wl,--no-as-needed", "-cclib", "-l:libgmp.so.10"]
    program = compilers.find("4.13").build(tmp_path / "bignum", sources, flags)
    profile = record(tmp_path, "--", program).profile
    assert 1 - profile.complete_share() <= workloads.most_incomplete(profile)
    assert [workloads.share(profile, name) for name in ("products", "powers")] == [
        workloads.likely_share(profile, 0.5)
    ] * 2


def build_with_musl(directory, flags):
    subprocess.run(["musl-gcc", "-O2", "-c", PROGRAMS / "musl_fortify.c", "-o", directory / "fortify.o"], check=True)
    sources = [PROGRAMS / "libc_calls.ml", directory / "fortify.o"]
    return compilers.find("4.13").build(directory / "calls", sources, ["-g", "-cc", "musl-gcc", *flags])


def test_dynamic_musl(tmp_path):
    profile = record(tmp_path, "--", build_with_musl(tmp_path, [])).profile
    assert 1 - profile.complete_share() <= workloads.most_incomplete(profile)
    assert workloads.share(profile, "root") > workloads.least_share(profile, 0.993)


def test_stripped_musl_has_a_name_for_each_function(tmp_path):
    program = build_with_musl(tmp_path, ["-ccopt", "-static"])
    symbols = subprocess.check_output(["nm", "--print-size", program], text=True)
    starts = {int(start, 16) for start in re.findall(r"^(\w+) \w+ [TtWw] ", symbols, re.MULTILINE)}
    subprocess.run(["strip", program], check=True)
    profile = record(tmp_path, "--", program).profile
    assert 1 - profile.complete_share() <= workloads.most_incomplete(profile)
    assert workloads.share(profile, "root") > workloads.least_share(profile, 0.993)

    base = int(re.search(r"LOAD +\w+ (\w+)", subprocess.check_output(["readelf", "-l", program], text=True))[1], 16)
    shared = profile.json["shared"]
    frames, named = shared["frameTable"], shared["nativeSymbols"]
    spans = {
        (named["address"][symbol] + base, address + base)
        for address, symbol in zip(frames["address"], frames["nativeSymbol"], strict=True)
        if symbol is not None and profile.json["libs"][named["libIndex"][symbol]]["name"] == "calls"
    }
    # The comparison below is empty unless these are the addresses that nm gives.
    assert len({first for first, _ in spans} & starts) > 10
    covering = {(hex(first), hex(start)) for first, last in spans for start in starts if first < start <= last}
    assert covering == set()
