import functools
import os
import tempfile
from pathlib import Path

import pytest

from support import Missing, compilers, workloads
from support.recording import record
from support.service import prepared

# Under sudo, ocsampled would run every command as the person who started the tests.
# Nor may it ask a real debuginfod server.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER", "DEBUGINFOD_URLS"):
    os.environ.pop(variable, None)


# These do not depend on how the CPU is shared. One worker runs them, and gives way to the other.
UNTIMED = {
    "test_cache",
    "test_debug_files",
    "test_foreign",
    "test_formats",
    "test_input",
    "test_layers",
    "test_push",
    "test_service_access",
    "test_sharing",
    "test_single_step",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group("untimed" if item.path.stem in UNTIMED else "timed"))


def pytest_runtest_setup(item):
    os.setpriority(os.PRIO_PROCESS, 0, 10 if item.path.stem in UNTIMED else 0)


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
def coq_list(tmp_path_factory):
    """A recording of coqc on List.v."""
    directory = tmp_path_factory.mktemp("coq")
    return record(directory, "--", "coqc", "-q", workloads.coq_file("List.v", directory))


@pytest.fixture
def public():
    """A directory that every user can reach and write to."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture
def service():
    with prepared() as made:
        yield made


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
