"""`push`, where it needs a large history or several users."""

import gzip

import pytest

from support.push import exported, push, received
from support.service import ALICE, BOB


def test_many_stacks_are_split_and_long_ones_cut(service, server, ocaml):
    """Together they have over 2 MiB of pprof, and some have over 1,000 distinct functions."""
    chain = "".join(
        f"let[@inline never] f{i} x = if Random.bool () then 1 + f{i - 1} x else 2 + f{i - 1} (x + 1)\n"
        for i in range(1, 1200)
    )
    spin = "let[@inline never] f0 x = for _ = 1 to 300_000 do ignore (Sys.opaque_identity x) done; x\n"
    main = "let () = while Sys.time () < 2. do ignore (if Sys.time () < 1.8 then f700 0 else f1199 0) done"
    program = ocaml("chain", spin + chain + main)
    service.start(frequency=999)
    service.run(program)
    push(service, server.url)
    assert received(server) == exported(service) and len(server.accepted) > 2
    assert server.rate_limited == 0
    assert any(b"[frames left out]" in gzip.decompress(profile.body) for profile in server.accepted)


@pytest.mark.sanitized
def test_only_a_reader_sends_what_others_ran(service, server, workload):
    service.start(readers=[str(BOB)])
    service.run(service.share(workload("split"), "odd,{name}"), 0.5)
    push(service, server.url, user=ALICE)
    assert server.accepted == []
    push(service, server.url, user=BOB)
    assert set(received(server)) == {"odd__name_"}
