"""Replays the captures of tests/captures, which needs no privilege and gives the same result every time."""

import lzma
import subprocess
from pathlib import Path

from . import CAPTURE, ROOT
from .recording import Recording, Word, read

CAPTURES = ROOT / "tests/captures"


def unpack(name: str, directory: Path) -> Path:
    path = directory / f"{name}.capture"
    path.write_bytes(lzma.decompress((CAPTURES / f"{name}.xz").read_bytes()))
    return path


def replay(name: str, directory: Path, *options: Word) -> Recording:
    """Replays the capture `name`. The result's `stdout` is what the program printed when it was captured."""
    outputs: list[Word] = ["-o", directory / "profile.json.gz", "--stats", directory / "stats.json"]
    command = [str(word) for word in [CAPTURE, "replay", unpack(name, directory), *outputs, *options]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    printed = CAPTURES / f"{name}.txt.xz"
    return read(directory, lzma.decompress(printed.read_bytes()).decode() if printed.exists() else "", result.stderr)
