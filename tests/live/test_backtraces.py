"""Holds the frames of a profile to Printexc.get_callstack, under the rules of docs/profiles.md."""

import itertools
import re
import shutil
import subprocess
from collections import namedtuple

import pytest

from support import PROGRAMS, compilers, matrix
from support.recording import record

Frame = namedtuple("Frame", "name file line")
SLOT = re.compile(r'(?:at|from) (?:(\S+) in )?file "(.*)"( \(inlined\))?, lines? (\d+)')
PACKS = "Outer.Middle."


def build(directory, compiler, flags):
    shutil.copytree(PROGRAMS / "constructs", directory, dirs_exist_ok=True)
    operators = ["binding.ml"] * (compiler != "4.06")
    for words in (
        ["-c", "probe.ml"],
        ["-c", "-for-pack", "Outer.Middle", "inner.ml"],
        ["-pack", "-for-pack", "Outer", "inner.cmx", "-o", "middle.cmx"],
        ["-pack", "middle.cmx", "-o", "outer.cmx"],
        ["probe.cmx", "outer.cmx", *operators, "constructs.ml", "-o", "constructs"],
    ):
        subprocess.run([compilers.find(compiler).command, "-w", "-a", *flags, *words], cwd=directory, check=True)
    return directory / "constructs"


def backtraces(output, inlined=True):
    """The expected name and the runtime's frames, root first, at each call of Probe.here."""
    for text in output.split("== ")[1:]:
        expected = text.partition("\n")[0]
        slots = [Frame(name, file, int(line)) for name, file, mark, line in SLOT.findall(text) if inlined or not mark]
        slots = slots[:0:-1]
        yield expected.replace("$", str(slots[-1].line)), slots


def sampled_stacks(profile):
    """The OCaml frames above Probe.here, root first."""
    shared = profile.json["shared"]
    strings, functions, frames = shared["stringArray"], shared["funcTable"], shared["frameTable"]
    stacks = []
    for name, caller, frame in zip(profile.names, profile.callers, shared["stackTable"]["frame"], strict=True):
        source = functions["source"][frames["func"][frame]]
        file = None if source is None else strings[shared["sources"]["filename"][source]]
        own = (Frame(name, file, frames["line"][frame]),) if name[0].isupper() else ()
        stacks.append((stacks[caller] if caller >= 0 else ()) + own)
    probed = {stack[:-2] for stack in stacks if [frame.name for frame in stack[-2:]] == ["Probe.here", "Probe.spin"]}
    # No stacks would agree with no backtraces.
    assert probed
    return probed


def scope_of(name):
    """The compiler's own spelling of one of our names."""
    name = re.sub(r"@\d+/\d+$", "", name).removeprefix(PACKS)
    return re.sub(r"\((let\*|and\*)\)", r"\1", re.sub(r"\(fun:\d+\)", "(fun)", name))


def names_agree(ours, theirs):
    scope = scope_of(ours)
    theirs = re.sub(r"^Stdlib__(\w)", lambda match: "Stdlib." + match[1].upper(), theirs)
    if ours.endswith(".entry"):
        return re.fullmatch(re.escape(scope.removesuffix(".entry")) + r"(\.[A-Z]\w*)*(\.\w+)?", theirs)
    # Lazy bodies and the continuations of binding operators have the scope around them.
    return theirs in (scope, scope.removesuffix(".(fun)"), scope + ".(fun)")


def with_lines(stack):
    """The runtime has no frame for a function whose local function became a jump."""
    return [frame for frame in stack if frame.line]


def positions(stack):
    return tuple((frame.file, frame.line) for frame in stack)


def without_repeats(items):
    return tuple(item for i, item in enumerate(items) if i == 0 or item != items[i - 1])


@pytest.mark.parametrize(
    ("compiler", "strip"),
    [(compiler, strip) for compiler in matrix.USUAL for strip in (False, True)]
    + matrix.full(*((compiler, False) for compiler in ("4.11", "4.14", "5.3fp", *compilers.others()))),
)
def test_frames_agree_with_the_runtimes(tmp_path, compiler, strip):
    program = build(tmp_path, compiler, ["-g"])
    if strip:
        subprocess.run(["strip", program], check=True)
    recording = record(tmp_path, "--", program)
    sampled = {positions(with_lines(stack)): stack for stack in sampled_stacks(recording.profile)}
    expected = list(backtraces(recording.stdout))
    assert set(sampled) == {positions(slots) for _, slots in expected}
    assert {name for name, _ in expected} == {stack[-1].name for stack in sampled_stacks(recording.profile)}
    for stack in sampled_stacks(recording.profile):
        candidates = [slots for name, slots in expected if positions(slots) == positions(with_lines(stack))]
        assert any(
            all(names_agree(ours.name, theirs.name) for ours, theirs in zip(with_lines(stack), slots, strict=True))
            for slots in candidates
        ), (stack, candidates)
        # 4.11 writes no record where it forces a lazy value.
        forcing = {frame.name for frame, callee in itertools.pairwise(stack) if "Lazy" in callee.name}
        lineless = {frame.name for frame in stack if not frame.line}
        assert lineless <= {"Constructs.jumper"} | (forcing if compiler == "4.11" else set())


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["4.06", "4.10"])
def test_lines_agree_where_records_have_no_names(tmp_path, compiler):
    recording = record(tmp_path, "--", build(tmp_path, compiler, ["-g"]))
    expected = {positions(slots) for _, slots in backtraces(recording.stdout, inlined=False)}
    assert {positions(with_lines(stack)) for stack in sampled_stacks(recording.profile)} == expected


@pytest.mark.full
@pytest.mark.parametrize("strip", [False, True])
def test_flambdas_copies_keep_their_names(tmp_path, strip):
    program = build(tmp_path, "flambda", ["-g"])
    if strip:
        subprocess.run(["strip", program], check=True)
    recording = record(tmp_path, "--", program)
    expected = list(backtraces(recording.stdout))
    sampled = sampled_stacks(recording.profile)
    # flambda's wrapper for a function is one more frame to the runtime, at the same line.
    assert {without_repeats(positions(with_lines(stack))) for stack in sampled} == {
        without_repeats(positions(slots)) for _, slots in expected
    }
    scopes = {slot.name for _, slots in expected for slot in slots}
    for name in {frame.name for stack in sampled for frame in with_lines(stack)}:
        assert any(names_agree(name, scope) for scope in scopes), name


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
def test_without_debug_information_no_frame_is_invented(tmp_path, compiler):
    stacks = sampled_stacks(record(tmp_path, "--", build(tmp_path, compiler, [])).profile)
    names = [[frame.name for frame in stack] for stack in stacks]
    assert max(stack.count("Constructs.walk") for stack in names) == 2
    assert max(stack.count("Constructs.map") for stack in names) <= 2
    assert all(stack[0].endswith(".entry") and "Constructs" not in stack for stack in names)
    assert {"Outer.Middle.Inner.go", "Binding.(let*)", "Constructs.optional"} <= {stack[-1] for stack in names}
