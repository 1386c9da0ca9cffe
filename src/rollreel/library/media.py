"""Videos and posters, in a folder."""

import hashlib
import os
import shutil
from pathlib import Path

from rollreel.episodes.bundle import Blob
from rollreel.episodes.spool import Workspace


class Media:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, key: str) -> Path:
        return self.folder / key

    def put(self, episode_id: str, blob: Blob, suffix: str, workspace: Workspace) -> str:
        """Store a file whole and return its key, which names the content: none is overwritten."""
        digest = hashlib.sha256()
        draft = workspace.new_path(suffix)
        with draft.open("wb") as file:
            for chunk in blob.chunks():
                digest.update(chunk)
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        key = f"{episode_id[:2]}/{episode_id}-{digest.hexdigest()[:16]}{suffix}"
        self.path(key).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, self.path(key))
        return key

    def delete(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)
