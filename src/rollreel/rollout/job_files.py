"""The files that a job names, and their digests. Nothing here runs the user's code."""

import contextlib
import hashlib
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from rollreel.core.episode import derive_id
from rollreel.errors import InputError
from rollreel.rollout.checkpoints import Checkpoint, stat_version
from rollreel.rollout.sb3_files import find_statistics
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.usercode import is_reference
from rollreel.rollout.zoo import list_zoo_files

_DIGEST_LENGTH = 16
# Not by parsing, since a worker's Python may be older than the job's, and both must agree.
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*|[^#;\n]*)")


class JobFiles:
    """As they are now. Code is found by its path or in the job's folder, not among packages."""

    def __init__(self, spec: JobSpec, checkpoint: Checkpoint, folder: str) -> None:
        self._folder = Path(folder)
        self.policy: Path | None = None
        self.attribute = ""
        """The policy's name inside a Python file."""
        self.statistics: Path | None = None
        if checkpoint.path or spec.load or not is_reference(spec.policy):
            self.policy = self._find_weights(spec, checkpoint)
            self.statistics = self.policy and find_statistics(
                self.policy, spec.vecnormalize, self._folder
            )
        elif found := self._find_code([spec.policy]):
            self.policy, self.attribute = found[0], spec.policy.rpartition(":")[2]
        wrappers = [name for each in spec.wrappers for name in each]
        self.env_code = self._find_code([spec.env, spec.factory, *wrappers, spec.success])
        """The files that define the environment, its wrappers and the success rule."""
        self.rule_code = self._find_code([spec.success])
        self.loader = self._find_code([spec.load]) if spec.load else list_zoo_files(self.policy)
        """With the policy's file, if that is code. The zoo's settings count as a zip's loader."""
        if self.policy and self.attribute:
            self.loader.append(self.policy)
            self.statistics = find_statistics(None, spec.vecnormalize, self._folder)
        self._loading_code = _digest_code(self.loader, self._folder)
        self.env_digest = _digest_code(self.env_code, self._folder)
        self.code = derive_id(self._loading_code, self.env_digest)
        """Changes when a process that has imported the code is out of date."""
        self.version = derive_id(self.code, *map(stat_version, (self.policy, self.statistics)))
        """Changes whenever any of the files does, and reads no weights."""

    def digest_policy(self) -> str:
        return _digest(self.policy) if self.policy else ""

    def digest_loading(self) -> str:
        """What else decides the actions."""
        return derive_id(self._loading_code, self.statistics and _digest(self.statistics))

    def _find_weights(self, spec: JobSpec, checkpoint: Checkpoint) -> Path | None:
        if (name := checkpoint.path or spec.policy) == "random":
            return None
        path = absolute(self._folder, name)
        is_bare = not (checkpoint.path or spec.load) and Path(f"{path}.zip").is_file()
        return Path(f"{path}.zip") if is_bare else path

    def _find_code(self, references: Iterable[str | None]) -> list[Path]:
        modules = [each.rpartition(":")[0] for each in references if each]
        return [
            path
            for module in filter(None, modules)
            for path in (
                [absolute(self._folder, module)]
                if module.endswith(".py")
                else _find_module(module.split("."), [self._folder])[::-1]
            )
        ]


def absolute(folder: Path | str, name: str) -> Path:
    """Links are not followed: one that is pointed elsewhere is a changed file."""
    return Path(os.path.normpath(Path(folder) / Path(name).expanduser()))


def _find_module(parts: list[str], folders: Iterable[Path]) -> list[Path]:
    """The files that importing it runs, the outermost package's first."""
    for folder in folders:
        stems = [folder.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
        paths = [path for stem in stems for path in (stem / "__init__.py", Path(f"{stem}.py"))]
        if found := list(filter(os.path.isfile, paths)):
            return found
    return []


def _digest_code(roots: list[Path], folder: Path) -> str:
    """Of these files, and of those that they import from beside them or from the folder."""
    folders = [*(root.parent for root in roots), folder]
    digests: dict[Path, str] = {}
    waiting = list(roots)
    while waiting:
        if (path := waiting.pop()) not in digests:
            digests[path] = ""
            # The process that imports it says what is wrong with it.
            with contextlib.suppress(OSError):
                digests[path] = hashlib.sha256(source := path.read_bytes()).hexdigest()
                waiting += _list_imported(path, source, folders)
    return derive_id(*digests.values())


def _list_imported(path: Path, source: bytes, folders: list[Path]) -> Iterator[Path]:
    for dots, package, names in _IMPORT.findall(source.decode(errors="replace")):
        starts = path.parents[len(dots) - 1 : len(dots)] if dots else folders
        for name in re.findall(r"[\w.*]+", names):
            yield from _find_module(list(filter(None, f"{package}.{name}".split("."))), starts)


def _digest(path: Path) -> str:
    """Of a file's content, or of the names and contents in a folder or a zip."""
    try:
        if path.is_dir():
            files = sorted(each for each in path.rglob("*") if each.is_file())
            return derive_id([(each.relative_to(path).as_posix(), _digest(each)) for each in files])
        if path.suffix == ".zip" and (members := _digest_members(path)):
            return derive_id(members)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _digest_members(path: Path) -> dict[str, str]:
    """A zip has dates in it, so the same model saved twice gives other bytes."""
    with contextlib.suppress(Exception), zipfile.ZipFile(path) as archive:
        return {
            name: hashlib.file_digest(archive.open(name), "sha256").hexdigest()  # type: ignore[call-overload]
            for name in archive.namelist()
        }
    return {}
