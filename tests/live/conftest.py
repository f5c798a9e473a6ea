import pytest

from support.service import prepared


@pytest.fixture
def service():
    with prepared() as made:
        yield made


@pytest.fixture(params=["default", pytest.param("dense", marks=pytest.mark.full)])
def budget(request):
    """The options of a test of accuracy. Its bounds come from its samples, so the long trial has tighter ones."""
    return [] if request.param == "default" else ["--max-overhead", "40"]


def pytest_collection_modifyitems(items):
    """A guest takes minutes, so its tests stay on one worker, and start first."""
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)
