"""LeRobot datasets. In v2 each episode has its own files; in v3 many share each file.

`meta/info.json` names the features and the paths, and a listing beside it names the episodes.
"""

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from rollreel import limits
from rollreel.core.episode import derive_id
from rollreel.core.files import decode
from rollreel.core.values import as_json, clean_text
from rollreel.errors import InputError
from rollreel.importers.cameras import Camera, ParquetPictures, UnlistedVideo, VideoPart
from rollreel.importers.findings import (
    Finding,
    Found,
    Identity,
    RefusedFile,
    Skipped,
    Tree,
    is_video,
)
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.lerobot_steps import SUCCESS_KEYS, DataFile, digest, read_steps
from rollreel.importers.layouts.sources import as_dict, as_list
from rollreel.library.parquet import Parquet, connect
from rollreel.video.writer import MIN_FPS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, Any]

_INFO = Path("meta", "info.json")
_OWN_FOLDERS = re.compile(r"meta|data|videos|images|tmp\w{8}")
_FIELD = re.compile(r"\{(\w+)(?::0?(\d?)d)?\}")
_CAMERA_PREFIX = re.compile(r"^observation\.(images\.)?(?=.)")
_V2_DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_UNUSED = "No episode that could be read from its LeRobot dataset uses it."


def find(tree: Tree) -> Iterator[Finding]:
    roots = [path.parents[1] for path in tree.files if path.parts[-2:] == _INFO.parts]
    roots = list(filter(_is_dataset, roots))
    used: set[Path] = set()
    for root in roots:
        run = sources.run_name(tree if root.is_relative_to(tree.root) else Tree(root, []), root)
        for finding in sources.refusing_errors(root / _INFO, _read(root, run)):
            used.update(finding.files if isinstance(finding, Found) else [finding.path])
            yield finding
    # As plain videos they would pass for episodes.
    above = [root for root in tree.root.parents if _is_dataset(root)]
    owners = {*roots, *above}
    for path in tree.files if owners else ():
        if is_video(path) and path not in used and (owner := _owner(path, owners)):
            cure = f"It belongs to a LeRobot dataset. Import the folder {owner}."
            yield Skipped(path, _UNUSED if owner in roots else cure)


def _is_dataset(root: Path) -> bool:
    """Also when its info cannot be read."""
    info = root / _INFO
    tasks = (info.with_name(name) for name in ("tasks.jsonl", "tasks.parquet"))
    return sources.has_mark(info, b'"codebase_version"') or any(map(os.path.exists, tasks))


def _owner(path: Path, roots: set[Path]) -> Path | None:
    folders = (each for each in path.parents if _OWN_FOLDERS.fullmatch(each.name))
    return next((each.parent for each in folders if each.parent in roots), None)


def _read(root: Path, run: str) -> Iterator[Finding]:
    with connect(threads=1) as connection:
        yield from Dataset(root, run, connection).find()


@dataclass(frozen=True)
class Listed:
    """An episode as the listing has it, under the names of v3."""

    listing: Path
    index: int
    length: int
    row: Row


