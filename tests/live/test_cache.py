"""The cache of parsed files can only make a run faster."""

import os
import shutil
import subprocess

import pytest

from support import workloads
from support.recording import record

pytestmark = pytest.mark.sanitized
LIMIT = 128 << 20


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "ocsampled"


def check(directory, program, name="split", prefix=()):
    recording = record(directory, "--", program, 0.3, env={"XDG_CACHE_HOME": str(directory)}, prefix=prefix)
    assert workloads.problems(recording.profile, name, shares=False) == []
    assert "warning" not in recording.stderr


def entries(cache):
    """An entry that is written again has a new inode."""
    return {path.name: path.stat().st_ino for path in cache.iterdir()}


def test_a_copy_of_a_file_uses_its_entry(tmp_path, cache, workload):
    check(tmp_path, workload("split"))
    first = entries(cache)
    check(tmp_path, shutil.copy(workload("split"), tmp_path / "copy"))
    assert entries(cache) == first != {}


def test_a_rewritten_file_is_parsed_again(tmp_path, workload):
    program = tmp_path / "program"
    size = max(workload(name).stat().st_size for name in ("split", "exceptions"))
    for name in ("split", "exceptions"):
        program.write_bytes(workload(name).read_bytes().ljust(size, b"\0"))
        program.chmod(0o755)
        os.utime(program, (1, 1))
        check(tmp_path, program, name)


@pytest.mark.parametrize("damage", ["flipped", "truncated", "swapped", "foreign"])
def test_a_bad_entry_is_replaced(tmp_path, cache, workload, damage):
    check(tmp_path, workload("split"))
    paths = sorted(cache.iterdir())
    contents = [path.read_bytes() for path in paths]
    for path, good, other in zip(paths, contents, contents[1:] + contents[:1], strict=True):
        middle = len(good) // 2
        flipped = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
        path.write_bytes({"flipped": flipped, "truncated": good[:middle], "swapped": other, "foreign": good}[damage])
        os.chown(path, 1001 if damage == "foreign" else 0, 0)
    damaged = entries(cache)
    check(tmp_path, workload("split"))
    assert len(paths) > 1 and all(inode != damaged[name] for name, inode in entries(cache).items())
    assert [path.read_bytes() for path in paths] == contents


def test_a_directory_that_others_can_write_is_not_used(tmp_path, cache, workload):
    cache.mkdir()
    cache.chmod(0o777)
    check(tmp_path, workload("split"))
    assert entries(cache) == {}


@pytest.mark.parametrize("option", ["ro", "size=4k"])
def test_a_read_only_or_full_disk(tmp_path, cache, workload, option):
    cache.mkdir()
    script = f'mount -t tmpfs -o mode=700,{option} none {cache}; "$@"; ls {cache} >left'
    check(tmp_path, workload("split"), prefix=["unshare", "--mount", "sh", "-ec", script, "sh"])
    assert (tmp_path / "left").read_text() == ""


def test_the_least_recently_used_entries_go(tmp_path, cache, workload):
    cache.mkdir(0o700)
    for age in range(20):
        subprocess.run(["truncate", "-s", "10M", cache / str(age)], check=True)
        os.utime(cache / str(age), (1000 - age, 1000 - age))
    check(tmp_path, workload("split"))
    assert LIMIT / 2 < sum(path.stat().st_size for path in cache.iterdir()) <= LIMIT
    assert "0" in entries(cache) and "19" not in entries(cache)
