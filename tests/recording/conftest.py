import os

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
