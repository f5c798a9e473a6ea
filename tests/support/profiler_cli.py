"""Queries a profile through Mozilla's profiler-cli, which loads it with profiler.firefox.com's own code."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import TOOLS, Missing, installing

PACKAGE = "@firefox-devtools/profiler-cli"
PREFIX = TOOLS / "node"
TIMEOUT = 120


@functools.cache
@installing()
def command() -> list[str]:
    node = shutil.which("node", path=f"{PREFIX}/bin:{os.environ['PATH']}")
    if not node or int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) < 24:
        if not shutil.which("micromamba"):
            raise Missing("profiler-cli needs Node.js 24, and there is no micromamba to install it")
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", PREFIX, "-c", "conda-forge", "nodejs=24"], check=True)
        node = str(PREFIX / "bin/node")
    script = PREFIX / "node_modules" / PACKAGE / "dist/profiler-cli.js"
    if not script.exists():
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--prefix", PREFIX, f"{PACKAGE}@0.10.0"],
            env={**os.environ, "PATH": f"{Path(node).parent}:{os.environ['PATH']}"},
            check=True,
        )
    return [node, str(script)]


@contextlib.contextmanager
def loaded(path: Path) -> Iterator[Callable[..., Any]]:
    """Yields a function that queries the profile at `path` through profiler-cli.

    The daemon is started here, as `profiler-cli load` gives it only half a second, which a busy machine misses.
    """
    # The directory's name is short, as the path of the Unix socket in it has a length limit.
    with tempfile.TemporaryDirectory(prefix="fx") as sessions:
        env = {**os.environ, "PROFILER_CLI_SESSION_DIR": sessions, "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def run(*words: str) -> subprocess.CompletedProcess[str]:
            words = (*command(), *words, "--session", "s", "--json")
            return subprocess.run(words, env=env, capture_output=True, text=True, timeout=TIMEOUT, check=False)

        def query(*words: str) -> Any:
            result = run(*words)
            assert result.returncode == 0, result.stdout + result.stderr
            return json.loads(result.stdout)

        with subprocess.Popen([*command(), "--daemon", path, "--session", "s"], env=env) as daemon:
            try:
                deadline = time.monotonic() + TIMEOUT
                while not Path(sessions, "s.json").exists() or run("status").returncode:
                    assert daemon.poll() is None and time.monotonic() < deadline, run("status")
                    time.sleep(0.1)
                yield query
            finally:
                daemon.kill()
