"""The cases of a test that tests/run has, and those that only tests/run --full adds."""

from typing import Any

import pytest

from . import compilers

USUAL = ["4.13", "5.3"]


def full(*cases: Any) -> list[Any]:
    """Marks each case, which is one parameter or a tuple of them."""
    return [pytest.param(*(case if isinstance(case, tuple) else [case]), marks=pytest.mark.full) for case in cases]


def of_compilers(*more: str) -> list[Any]:
    """The usual two, and for --full also `more` and whichever newer ones are installed."""
    return [*USUAL, *full(*more, *compilers.others())]
