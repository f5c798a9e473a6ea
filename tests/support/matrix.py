"""Splits a test's parameters into those that tests/run always has, and those that only --full adds."""

from typing import Any

import pytest

from . import compilers

USUAL = ["4.13", "5.3"]


def full(*cases: Any) -> list[Any]:
    """Marks test cases to run only with --full. A case is one parameter or a tuple of them."""
    return [pytest.param(*(case if isinstance(case, tuple) else [case]), marks=pytest.mark.full) for case in cases]


def of_compilers(*more: str) -> list[Any]:
    """Returns the OCaml versions to test: USUAL, and with --full also `more` and any newer installed compilers."""
    return [*USUAL, *full(*more, *compilers.others())]
