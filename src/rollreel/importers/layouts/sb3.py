"""Stable-Baselines3's clips, `monitor.csv` and `evaluations.npz`. Nothing ties a row to a clip."""

import contextlib
import csv
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.episodes.values import as_json, as_metrics
from rollreel.errors import InputError
from rollreel.importers.found import Finding, Found, Refused, Tree
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.sources import item

_CLIP = r"(.*)-step-(\d{1,18})-to-step-(\d{1,18})\.mp4"
_RULE = "info['is_success'] at the last step"
_FLAGS = {"true": True, "false": False, "": None, "none": None}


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
    for path in sources.marked(tree, ".csv", rb'\A(\xef\xbb\xbf)?#\s*\{.*"t_start"'):
        yield from sources.guarded(path, _monitor(tree, path))
    for path in tree.files:
        if path.suffix == ".npz" and _holds_evaluations(path):
            yield from sources.guarded(path, _evaluations(tree, path))


def _monitor(tree: Tree, path: Path) -> Iterator[Finding]:
    # What follows the last line end is a row that is still being written.
    text = sources.read_bytes(path).decode("utf-8-sig", "replace").rpartition("\n")[0]
    first, _, table = text.partition("\n")
    try:
        header = json.loads(first[1:])
    except ValueError:
        raise InputError("Its first line is not whole JSON.") from None
    start, env = sources.moment(header.get("t_start")), sources.env_name(header.get("env_id"))
    # `0.monitor.csv` and `1.monitor.csv` are one run's environments; `eval.monitor.csv` is not.
    label = path.stem.removesuffix("monitor").strip("._-")
    run = sources.run_name(tree, path.parent, "" if label.isdigit() else label)

    broken = []
    for index, cells in enumerate(csv.DictReader(table.splitlines())):
        row = {name: _cell(text) for name, text in cells.items() if name}
        return_, length, seconds = (row.pop(name, None) for name in "rlt")
        if None in cells or not all(type(each) is float for each in (return_, length, seconds)):
            broken.append(index + 1)
            continue
        yield Found(
            source=path,
            entry=f"{start}/{index}",
            run=run,
            env=env,
            created_at=start and sources.moment(start + seconds),
            return_=sources.number(return_),
            length=sources.whole(length),
            **sources.verdict(row.pop("is_success", None), _RULE),
            metrics=as_metrics(row),
            params=as_json({name: text for name, text in row.items() if isinstance(text, str)}),
        )
    if broken:
        yield Refused(path, f"Rows lack r, l or t: {len(broken)} in all, from row {broken[0]}.")


def _cell(text: str | None) -> Any:
    text = (text or "").strip()
    try:
        return float(text)
    except ValueError:
        return _FLAGS.get(text.lower(), text)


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
                checkpoint=sources.whole(timestep),
                return_=sources.number(return_),
                length=sources.whole(item(item(steps, row), column)),
                **sources.verdict(item(item(flags, row), column), _RULE),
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
