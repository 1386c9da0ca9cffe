"""Gymnasium's `RecordVideo`, also in CleanRL's folders, and the `Monitor` of the old gym."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rollreel.errors import InputError
from rollreel.importers.findings import Finding, Found, Tree
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.sources import as_dict, as_list, item

_CLIP = r"(?P<prefix>.*)-(?P<trigger>episode|step)-(?P<count>\d{1,18})\.mp4"
_CLEANRL = re.compile(r"(?P<env>.+?)__.+__(?P<seed>[0-9]{1,18})__[0-9]{9,11}(?:-eval)?")
_NAMESPACES = ("ALE", "dm_control", "phys2d", "tabular")
_MONITOR_CLIP = r"openaigym\.video\.(.+)\.video(\d{1,9})\.mp4"
_STATS = r"openaigym\.episode_batch\.(.+)\.stats\.json"


def find_clips(tree: Tree) -> Iterator[Finding]:
    """Their names are all that they say: no return, seed, length or outcome."""
    for path, match in sources.named(tree, _CLIP):
        # A step trigger starts anywhere in an episode, and films on through resets.
        is_window = match["trigger"] == "step"
        prefix = "" if match["prefix"] == "rl-video" else match["prefix"]
        folder = path.absolute().parent
        cleanrl = _CLEANRL.fullmatch(folder.name)
        yield Found(
            source=path,
            video=path,
            is_window=is_window,
            run=sources.run_name(tree, path.parent, prefix),
            env=_cleanrl_env(folder, cleanrl["env"]) if cleanrl else None,
            metrics={"first_step" if is_window else "episode": int(match["count"])},
            params={"run_seed": int(cleanrl["seed"])} if cleanrl else {},
        )


def _cleanrl_env(folder: Path, name: str) -> str | None:
    """The slash in an id such as `ALE/Pong-v5` makes one more level of folders."""
    above = folder.parent.name
    return sources.env_name(f"{above}/{name}" if above in _NAMESPACES else name)


def find_monitors(tree: Tree) -> Iterator[Finding]:
    """One folder can hold several monitors, each named `M.PID`.

    Their `.meta.json` files hold home paths and stay unread.
    """
    clips: dict[tuple[Path, str], dict[int, Path]] = defaultdict(dict)
    for path, match in sources.named(tree, _MONITOR_CLIP):
        clips[path.parent, match[1]][int(match[2])] = path
    for path, match in sources.named(tree, _STATS):
        yield from sources.refusing_errors(
            path, _rows(tree, path, match[1], clips[path.parent, match[1]])
        )
    for (folder, monitor), untied in clips.items():
        run, env = sources.run_name(tree, folder, monitor), _monitor_env(folder, monitor)
        for index, clip in untied.items():
            yield Found(source=clip, video=clip, run=run, env=env, metrics={"episode": index})


def _rows(tree: Tree, path: Path, monitor: str, clips: dict[int, Path]) -> Iterator[Found]:
    """Takes the clips that it ties to rows out of `clips`."""
    stats = sources.read_object(path)
    returns = as_list(stats.get("episode_rewards"))
    # Clips count resets, and rows count finished episodes. Only the last reset may lack a row.
    is_tied = len(as_list(stats.get("episode_types"))) <= len(returns) + 1
    run, env = sources.run_name(tree, path.parent, monitor), _monitor_env(path.parent, monitor)
    for index, return_ in enumerate(returns):
        yield Found(
            source=path,
            entry=str(index),
            video=clips.pop(index, None) if is_tied else None,
            run=run,
            env=env,
            created_at=sources.moment(item(stats.get("timestamps"), index)),
            return_=sources.number(return_),
            length=sources.whole(item(stats.get("episode_lengths"), index)),
            metrics={"episode": index} if is_tied else {},
        )


def _monitor_env(folder: Path, monitor: str) -> str | None:
    path = folder / f"openaigym.manifest.{monitor}.manifest.json"
    if path.is_file():
        with contextlib.suppress(OSError, InputError):
            info = as_dict(sources.read_object(path).get("env_info"))
            return sources.env_name(info.get("env_id"))
    return None
