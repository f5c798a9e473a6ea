"""Runs ocsampled's commands, other than a recording."""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import OCSAMPLED
from .recording import Word


def run(
    *words: Word, status: int = 0, prefix: Sequence[Word] = (), env: Mapping[str, str] | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in [*prefix, OCSAMPLED, *words]]
    options.setdefault("input", "")
    result = subprocess.run(
        command, env={**os.environ, **(env or {})}, capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert result.returncode == status, result.stderr
    return result


def fails(directory: Path, words: Sequence[Word], cause: str, status: int = 1, **options: Any) -> None:
    """Asserts that an ocsampled command fails with one error that matches `cause` and a hint, and leaves no file."""
    before = set(directory.iterdir())
    result = run(*words, status=status, cwd=directory, **options)
    assert re.fullmatch(f"(ocsampled: sampling .*\n)?error: .*{cause}.*\nhint: .+\n", result.stderr), result.stderr
    assert result.stdout == ""
    assert set(directory.iterdir()) == before


def report(*words: Word) -> Any:
    return json.loads(run("report", "--json", *words).stdout)


def rows(*words: Word) -> dict[str, tuple[int, int]]:
    """Returns a report's self and total weights by name. An empty report fails, as any two of those would agree."""
    found = {row["name"]: (row["self"], row["total"]) for row in report(*words)["rows"]}
    assert found, "the report has no rows"
    return found


def folded(path: Path, stacks: Mapping[str, int]) -> Path:
    path.write_text("".join(f"{stack} {weight}\n" for stack, weight in stacks.items()))
    return path
