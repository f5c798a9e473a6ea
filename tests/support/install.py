"""Installs the tools of the quick tests. A tool that cannot be installed is reported by the tests that need it."""

import contextlib
import sys

from . import Missing, compilers, matrix, profiler_cli

if __name__ == "__main__":
    with contextlib.suppress(Missing):
        profiler_cli.command()
    for name in [*matrix.USUAL, *(["4.06", "4.11", "4.14"] if "--full" in sys.argv else [])]:
        with contextlib.suppress(Missing):
            compilers.find(name)
