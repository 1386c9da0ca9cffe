"""LeRobot's `eval_info.json`: `per_episode` before 0.4, `per_task` since."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from rollreel import limits
from rollreel.core.values import as_json, as_metrics
from rollreel.importers.findings import Finding, Found, RefusedFile, Skipped, Tree
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.sources import as_dict, as_list, item

Row = dict[str, Any]


def find(tree: Tree) -> Iterator[Finding]:
    for path in sources.marked(tree, ".json", rb'"(episode_ix|sum_rewards)"'):
        yield from sources.refusing_errors(path, _episodes(tree, path))
    for path, _ in sources.named(tree, r"pred_episode_\d+\.mp4"):
        yield Skipped(path, "It is a model's prediction, not a rollout.")


def _episodes(tree: Tree, path: Path) -> Iterator[Finding]:
    info = sources.read_object(path)
    files = set(sources.with_clips(tree, "**/eval_episode_*.mp4").files)
    run = sources.run_name(tree, path.parent, "" if path.stem == "eval_info" else path.stem)
    for task, rows, listed in _tasks(info):
        clips = _by_episode(listed)
        for number, row in enumerate(rows, 1):
            index = sources.whole(row.get("episode_ix"))
            if index is None:
                yield RefusedFile(path, f"Its episode {number:,} has no episode_ix.")
                continue
            # Every task has an eval_episode_0.mp4, so a task's clip needs its folder too.
            video = _locate(clips.get(index, ()), path.parent, files, 2 if task else 1)
            is_lost = index in clips and not video
            yield Found(
                source=path,
                entry="/".join(map(str, [*task.values(), index])),
                video=video,
                run=run,
                task="/".join(str(part) for part in task.values() if part is not None) or None,
                seed=sources.whole(row.get("seed"), limits.MAX_SEED),
                return_=sources.number(row.get("sum_reward")),
                metrics=as_metrics({"episode": index, "max_reward": row.get("max_reward")}),
                params=task,
                warnings=(f"{clips[index][-1]} was not in the folder.",) if is_lost else (),
                **sources.verdict(row.get("success"), "LeRobot's success flag"),
            )


def _tasks(info: Row) -> Iterator[tuple[Row, list[Row], object]]:
    """Each task's parameters, rows and clips. `per_group` and `overall` only repeat them."""
    if "per_task" not in info:
        yield {}, list(map(as_dict, as_list(info.get("per_episode")))), info.get("video_paths")
    for task in map(as_dict, as_list(info.get("per_task"))):
        metrics = as_dict(task.get("metrics"))
        rows = [
            {
                "episode_ix": index,
                "sum_reward": sum_reward,
                "max_reward": item(metrics.get("max_rewards"), index),
                "success": item(metrics.get("successes"), index),
            }
            for index, sum_reward in enumerate(as_list(metrics.get("sum_rewards")))
        ]
        params = {key: as_json(task.get(key)) for key in ("task_group", "task_id")}
        yield params, rows, metrics.get("video_paths")


def _by_episode(listed: object) -> dict[int, tuple[str, ...]]:
    """The parts of each listed path, which either kind of slash may divide."""
    return {
        int(match[1]): PureWindowsPath(text).parts
        for text in map(str, as_list(listed))
        if (match := re.search(r"eval_episode_(\d{1,9})\.mp4$", text))
    }


def _locate(parts: tuple[str, ...], folder: Path, files: set[Path], shortest: int) -> Path | None:
    """A path starts at a folder that is lost, so find its longest tail that exists here."""
    tails = (folder.joinpath(*parts[-n:]) for n in range(min(len(parts), 16), shortest - 1, -1))
    return next((tail for tail in tails if tail in files), None)
