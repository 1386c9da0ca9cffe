import gc
import os
import sys

import gymnasium as gym
import pytest

from rollreel.library.ingest import store_spool
from rollreel.recording.writer import SyncProcess


@pytest.fixture
def sync_process():
    """Ask for this to have episodes stored by a real one."""


@pytest.fixture(autouse=True)
def storing_in_this_process(request, monkeypatch):
    """Starting a sync process takes a second, which is most of a test's time."""
    if "sync_process" in request.fixturenames:
        return
    library, pid = request.getfixturevalue("library"), os.getpid()
    start = SyncProcess.ensure_running

    def store(self):
        return store_spool(library) if os.getpid() == pid else start(self)

    monkeypatch.setattr(SyncProcess, "ensure_running", store)


@pytest.fixture(autouse=True)
def small_heap():
    """An evaluation looks for GL contexts among all objects, and torch alone makes a million."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def no_script(monkeypatch):
    """Or each recorder would ask git about the repository that pytest is installed in."""
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)


@pytest.fixture
def small_registry(monkeypatch):
    """An evaluation's process gets every id, and would import the other tests' modules for them."""
    for name, spec in list(gym.registry.items()):
        if callable(spec.entry_point) and name != "dm_control/cartpole-balance-v0":
            monkeypatch.delitem(gym.registry, name)
