"""Reads the named frames of a profile."""

from typing import Any

from . import fxprofile


def frames(profile: fxprofile.Profile) -> set[tuple[str, str | None, Any, int, str]]:
    """Returns (function, file, line, inline depth, category) for each frame of a profile."""
    shared, categories = profile.json["shared"], profile.json["meta"]["categories"]
    strings, funcs, table = shared["stringArray"], shared["funcTable"], shared["frameTable"]
    files = [None if i is None else strings[shared["sources"]["filename"][i]] for i in funcs["source"]]
    return {
        (strings[funcs["name"][func]], files[func], line, depth, categories[category]["name"])
        for func, line, depth, category in zip(
            table["func"], table["line"], table["inlineDepth"], table["category"], strict=True
        )
    }
