"""Stable-Baselines3's clips and `evaluations.npz`. Nothing ties a row to a clip."""

import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.core.values import as_json
from rollreel.errors import InputError
from rollreel.importers.findings import Finding, Found, Tree
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.sb3_monitor import SUCCESS_RULE
from rollreel.importers.layouts.sources import item

_CLIP = r"(.*)-step-(\d{1,18})-to-step-(\d{1,18})\.mp4"


def find(tree: Tree) -> Iterator[Finding]:
    for path, match in sources.named(tree, _CLIP):
        yield Found(
            source=path,
            video=path,
            is_window=True,
            run=sources.run_name(tree, path.parent),
            metrics={"first_step": int(match[2]), "last_step": int(match[3])},
            params={} if match[1] == "rl-video" else {"prefix": as_json(match[1])},
        )
    for path in tree.files:
        if path.suffix == ".npz" and _holds_evaluations(path):
            yield from sources.refusing_errors(path, _evaluations(tree, path))


def _holds_evaluations(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"timesteps.npy", "results.npy", "ep_lengths.npy"} <= set(archive.namelist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return path.name == "evaluations.npz"


def _evaluations(tree: Tree, path: Path) -> Iterator[Found]:
    timesteps, results, lengths, successes = _read_tables(path)
    if timesteps.ndim != 1 or results.ndim != 2 or len(results) != len(timesteps):
        raise InputError("Its results are not one row for each of its timesteps.")
    # SB3 leaves out the flags that are absent, and the rest then match no episode.
    flags = successes.tolist() if successes.shape == results.shape else []
    steps = lengths.tolist()
    run = sources.run_name(tree, path.parent, path.stem)
    for row, (timestep, returns) in enumerate(zip(timesteps.tolist(), results, strict=True)):
        for column, return_ in enumerate(returns.tolist()):
            yield Found(
                source=path,
                entry=f"{row}/{column}",
                run=run,
                phase="eval",
                checkpoint=sources.whole(timestep),
                return_=sources.number(return_),
                length=sources.whole(item(item(steps, row), column)),
                **sources.verdict(item(item(flags, row), column), SUCCESS_RULE),
            )


def _read_tables(path: Path) -> list[NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            sources.check_size(sum(member.file_size for member in archive.infolist()))
            tables = [_table(archive, name) for name in ("timesteps", "results", "ep_lengths")]
            with contextlib.suppress(KeyError, InputError):
                return [*tables, _table(archive, "successes")]
            return [*tables, np.empty(0)]
    except zipfile.BadZipFile:
        raise InputError("It is damaged or still being written.") from None


def _table(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Its header is checked first, because NumPy would allocate any shape that it claims."""
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in "biuf":
            raise InputError(f"Its {name} are not plain numbers, and nothing is unpickled.")
        if np.prod(np.maximum(shape, 1), dtype=float) > limits.MAX_EPISODES_PER_JOB:
            raise InputError(f"It holds more than {limits.MAX_EPISODES_PER_JOB:,} episodes.")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
