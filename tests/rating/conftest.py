import pytest

from rollreel.app import create_app


@pytest.fixture
def app(library):
    return create_app(library)