class Dataset:
    def __init__(self, root: Path, run: str, connection: "DuckDBPyConnection") -> None:
        self._root, self._meta, self._run, self._connection = root, root / "meta", run, connection
        self._info = sources.read_object(root / _INFO)
        version = str(self._info.get("codebase_version"))
        if not re.match(r"v[23]\.", version):
            raise InputError(f"It is of version {version[:20]}. LeRobot's v2 and v3 are read.")
        self._is_v3 = version.startswith("v3")
        self._fps = sources.number(self._info.get("fps")) or 0
        if not MIN_FPS <= self._fps <= limits.MAX_FPS:
            raise InputError(f"Its fps is not a number from {MIN_FPS} to {limits.MAX_FPS}.")
        self._features = {k: as_dict(v) for k, v in as_dict(self._info.get("features")).items()}
        cameras = [k for k, v in self._features.items() if v.get("dtype") in ("video", "image")]
        cameras.sort(key=lambda key: "depth" in key)  # the first gives the poster
        self._views = _name_views(cameras[: limits.MAX_UPLOADED_VIEWS])
        self._left_out = cameras[limits.MAX_UPLOADED_VIEWS :]
        self._tasks: dict[object, str] = {}
        self._faults: list[Finding] = []

    def find(self) -> Iterator[Finding]:
        self._tasks = self._read_tasks()
        by_file = defaultdict[Path, list[Listed]](list)
        for each in self._list():
            try:
                by_file[self._locate("data_path", each, "data")].append(each)
            except InputError as error:
                self._faults.append(RefusedFile(self._root / _INFO, str(error)))
        listed = sum(map(len, by_file.values()))
        total = sources.whole(self._info.get("total_episodes")) or 0
        if listed < total and not self._faults:
            reason = (
                f"Only {listed:,} of its {total:,} episodes are listed. "
                "LeRobot may list the rest when it finishes recording."
            )
            yield Skipped(self._root / _INFO, reason)
        yield from dict.fromkeys(self._faults)
        for path, episodes in by_file.items():
            yield from sources.refusing_errors(path, self._read_data(path, episodes))
        if self._left_out:
            names = ", ".join(clean_text(key, 60) for key in dict.fromkeys(self._left_out))
            reason = f"These features are too large, or neither numbers nor text: {names}."
            yield Skipped(self._root / _INFO, reason)

    def _list(self) -> Iterator[Listed]:
        if self._is_v3:
            paths, stats = sorted((self._meta / "episodes").glob("*/[!.]*.parquet")), {}
        else:
            paths, stats = [self._meta / "episodes.jsonl"], self._read_v2_stats()
        seen: set[int] = set()
        for path in paths:
            for row in self._read_rows(path, self._is_listed_column):
                index, length = (sources.whole(row.get(k)) for k in ("episode_index", "length"))
                if index is None or index in seen or not length or length > limits.MAX_STEPS:
                    reason = (
                        f"The episode {index} needs an episode_index of its own, "
                        f"and a length from 1 to {limits.MAX_STEPS:,}."
                    )
                    self._faults.append(RefusedFile(path, reason))
                else:
                    seen.add(index)
                    yield Listed(path, index, length, row | stats.get(index, {}))

    def _is_listed_column(self, name: str) -> bool:
        return not name.startswith("stats/") or name in map(_mean_column, self._views)

    def _read_v2_stats(self) -> dict[object, Row]:
        path = self._meta / "episodes_stats.jsonl"
        return {
            sources.whole(row.get("episode_index")): {
                _mean_column(key): as_dict(as_dict(row.get("stats")).get(key)).get("mean")
                for key in self._views
            }
            for row in (self._read_rows(path) if path.exists() else ())
        }

    def _read_tasks(self) -> dict[object, str]:
        path = self._meta / ("tasks.parquet" if self._is_v3 else "tasks.jsonl")
        return {
            index: text
            for row in (self._read_rows(path) if path.exists() else ())
            # pandas gives an index without a name this one.
            if isinstance(text := row.get("task", row.get("__index_level_0__")), str)
            and (index := sources.whole(row.get("task_index"))) is not None
        }

    def _read_rows(self, path: Path, is_wanted: Callable[[str], bool] = bool) -> Iterator[Row]:
        """Of a file in `meta`. What cannot be read goes among the faults."""
        try:
            sources.check_size(path.stat().st_size)
            if path.suffix == ".parquet":
                file = Parquet(self._connection, path)
                if file.count_rows() > limits.MAX_EPISODES_PER_JOB:
                    raise InputError(f"It has more than {limits.MAX_EPISODES_PER_JOB:,} rows.")
                yield from file.rows(list(filter(is_wanted, file.types)))
            else:
                yield from self._read_lines(path)
        except (OSError, InputError) as error:
            self._faults.append(sources.refusal(path, error))

    def _read_lines(self, path: Path) -> Iterator[Row]:
        broken = []
        for number, line in enumerate(decode(path.read_bytes()).split("\n"), 1):
            try:
                if line.strip():
                    yield as_dict(json.loads(line))
            except (ValueError, RecursionError):
                broken.append(number)
        if broken:
            raise InputError(
                f"Line {broken[0]:,} is damaged or still being written. "
                f"Lines left out: {len(broken):,}."
            )

    def _read_data(self, path: Path, episodes: list[Listed]) -> Iterator[Finding]:
        try:
            data = DataFile(Parquet(self._connection, path), self._features)
        except FileNotFoundError:
            yield from self._without_data(path, episodes)
            return
        self._left_out += data.left_out
        for each in episodes:
            if (rows := data.rows(each.index, each.length)) is None:
                reason = f"It does not hold the {each.length:,} frames of episode {each.index}."
                yield RefusedFile(path, reason)
                continue
            steps = read_steps(rows, each.length, self._features)
            tasks = [self._tasks.get(index) for index in data.task_indices(each.index)]
            if len(set(tasks)) > 1:
                texts = (task and clean_text(task, limits.MAX_INSTRUCTION) for task in tasks)
                steps["trace"].signals["task"] = [*texts, None]
            found = self._episode(path, each, digest(rows), tasks, data.seconds(each.index))
            if found.outcome not in ("unknown", steps.get("outcome")):  # somebody's later word
                steps = {key: steps[key] for key in ("trace", "return_")}
            yield replace(found, **steps | {"metrics": found.metrics | steps.get("metrics", {})})

    def _without_data(self, path: Path, episodes: list[Listed]) -> Iterator[Finding]:
        found = (self._episode(path, each, None, []) for each in episodes)
        filmed = [each for each in found if any(is_video(p) and p.is_file() for p in each.files)]
        kept = " Its episodes are kept without their steps." if filmed else ""
        yield RefusedFile(path, f"It is missing.{kept}")
        yield from filmed

    def _episode(
        self,
        data: Path,
        listed: Listed,
        steps_digest: str | None,
        tasks: list[str | None],
        seconds: NDArray[Any] | None = None,
    ) -> Found:
        row = listed.row
        given = row.get("tasks")
        named = sorted(t for t in as_list(given) or [given] if isinstance(t, str))
        # The listing has them in no order.
        texts = (text.strip() for text in (tasks if tasks and None not in tasks else named) if text)
        text = "; ".join(filter(None, dict.fromkeys(texts))) or None
        flag = next((key for key in SUCCESS_KEYS if row.get(key) in (True, False)), "")
        robot = self._info.get("robot_type")
        return Found(
            source=self._meta,
            file=data.relative_to(self._root).as_posix(),
            identity=self._identify(listed, steps_digest, named),
            cameras=tuple(self._camera(key, data, listed, seconds) for key in self._views),
            other_files=(self._root / _INFO, listed.listing, data),
            run=self._run,
            task=text if text and len(text) <= limits.MAX_NAME_LENGTH else None,
            instruction=text,
            length=listed.length,
            metrics={"episode": listed.index},
            params={"robot_type": robot} if robot and isinstance(robot, str) else {},
            **sources.verdict(row.get(flag) if flag else None, f"the episode's {flag}"),
        )

    def _identify(self, listed: Listed, steps: str | None, tasks: list[str]) -> Identity:
        """LeRobot's means of the raw pictures outlast any encoding, unlike a video's bytes."""
        columns = map(_mean_column, sorted(self._views))
        means = list(filter(None, (as_json(listed.row.get(column)) for column in columns)))
        return Identity(
            content=steps and derive_id(steps, listed.length, means or tasks),
            listing=derive_id(listed.index, listed.length, means, tasks),
            earlier=derive_id(steps, listed.length, tasks) if steps and means else None,
        )

    def _camera(self, key: str, data: Path, listed: Listed, seconds: NDArray[Any] | None) -> Camera:
        name, fps = self._views[key], self._fps
        if self._features[key]["dtype"] == "image":
            return ParquetPictures(name=name, path=data, column=key, episode=listed.index, fps=fps)
        start, end = (
            sources.number(listed.row.get(f"videos/{key}/{side}_timestamp", whole))
            for side, whole in (("from", None if self._is_v3 else 0), ("to", None))
        )
        if start is None:
            return UnlistedVideo(name=name, path=listed.listing)
        path = self._locate("video_path", listed, f"videos/{key}", key)
        end = math.inf if end is None else end
        return VideoPart(
            name=name,
            path=path,
            frames=listed.length,
            fps=fps,
            start=start,
            end=end,
            seconds=seconds,
        )

    def _locate(self, kind: str, listed: Listed, column: str, camera: str | None = None) -> Path:
        """Not with `str.format`, which lets a template do much more."""
        chunk_size = sources.whole(self._info.get("chunks_size")) or 1000
        values = {
            "video_key": camera,
            "episode_index": listed.index,
            "episode_chunk": listed.index // chunk_size,
            "chunk_index": sources.whole(listed.row.get(f"{column}/chunk_index")),
            "file_index": sources.whole(listed.row.get(f"{column}/file_index")),
        }

        def fill(match: re.Match[str]) -> str:
            if (value := values.get(match[1])) is None:
                raise InputError(f"Episode {listed.index} has no {match[1][:60]} for the {kind}.")
            return str(value).zfill(int(match[2] or 0))

        usual = _V2_DATA_PATH if kind == "data_path" and not self._is_v3 else None
        if not isinstance(template := self._info.get(kind, usual), str):
            raise InputError(f"The dataset's info has no {kind}.")
        path = Path(_FIELD.sub(fill, template))
        if path.anchor or ".." in path.parts:
            raise InputError(f"The dataset's {kind} leads out of its folder.")
        return self._root / path


def _name_views(cameras: list[str]) -> dict[str, str]:
    short = [clean_text(_CAMERA_PREFIX.sub("", key), 100) for key in cameras]
    is_clear = len(set(short)) == len(short)
    return dict(zip(cameras, short if is_clear else map(clean_text, cameras), strict=True))


def _mean_column(camera: str) -> str:
    return f"stats/{camera}/mean"
