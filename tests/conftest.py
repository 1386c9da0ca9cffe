import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.postgres import Postgres

# A shell starts background jobs with Ctrl-C ignored, and our child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests already fill the cores, and torch's threads would only fight them.
os.environ["OMP_NUM_THREADS"] = "1"

ROOT = Path(__file__).parent.parent

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder and library, and its child processes can import tests."""
    for name in [name for name in os.environ if name.startswith("ROLLREEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROLLREEL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def each_database(request, isolated, monkeypatch):
    """Runs the test on SQLite and again on Postgres."""
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        monkeypatch.setenv("ROLLREEL_DATABASE_URL", url)
    return request.param


@pytest.fixture
def library(request, isolated):
    if "each_database" in request.fixturenames:
        request.getfixturevalue("each_database")
    with Library(Settings.from_env()) as library:
        yield library
