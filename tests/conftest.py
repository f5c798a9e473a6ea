import functools
import os
import tempfile
from pathlib import Path

import pytest

from support import Missing, captures, compilers, pictures, workloads
from support.pyroscope import Pyroscope, serving

# Under sudo, ocsampled would run every command as the person who started the tests.
# Nor may it ask a real debuginfod server.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER", "DEBUGINFOD_URLS"):
    os.environ.pop(variable, None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing tool is a skip for a contributor, and stays a failure in CI."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Missing) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], str(call.excinfo.value))


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    """Builds a workload once for each compiler."""

    @functools.cache
    def build(name, compiler="4.13"):
        return workloads.build(name, compilers.find(compiler), tmp_path_factory.mktemp(name))

    return build


@pytest.fixture(scope="session")
def replayed(tmp_path_factory):
    """Replays a capture once, for tests that only read its files."""
    return functools.cache(lambda name: captures.replay(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def coq_list(replayed):
    """A recording of coqc -time on List.v."""
    return replayed("coq_list")


@pytest.fixture(scope="module")
def browser():
    with pictures.chromium() as made:
        yield made


@pytest.fixture
def public():
    """A directory that every user can reach and write to."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture
def ocaml(tmp_path):
    """Builds a program from its text."""

    def build(name, text, compiler="4.13", **options):
        source = tmp_path / f"{name.partition('.')[0]}.ml"
        source.write_text(text)
        return compilers.find(compiler).build(tmp_path / name, [source], **options)

    return build


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", []):
        for _, figure in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {figure}")


@pytest.fixture
def server():
    """A server that makes the checks of Pyroscope's."""
    with serving(Pyroscope(0)) as made:
        yield made
