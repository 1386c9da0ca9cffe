"""ManiSkill's `RecordEpisode`: `NAME.json`, `NAME.h5` and numbered clips in one folder."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rollreel import limits
from rollreel.core.episode import Ended
from rollreel.core.trace import Trace, read_flag
from rollreel.core.values import as_metrics
from rollreel.importers.findings import Finding, Found, RefusedFile, Skipped, Tree
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.sources import as_dict, as_list

Steps = dict[str, list[float]]

_SIGNALS = ("rewards", "success", "terminated", "truncated")
_LAST_CLIP_SECONDS = 60
_UNTIED = "Nothing says which of the folder's episodes this clip shows."


def find(tree: Tree) -> Iterator[Finding]:
    clips: dict[Path, dict[int, Path]] = defaultdict(dict)
    for path, match in sources.named(sources.with_clips(tree, "*.mp4"), r"(0|[1-9]\d{0,8})\.mp4"):
        clips[path.parent][int(match[1])] = path
    records = sources.marked(tree, ".json", rb'(?s)"env_info".*"(episode_id|commit_info)"')
    for path in records:
        is_alone = sum(other.parent == path.parent for other in records) == 1
        own_clips = clips.pop(path.parent, {})
        yield from sources.refusing_errors(path, _recording(tree, path, own_clips, is_alone))


def _recording(tree: Tree, path: Path, clips: dict[int, Path], is_alone: bool) -> Iterator[Finding]:
    record = sources.read_object(path)
    info = as_dict(record.get("env_info"))
    listed = list(map(as_dict, as_list(record.get("episodes"))))
    rows = {i: row for row in listed if (i := sources.whole(row.get("episode_id"))) is not None}
    if lost := len(listed) - len(rows):
        yield RefusedFile(
            path, f"Episodes without an episode_id of their own are left out: {lost:,}."
        )
    env_kwargs = as_dict(info.get("env_kwargs"))
    # Clips and episodes are counted apart. They agree only if each episode gave one clip.
    is_tiled = env_kwargs.get("num_envs", 1) != 1
    clips_behind = max(rows, default=-1) - max(clips, default=-1)
    is_tied = is_alone and not is_tiled and clips_behind == 0

    h5, steps = path.with_suffix(".h5"), {}
    is_unfinished = bool(clips) and not is_tiled and clips_behind == 1 and _is_fresh(path)
    try:
        steps = _read_steps(h5, list(rows)) if h5.is_file() else {}
    except BlockingIOError:
        is_unfinished = True
    except (OSError, KeyError, RuntimeError, ValueError):
        yield RefusedFile(h5, "It is damaged or too large, so its episodes have no return.")
    if is_unfinished:
        yield from (
            Skipped(each, "It is still being recorded.") for each in [path, *clips.values()]
        )
        return

    env = sources.env_name(info.get("env_id"))
    for index, row in rows.items():
        length = sources.whole(row.get("elapsed_steps"))
        yield Found(
            source=path,
            entry=str(index),
            video=clips.pop(index, None) if is_tied else None,
            run=sources.run_name(tree, path.parent, "" if is_alone else path.stem),
            frames=None if length is None else length + 1,
            seed=_seed(row, env_kwargs),
            length=length,
            env=env,
            **_verdict(row, _ending(steps.get(index, {}))),
            **_from_steps(steps.get(index, {})),
        )
    for clip in clips.values():
        yield Found(
            source=clip,
            video=clip,
            is_window=is_tiled,
            run=sources.run_name(tree, path.parent),
            warnings=() if is_tiled else (_UNTIED,),
            env=env if is_alone else None,
        )


def _is_fresh(path: Path) -> bool:
    """The last clip is encoded after the other files are closed."""
    return abs(time.time() - path.stat().st_mtime) < _LAST_CLIP_SECONDS


def _seed(row: dict[str, Any], env_kwargs: dict[str, Any]) -> int | None:
    """A reset without a seed leaves the last one in place, though it starts from another state."""
    is_unseeded = "reset_kwargs" in row and as_dict(row["reset_kwargs"]).get("seed") is None
    if is_unseeded and not env_kwargs.get("enhanced_determinism"):  # which draws a seed each time
        return None
    return sources.whole(row.get("episode_seed"), limits.MAX_SEED)


def _verdict(row: dict[str, Any], ended: Ended | None) -> dict[str, Any]:
    if not read_flag(row.get("success")):
        if read_flag(row.get("fail")):
            return {"outcome": "failure", "reason": "failed", "rule": "info['fail']"}
        if ended == "interrupted":  # it might yet have succeeded
            return {}
    return sources.verdict(row.get("success"), "info['success'] at the last step")


def _ending(steps: Steps) -> Ended | None:
    """The recorder also writes the episodes that a reset or `close` cuts short."""
    endings: tuple[Ended, ...] = ("terminated", "truncated")
    if ending := next((each for each in endings if any(steps.get(each, [])[-1:])), None):
        return ending
    return "interrupted" if all(map(steps.get, endings)) else None


def _from_steps(steps: Steps) -> dict[str, Any]:
    rewards, successes = steps.get("rewards"), steps.get("success")
    return {
        "trace": Trace(rewards=np.array(rewards, np.float64), actions=[]) if rewards else None,
        "return_": sources.number(sum(rewards)) if rewards else None,
        "ended": _ending(steps),
        "metrics": as_metrics({"success_ever": any(successes)} if successes else {}),
    }


def _read_steps(path: Path, episodes: list[int]) -> dict[int, Steps]:
    """Raises BlockingIOError while the recorder holds the file."""
    import h5py

    steps: dict[int, Steps] = defaultdict(dict)
    total = 0
    with h5py.File(path, "r") as file:
        for index, name in itertools.product(episodes, _SIGNALS):
            data = _member(_member(file, f"traj_{index}"), name)
            if isinstance(data, h5py.Dataset) and _is_own_series(data):
                # A Python float in a list takes 32 bytes, and a chunk is unpacked whole.
                total += 32 * data.size
                sources.check_size(max(total, 8 * (data.chunks or (0,))[0]))
                steps[index][name] = data[()].astype(float).tolist()
    return steps


def _member(group: Any, name: str) -> Any:
    """Never through a link, which could lead to another file."""
    import h5py

    is_own = isinstance(group, h5py.Group) and isinstance(
        group.get(name, getlink=True), h5py.HardLink
    )
    return group[name] if is_own else None


def _is_own_series(data: Any) -> bool:
    """External and virtual datasets keep their numbers in other files."""
    return not (data.external or data.is_virtual) and data.ndim == 1 and data.dtype.kind in "biuf"
