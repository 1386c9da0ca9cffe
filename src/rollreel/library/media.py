"""Videos and posters, by key: what every store does, and the store that is a folder."""

import contextlib
import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from rollreel.core.bundle import Blob
from rollreel.core.files import atomic_write
from rollreel.core.spool import Workspace
from rollreel.errors import InputError, NotFoundError, disk_errors


class StoredFile(NamedTuple):
    key: str
    size: int
    modified: datetime


class MissingMediaError(NotFoundError):
    def __init__(self, key: str, media: "Media") -> None:
        super().__init__(
            f"The file {key} is missing from {media}. `rollreel check` finds all such."
        )


class Media(ABC):
    """A file appears whole or not at all.

    Reading one that is not there raises MissingMediaError, and an outage raises StorageError.
    `str()` says where the store is, with no secret.
    """

    def put(self, episode_id: str, blob: Blob, suffix: str, workspace: Workspace) -> str:
        """Store a file and return its key, which names the content: none is overwritten."""
        digest = hashlib.sha256()
        draft = workspace.new_path(suffix)
        with draft.open("wb") as file:
            for chunk in blob.chunks():
                digest.update(chunk)
                file.write(chunk)
        key = f"{episode_id[:2]}/{episode_id}-{digest.hexdigest()[:16]}{suffix}"
        self._take(key, draft)
        return key

    def _take(self, key: str, draft: Path) -> None:
        self.put_file(key, draft)
        draft.unlink()

    @abstractmethod
    def put_file(self, key: str, path: Path) -> None:
        """Store a copy of a local file under a known key."""

    @abstractmethod
    def copy_to(self, key: str, path: Path) -> None:
        """Write a local copy, and make its folder if need be."""

    @abstractmethod
    def local_path(self, key: str) -> Path:
        """A file to read now, and neither to change nor to count on later."""

    @abstractmethod
    def has(self, key: str) -> bool: ...

    @abstractmethod
    def list(self) -> Iterator[StoredFile]:
        """Every file, in no order."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Does nothing if the file is gone already."""

    @abstractmethod
    def probe(self) -> None:
        """Raise a StorageError unless the store answers. Cheap at any size."""


class RemoteMedia(Media):
    """A store from which a part of a file costs less than `local_path`."""

    @abstractmethod
    def size(self, key: str) -> int: ...

    @abstractmethod
    def read(self, key: str, span: range) -> Iterator[bytes]:
        """These bytes of the file, fetched only as they are taken."""

    def has(self, key: str) -> bool:
        try:
            self.size(key)
        except MissingMediaError:
            return False
        return True


class FolderMedia(Media):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __str__(self) -> str:
        return str(self.folder)

    def put_file(self, key: str, path: Path) -> None:
        with disk_errors(self.folder), whole_file(self._path(key)) as draft:
            shutil.copyfile(path, draft)

    def copy_to(self, key: str, path: Path) -> None:
        source = self.local_path(key)
        with disk_errors(path.parent), whole_file(path) as draft:
            shutil.copyfile(source, draft)

    def local_path(self, key: str) -> Path:
        if not (path := self._path(key)).is_file():
            raise MissingMediaError(key, self)
        return path

    def has(self, key: str) -> bool:
        return self._path(key).is_file()

    def list(self) -> Iterator[StoredFile]:
        for folder, _, names in os.walk(self.folder):
            for path in (Path(folder, name) for name in names):
                with contextlib.suppress(FileNotFoundError):
                    status = path.stat()
                    key = path.relative_to(self.folder).as_posix()
                    yield StoredFile(
                        key, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC)
                    )

    def delete(self, key: str) -> None:
        with disk_errors(self.folder):
            self._path(key).unlink(missing_ok=True)

    def probe(self) -> None:
        with disk_errors(self.folder), contextlib.suppress(FileNotFoundError):
            os.scandir(self.folder).close()

    def _take(self, key: str, draft: Path) -> None:
        path = self._path(key)
        try:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
        except OSError:  # the folder may be on another disk than the spool
            super()._take(key, draft)

    def _path(self, key: str) -> Path:
        return self.folder / checked_key(key)


def checked_key(key: str) -> str:
    """Keys come from backups too, and none may lead out of the store."""
    if {"", ".", ".."} & set(key.replace("\\", "/").split("/")) or Path(key).drive or "\0" in key:
        raise InputError(f"{key[:100]!r} is not the key of a video or a poster.")
    return key


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A draft to write, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path, is_durable=True) as draft:
        yield draft
