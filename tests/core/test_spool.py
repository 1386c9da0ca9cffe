from pathlib import Path

from rollreel.core.locks import FileLock
from rollreel.core.spool import Spool, Workspace


def test_the_spool_empties_where_a_held_lock_cannot_be_deleted(tmp_path, monkeypatch):
    def unlink_as_windows(path, unlink=Path.unlink, **options):
        with FileLock(path) as lock:
            if not lock.acquire():
                raise PermissionError(path)
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", unlink_as_windows)
    spool = Spool(tmp_path)
    live = Workspace(spool)
    (spool.folder / "killed").mkdir()
    (spool.folder / "killed" / "a.bundle").touch()
    (spool.folder / "killed.lock").touch()
    assert spool.waiting() == [spool.folder / "a.bundle"] and spool.has_writers()
    live.close()
    assert list(spool.folder.iterdir()) == [spool.folder / "a.bundle"] and not spool.has_writers()
