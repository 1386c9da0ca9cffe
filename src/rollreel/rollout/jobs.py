"""Queueing jobs, and the digests of their files. Nothing here runs the user's code."""

import contextlib
import hashlib
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rollreel.core.episode import Run, derive_id, new_id
from rollreel.errors import InputError
from rollreel.library.jobs import (
    Job,
    Site,
    end_job,
    find_retry,
    get_job,
    insert_job,
    request_replays,
    retry_key,
)
from rollreel.library.library import Library
from rollreel.library.runs import add_config, ensure_runs
from rollreel.rollout.checkpoints import Checkpoint, find_statistics, stat_version
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.usercode import is_reference

_DIGEST_LENGTH = 16
# Not by parsing, since a worker's Python may be older than the job's, and both must agree.
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*|[^#;\n]*)")


def queue_job(
    library: Library,
    spec: JobSpec,
    site: Site,
    *,
    job_id: str | None = None,
    key: str | None = None,
    worker_id: str | None = None,
    retry_of: Sequence[str] = (),
) -> Job:
    """The spec is also stored as a config of the run."""
    fields = spec.model_dump(mode="json", exclude_defaults=True)
    with library.database.write() as connection:
        run_id = ensure_runs(library, connection, [spec.run])[spec.run]
        add_config(library, connection, run_id, Run(spec.run, fields))
        return insert_job(
            library,
            connection,
            site,
            id=job_id or new_id(),
            key=key,
            kind="record",
            run_id=run_id,
            spec=fields,
            total=spec.count_episodes(),
            retry_of=list(retry_of),
            worker_id=worker_id,
        )


def cancel_job(library: Library, job_id: str) -> Job:
    if not end_job(library, get_job(library, job_id).id, "cancelled"):
        raise InputError(f"The job {job_id} has ended already.")
    return get_job(library, job_id)


def retry_job(library: Library, job_id: str) -> Job:
    """A new job for whatever this one did not finish, episodes that ended in an error included."""
    job = get_job(library, job_id)
    if not job.finished_at:
        raise InputError(f"The job {job_id} has not ended. Cancel it first.")
    if retry := find_retry(library, job):
        return retry
    if job.kind == "record":
        return queue_job(
            library,
            _spec_of(job),
            job.site,
            key=retry_key(job),
            retry_of=[*job.retry_of, job.id],
        )
    if not (again := request_replays(library, job.episodes, retry_of=job)):
        raise InputError(f"The job {job_id} left nothing to film.")
    return again[0]


def rerun_job(library: Library, job_id: str, seeds: str, request_id: str | None = None) -> Job:
    """The same job on other seeds, which are all that the caller can choose.

    Asked twice with one `request_id`, it starts one job."""
    job = get_job(library, job_id)
    if job.kind != "record":
        raise InputError("Only a job that records episodes can run on other seeds.")
    key = f"rerun/{derive_id(job.id, request_id, seeds)}" if request_id else None
    return queue_job(library, _spec_of(job, seeds=seeds), job.site, key=key)


def _spec_of(job: Job, **changes: object) -> JobSpec:
    return JobSpec.parse(job.spec | {"run": job.run} | changes)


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
        self.loader = self._find_code([spec.load])
        """With the policy's file, if that is code."""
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
