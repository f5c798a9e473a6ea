"""The functions that await an Lwt callback, in recordings and in the history."""

import subprocess

import pytest

from support import chance, compilers, lwt, matrix
from support.recording import wait_until
from support.service import ALICE
from support.waits import truths

PARSE = "Lwt_handlers.parse"


def check_handlers(profile, share_of_a=0.75, least_whole=0.97):
    found = lwt.chains(profile, PARSE)
    whole = {chain: weight for chain, weight in found.items() if not lwt.is_cut(chain)}
    # A stripped program has no lines, which alone give the scope of one of handler_b's functions.
    shares = {
        lwt.enclosing([name for name in chain if not name.startswith("Lwt_handlers.(")]): whole[chain]
        for chain in whole
    }
    assert len(whole) == 2 and shares.keys() == lwt.HANDLER_CHAINS
    samples = sum(whole.values())
    assert samples / found.total() >= chance.share(least_whole, found.total()).low
    assert shares["main serve_a handler_a query fetch"] / samples == chance.share(share_of_a, samples, slack=0.01)
    return found


@pytest.mark.parametrize("is_stripped", [False, True])
def test_a_shared_callback_counts_for_each_handler(tmp_path, is_stripped, record_property):
    program = lwt.build_gated(tmp_path, "lwt_handlers")
    if is_stripped:
        subprocess.run(["strip", program], check=True)
    recording = lwt.record_gated(tmp_path, [program, 2])
    calls = truths(recording.stdout)
    found = check_handlers(recording.profile, calls["handler_a"] / sum(calls.values()))
    record_property("figure", {lwt.enclosing(chain[lwt.is_cut(chain) :]): weight for chain, weight in found.items()})
    callers = {
        recording.profile.callers[row] for row, name in enumerate(recording.profile.names) if name == lwt.AWAITED_BY
    }
    assert {recording.profile.names[row] for row in callers} == {"Lwt_main.run.run_loop"}


@pytest.mark.parametrize(
    ("compiler", "mode"),
    [
        ("4.13", "compute"),
        ("4.13", "sleep"),
        ("5.3", "compute"),
        ("5.3", "allocate"),
        *matrix.full(("flambda", "compute"), ("4.11", "compute"), ("4.14", "allocate"), ("5.3fp", "sleep")),
    ],
)
def test_every_combinator(tmp_path, compiler, mode):
    options = {"compute": [], "sleep": ["--wall"], "allocate": ["--alloc"]}[mode]
    recording = lwt.record_gated(
        tmp_path, [lwt.build_with_core(tmp_path, "lwt_shapes", compilers.find(compiler)), mode], *options
    )
    table = "nativeAllocations" if mode == "allocate" else "samples"
    seen = lwt.count_right_shapes(recording.profile, recording.stdout, table)
    # Allocation is watched only after some ticks, and only for part of the time.
    assert seen >= (7 if mode == "allocate" else len(recording.stdout.splitlines()))


def test_a_waker_stays_on_the_stack(tmp_path):
    profile = lwt.record_gated(
        tmp_path, [lwt.build_with_core(tmp_path, "lwt_shapes", compilers.find("4.13")), "compute"]
    ).profile
    paths = profile.fold((), lambda path, name: (*path, name))
    (woken,) = {path for path in paths if path[-2:] == ("Lwt_shapes.inner", "Lwt_shapes.in_woken")}
    assert woken[woken.index("Lwt_shapes.waker") + 1 : -2] == ("Lwt.Resolving.wakeup", lwt.AWAITED_BY)
    assert "Lwt_shapes.outer" not in woken


def test_a_chain_that_is_over_the_budget_is_cut_and_marked(tmp_path):
    recording = lwt.record_gated(tmp_path, [lwt.build_gated(tmp_path, "lwt_chain"), 1, 2000])
    found = lwt.chains(recording.profile, "Lwt_chain.compute")
    assert found and all(lwt.is_cut(chain) for chain in found)
    assert {name for chain in found for name in chain[1:]} <= {"Lwt_chain.descend.(fun:17)", "[recursion folded]"}
    assert recording.sampled_seconds == chance.seconds(1, weight=max(recording.profile.sample_weights()))


@pytest.mark.sanitized
def test_the_history_has_them(tmp_path, service):
    service.start(frequency=499)
    program = service.share(lwt.build(tmp_path, "lwt_handlers"))
    service.spawn(program, 1000, user=ALICE)
    # The chains are cut until the service has read the program.
    wait_until(lambda: sum(not lwt.is_cut(chain) for chain in lwt.chains(service.export(user=ALICE), PARSE)) == 2)
    check_handlers(service.export(user=ALICE), least_whole=0)
