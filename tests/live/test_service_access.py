"""The service reads nothing for a user that the user could not, and no user's files affect another's stacks."""

import json
import os
import subprocess
import sys

import pytest

from support import WORKLOADS, compilers, fxprofile, workloads
from support.cache import unwind_tables
from support.recording import running
from support.service import ALICE, BOB

pytestmark = pytest.mark.sanitized
HOT = "Split.burn_50"


def place(directory, name, content, owner=0, mode=0o644, directory_mode=0o755):
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)
    os.chown(path, owner, owner)
    if path.parent != directory:
        path.parent.chmod(directory_mode)
        os.chown(path.parent, owner, owner)
    return path


def record_as(service, user, *words):
    path = service.directory / f"profile{user}.json"
    service.run(service.ocsampled, "--socket", service.socket, "-o", path, *words, user=user)
    return fxprofile.Profile(path)


# It waits until its source has been looked for. With "shy", it is no longer dumpable by then.
COQ = """import ctypes, os, sys, time
os.write(1, b"Chars 6 - 12 [Check~1.] 0. secs (0.u,0.s)\\n")
ctypes.CDLL(None).prctl(4, int("shy" not in sys.argv))
time.sleep(0.3)
ctypes.CDLL(None).prctl(4, 1)"""


def test_a_coq_source_is_read_with_the_callers_rights(service):
    def sentence(*words):
        profile = record_as(service, ALICE, "--mark-output", "--", sys.executable, "-c", COQ, *words)
        found = [data for thread in profile.json["threads"] for data in thread["markers"]["data"]]
        return [data["text"] for data in found if data["type"] == "OcsampledOutput"]

    text = b"a\nb\nc\nCheck 1."
    place(service.directory, "own/A.v", text, ALICE, 0o600, 0o700)
    place(service.directory, "secret.v", text, mode=0o600)
    (service.directory / "link.v").symlink_to(place(service.directory, "closed/A.v", text, BOB, directory_mode=0o700))
    service.start()
    assert sentence("own/A.v") == ["own/A.v:4 Check 1."]
    # Each reads just as a file that does not exist would.
    for name in ("absent.v", "closed/A.v", "link.v", "secret.v"):
        assert sentence(name) == [f"{name}@6 Check 1."]
    assert sentence("shy", "secret.v") == ["secret.v@6 Check 1."]
    # Nor does the file show whether it exists, where its name is only guessed.
    assert sentence("closed/A") == sentence("closed/B") == ["@6 Check 1."]


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    """The bytes of a program that has no symbols at all, and those of its debug file."""
    directory = tmp_path_factory.mktemp("stripped")
    compilers.find("4.13").build(directory / "full", [WORKLOADS / "split.ml"], ["-ccopt", "-static"])
    script = "objcopy --only-keep-debug full prog.debug; objcopy -S --add-gnu-debuglink=prog.debug full prog"
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True)
    return (directory / "prog").read_bytes(), (directory / "prog.debug").read_bytes()


def test_a_debug_file_is_read_with_the_callers_rights(service, stripped):
    program, debug_file = stripped

    def install(name, program_owner, *where, **options):
        place(service.directory, f"{name}/prog", program, program_owner, 0o755)
        return place(service.directory / name, *where, debug_file, **options) if where else None

    install("public", 0, "prog.debug")
    install("own", ALICE, ".debug/prog.debug", owner=ALICE, mode=0o600, directory_mode=0o700)
    install("private", 0, "prog.debug", mode=0o600)
    install("bobs", BOB, "prog.debug", owner=BOB, mode=0o600)
    hidden = install("closed", 0, ".debug/prog.debug", directory_mode=0o700)
    for name, owner in (("link", 0), ("own_link", ALICE)):
        install(name, owner)
        (service.directory / name / "prog.debug").symlink_to(hidden)
    # Anyone could have put this one there, with any names.
    install("planted", 0, "prog.debug", owner=BOB)
    cases = ["public", "own", "private", "bobs", "closed", "link", "own_link", "planted"]

    def named(profile):
        functions, strings = profile.json["shared"]["funcTable"], profile.json["shared"]["stringArray"]
        rows = zip(functions["name"], functions["resource"], strict=True)
        return {profile.json["libs"][row]["path"].split("/")[-2] for name, row in rows if HOT in strings[name]}

    service.start(frequency=999)
    recorded = record_as(service, ALICE, "--", "sh", "-c", "; ".join(f"{name}/prog 0.1" for name in cases))
    assert named(recorded) == named(service.export(user=ALICE)) == {"public", "own"}
    assert HOT not in json.dumps(service.export(user=BOB).json)


# The two builds differ only in the size that their CFI gives the frame.
LIBRARY = """
  .globl spin
  .type spin, @function
spin:
  .cfi_startproc
  sub $40, %rsp
  .cfi_adjust_cfa_offset {claimed}
  mov $20000000, %ecx
1:loop 1b
  add $40, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size spin, . - spin
  .data
  .skip 200000
  .section .note.GNU-stack, "", @progbits
"""
# Writes through a shared mapping change a file's times only once.
REWRITER = """import mmap, sys
offset, good, bad = map(int, sys.argv[1:4])
maps = [mmap.mmap(file.fileno(), 0) for file in [open(path, "r+b") for path in sys.argv[4:]]]
for each in maps:
    each[offset] = good
print(flush=True)
while True:
    for value in (bad, good):
        for each in maps:
            each[offset] = value"""
CALLER = "import ctypes, sys\nfor path in sys.argv[1:]: ctypes.CDLL(path).spin()"


def test_rewriting_a_library_poisons_no_cached_table(service, tmp_path, monkeypatch):
    def build(claimed):
        (tmp_path / "spin.s").write_text(LIBRARY.format(claimed=claimed))
        subprocess.run(["cc", "-shared", "-Wl,--build-id=none", "-s", "spin.s", "-o", "a.so"], cwd=tmp_path, check=True)
        return (tmp_path / "a.so").read_bytes()

    def copies(folder, owner):
        """Each has other bytes, and so is another chance to be hashed as one build and parsed as the other."""
        return [place(service.directory, f"{folder}/{i}.so", good + bytes(i), owner) for i in range(16)]

    def call(user, paths):
        return record_as(service, user, "--", sys.executable, "-c", CALLER, *paths)

    good, bad = build(40), build(8)
    (offset,) = (at for at, (one, other) in enumerate(zip(good, bad, strict=True)) if one != other)
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir(0o700)
    service.start()
    rewritten = copies("rewritten", ALICE)
    words = service.inside(sys.executable, "-c", REWRITER, offset, good[offset], bad[offset], *rewritten, user=ALICE)
    with running(*words, stdout=subprocess.PIPE) as rewriter:
        assert rewriter.stdout.readline()
        call(ALICE, rewritten)
        service.run("pkill", "-f", "mmap.mmap")

    for user in (ALICE, BOB):
        tables = len(unwind_tables(tmp_path / "cache"))
        profile = call(user, copies(str(user), user))
        spins, calls = workloads.count(profile, "spin"), workloads.count(profile, "ffi_call")
        assert {bool(calls[row]) for row in profile.weights() if spins[row]} == {True}
    # Bob's files share no entry with Alice's.
    assert len(unwind_tables(tmp_path / "cache")) == tables + 16
