"""The build holds the folders to the order of the docs."""

import re
import shutil
import subprocess

import pytest

from support import ROOT


def test_the_folders_are_those_of_the_docs():
    layers = re.findall(r"^layer\(([\w/]+)", (ROOT / "CMakeLists.txt").read_text(), re.M)
    assert layers == re.findall(r"^\| `(heap|\w+/\w+)/?` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    tops = ("bpf", "symbolizer", "daemon", "cli")
    folders = [ROOT / "heap", *(path for top in tops for path in (ROOT / top).iterdir() if path.is_dir())]
    assert sorted(layers) == sorted(str(path.relative_to(ROOT)) for path in folders)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    source = tmp_path_factory.mktemp("layers") / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".git"))
    subprocess.run(["cmake", "-B", "build", "-G", "Ninja"], cwd=source, check=True, capture_output=True)
    return source


@pytest.mark.parametrize(
    ("header", "builds"),
    [
        ('"bpf/arch/types.h"', True),
        ('"symbolizer/base/fd.h"', False),
        ("<daemon/log/log.h>", False),
        ('"../walker/state.h"', False),
    ],
)
def test_a_wrong_way_include_fails_the_build(tree, header, builds):
    (tree / "bpf/abi/added.h").write_text(f"#include {header}\n")
    result = subprocess.run(
        ["cmake", "--build", "build", "-t", "bpf_abi"], cwd=tree, capture_output=True, text=True, check=False
    )
    assert (result.returncode == 0, "wrong way" in " ".join(result.stdout.split())) == (builds, not builds)
