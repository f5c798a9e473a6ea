"""Without --pause, the snapshot of a busy program can lose blocks or a whole root. About one in ten does."""

import pytest

from live.test_heap import THREADS, build, check_leaks, ready, snapshot
from support import matrix
from support.commands import report


@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_diff_finds_the_leaks_of_a_running_program(tmp_path, compiler):
    check_leaks(tmp_path, compiler)


@pytest.mark.parametrize("compiler", matrix.USUAL)
def test_a_busy_program_has_all_its_blocks(tmp_path, compiler):
    with ready(build(tmp_path, "checksums", compiler, THREADS)) as (process, _):
        for _ in range(5):
            assert 1_200_000 < report(snapshot(tmp_path, process)[0])["total"] < 8_000_000
