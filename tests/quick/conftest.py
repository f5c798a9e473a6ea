import pytest

from support.service import replayed_service


@pytest.fixture
def service():
    with replayed_service() as made:
        yield made
