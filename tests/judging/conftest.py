import pytest
from starlette.testclient import TestClient

from rollreel.app import create_app


@pytest.fixture
def client(library):
    return TestClient(
        create_app(library), base_url="http://localhost", headers={"Rollreel-Author": "ada"}
    )
