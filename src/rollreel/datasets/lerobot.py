"""A LeRobot dataset of v3. A row has a state with its frames, the action, and what followed.

Each episode has its own video files, so that no timestamp is far enough from zero to be rounded.
"""

import json
import re
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from rollreel import limits
from rollreel.backend import Backend
from rollreel.core.episode import View, read_missing_view
from rollreel.core.trace import Trace
from rollreel.datasets.lerobot_stats import Stats
from rollreel.datasets.series import Columns, Values
from rollreel.datasets.tables import RowTable, Scratch, StepTable, repeat, sql_type
from rollreel.datasets.writer import (
    WRAPPERS,
    Unfit,
    Writer,
    check_finite,
    check_whole,
    describe_observations,
    explain_unfilmed,
    read_actions,
    read_observations,
)
from rollreel.library.records import EpisodeRecord
from rollreel.recording.buffer import NO_LAST_FRAME
from rollreel.video.codec import read_frames
from rollreel.video.ffmpeg import VideoError, stream_ffmpeg
from rollreel.video.pixels import Size
from rollreel.video.writer import TINY_SIDE

_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA_PATH, _VIDEO_PATH = f"data/{_FILE}.parquet", f"videos/{{video_key}}/{_FILE}.mp4"
_FILE_VALUES = 25_000_000
_PICTURES_FOR_STATS, _SIDE_FOR_STATS = 10, 64
_DTYPES = {"BOOLEAN": "bool", "BIGINT": "int64", "FLOAT": "float32", "DOUBLE": "float64"}
_LISTING = {
    "episode_index": "BIGINT",
    "tasks": "VARCHAR[]",
    "success": "BOOLEAN",
    "meta/episodes/chunk_index": "BIGINT",
    "meta/episodes/file_index": "BIGINT",
}
# LeRobot reads a task's text as the index of a pandas frame.
_TASK_COLUMNS = (("task_index", "int64", "int64"), ("task", "unicode", "object"))
_PANDAS = {
    "index_columns": ["task"],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": a, "numpy_type": b, "metadata": None}
        for name, a, b in _TASK_COLUMNS
    ],
}
# As LeRobot writes them: a training batch seeks to single frames. Its readers assume BT.601.
_ENCODING = "-c:v libx264 -preset veryfast -crf 18 -g 2 -bf 0 -colorspace smpte170m -f mp4"


class LeRobotWriter(Writer):
    needs_video = True

    def __init__(self, backend: Backend, scratch: Scratch, folder: Path, target: Path) -> None:
        super().__init__(backend, scratch, folder, target)
        self._data, self._files = StepTable(scratch), 0
        self._listing = RowTable(scratch, _LISTING)
        self._features: dict[str, dict[str, Any]] = {}
        self._stats: dict[str, Stats] = {}
        self._tasks: dict[str, int] = {}
        self._episodes = self._frames = 0
        self._fps = Fraction()
        self._robots: set[str | None] = set()
        self._signals: set[str] = set()
        self._remarks: dict[str, None] = {}

    def add(self, index: int, episode: EpisodeRecord, trace: Trace | None) -> None:
        trace = check_whole(episode, trace)
        actions, length = read_actions(trace), len(trace.rewards)
        views = _read_views(episode, trace)
        state = read_observations(trace, length)
        has_rewards = not np.isnan(trace.rewards).all()
        if has_rewards:
            check_finite(trace.rewards, "rewards")
        [fps] = {_rate(view) for view in views.values()}
        sizes = [f"{key} of {view.width}x{view.height}" for key, view in sorted(views.items())]
        forms: dict[str, object] = {
            "actions": actions.form,
            "observations": describe_observations(state, trace),
            "rewards": "them" if has_rewards else "none",
            "cameras": ", ".join(sizes),
            "frame rate": f"{float(fps):g} a second",
        }
        self.check_alike(episode, forms)
        self._fps = fps
        values = self._film(index, episode, views, length)

        task = episode.instruction or episode.task or episode.run
        steps = np.arange(length)
        numbers = {"action": actions.rows}
        if state:
            numbers["observation.state"] = state.rows.astype(np.result_type(state.rows, np.float32))
        if has_rewards:
            numbers["next.reward"] = trace.rewards
        numbers |= {
            "next.done": steps == length - 1,
            "timestamp": (steps / float(fps)).astype(np.float32),
            "frame_index": steps,
            "episode_index": repeat(index, length),
            "index": self._frames + steps,
            "task_index": repeat(self._tasks.setdefault(task, len(self._tasks)), length),
        }
        numbers = {key: each.reshape(length, -1) for key, each in numbers.items()}
        names = {"action": actions.names, "observation.state": state.names if state else ()}
        self._add_rows(numbers, names)
        self._list(index, episode, task, views, values | numbers)
        self._episodes, self._frames = index + 1, self._frames + length
        self._signals |= set(sorted(trace.signals)[: limits.MAX_METRICS - len(self._signals)])
        robot = episode.params.get("robot_type")
        self._robots.add(robot if isinstance(robot, str) else None)
        if state is None:
            self._remarks["There is no observation.state, as no small observation was kept."] = None
        elif trace.is_wrapped:
            self._remarks[f"The observations are {WRAPPERS}."] = None

    def finish(self) -> list[str]:
        self._write_data()
        meta, fps = self.folder / "meta", self._fps
        self._listing.write(meta / "episodes" / f"{_FILE.format(**_place(0))}.parquet")
        tasks = RowTable(self.scratch, {"task_index": "BIGINT", "task": "VARCHAR"})
        for task, index in self._tasks.items():
            tasks.add({"task_index": index, "task": task})
        tasks.write(meta / "tasks.parquet", {"pandas": json.dumps(_PANDAS)})
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._robots.pop() if len(self._robots) == 1 else None,
            "total_episodes": self._episodes,
            "total_frames": self._frames,
            "total_tasks": len(self._tasks),
            "chunks_size": _CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": _as_number(fps),
            "splits": {"train": f"0:{self._episodes}"},
            "data_path": _DATA_PATH,
            "video_path": _VIDEO_PATH,
            "features": self._features,
        }
        stats = {key: each.to_json() for key, each in self._stats.items()}
        for name, content in ("info.json", info), ("stats.json", stats):
            (meta / name).write_text(json.dumps(content, indent=1), "ascii")
        signals = f"Signals are left out; Parquet has them: {', '.join(sorted(self._signals))}."
        return [*self._remarks, *[signals] * bool(self._signals)]

    def _film(
        self, index: int, episode: EpisodeRecord, views: dict[str, View], length: int
    ) -> dict[str, Values]:
        """Returns some pixels of each camera."""
        targets = {
            key: self.folder / _VIDEO_PATH.format(video_key=key, **_place(index)) for key in views
        }
        pixels = {}
        try:
            for key, view in views.items():
                source = self.backend.media_path(episode.id, "video", view.name)
                pixels[key] = _encode(source, view, length, targets[key])
                self._features[key] = _describe_camera(view)
        except BaseException:
            for target in targets.values():
                target.unlink(missing_ok=True)
            raise
        return pixels

    def _add_rows(self, numbers: dict[str, Values], names: dict[str, tuple[str, ...]]) -> None:
        if self._data.rows * len(self._data.names) > _FILE_VALUES:
            self._write_data()
            self._data, self._files = StepTable(self.scratch), self._files + 1
        columns: Columns = {}
        for key, rows in numbers.items():
            dtype = np.result_type(self._features.get(key, {}).get("dtype", rows.dtype), rows.dtype)
            self._features[key] = {
                "dtype": _DTYPES[sql_type(dtype)],
                "shape": [rows.shape[1]],
                "names": list(names.get(key, ())) or None,
            }
            columns |= {f"{key}[{at}]": each for at, each in enumerate(rows.T)}
        self._data.add(len(numbers["action"]), columns)

    def _write_data(self) -> None:
        """LeRobot has no list for a single number."""
        columns = {}
        for key, feature in self._features.items():
            if feature["dtype"] != "video":
                each = [self._data.column(f"{key}[{at}]") for at in range(feature["shape"][0])]
                columns[key] = each[0] if len(each) == 1 else f"[{', '.join(each)}]"
        self._data.write(self.folder / _DATA_PATH.format(**_place(self._files)), columns)

    def _list(
        self,
        index: int,
        episode: EpisodeRecord,
        task: str,
        views: dict[str, View],
        values: dict[str, Values],
    ) -> None:
        length = len(values["action"])
        row: dict[str, Any] = dict.fromkeys(_LISTING, 0) | {
            "episode_index": index,
            "tasks": [task],
            "success": {"success": True, "failure": False}.get(episode.outcome),
            "length": length,
            "dataset_from_index": self._frames,
            "dataset_to_index": self._frames + length,
            **{f"data/{name}": at for name, at in _place(self._files).items()},
        }
        for key in views:
            times = {"from_timestamp": 0.0, "to_timestamp": float(length / self._fps)}
            row |= {f"videos/{key}/{name}": at for name, at in (_place(index) | times).items()}
        for key, rows in values.items():
            own = Stats(rows, length, index, is_picture=key in views)
            for name, numbers in own.to_json().items():
                depth = 1 if name == "count" or key not in views else 3
                kind = ("BIGINT" if name == "count" else "DOUBLE") + "[]" * depth
                self._listing.declare(f"stats/{key}/{name}", kind)
                row[f"stats/{key}/{name}"] = numbers
            self._stats[key] = self._stats[key].merge(own) if key in self._stats else own
        self._listing.add(row)


def _read_views(episode: EpisodeRecord, trace: Trace) -> dict[str, View]:
    """By their keys. Each has a frame for every state in which an action was taken."""
    if not episode.views:
        raise Unfit(f"It has no video. {explain_unfilmed(episode)}")
    if any(map(read_missing_view, episode.warnings)):
        raise Unfit("One of its cameras was not imported.")
    length = len(trace.rewards)
    # Only an import, or the recorder's word, says that it is the last frame which is lacking.
    may_lack_last = trace.ending is None or NO_LAST_FRAME in episode.warnings
    views: dict[str, View] = {}
    for view in episode.views.values():
        if view.stride > 1:
            raise Unfit(f"Its video has a stride of {view.stride}, so it lacks most frames.")
        if view.first_step or view.frames not in (length + 1, length + 1 - may_lack_last):
            raise Unfit("Its video does not have one frame for each step.")
        key = "observation.images." + re.sub(r"[^\w.-]|\.$", "_", view.name[:50])
        while key.lower() in map(str.lower, views):
            key += "_"
        views[key] = view
    if len({_rate(view) for view in views.values()}) > 1:
        raise Unfit("Its cameras have different frame rates.")
    return views


def _encode(source: Path, view: View, length: int, target: Path) -> Values:
    """The first frames, at their rendered size. Returns some of their pixels, from 0 to 1."""
    size, pixels = Size(view.width, view.height), []
    every, spacing = -(-length // _PICTURES_FOR_STATS), -(-max(size) // _SIDE_FOR_STATS)
    target.parent.mkdir(parents=True, exist_ok=True)
    arguments = (
        f"-y -f rawvideo -pix_fmt rgb24 -s {size.width}x{size.height} -framerate {_rate(view)} "
        f"-i pipe:0 -pix_fmt {_pixel_format(size)} {_ENCODING}"
    )
    frames = read_frames(source, view.fps, range(length), size, size)
    with stream_ffmpeg([*arguments.split(), f"file:{target}"], is_fed=True) as encoder:
        try:
            with closing(frames), suppress(BrokenPipeError), encoder.pipe:
                for step, frame in enumerate(frames):
                    encoder.pipe.write(frame.data)
                    if step % every == 0:
                        pixels.append(frame[::spacing, ::spacing].reshape(-1, 3) / 255)
        except VideoError:
            raise Unfit("Its video is damaged; see `rollreel check`.") from None
        if encoder.wait():
            raise VideoError(f"ffmpeg could not write a video: {encoder.last_words()}.")
    return np.concatenate(pixels)


def _pixel_format(size: Size) -> str:
    """4:2:0 needs even sides, and would smear the colours of a tiny picture."""
    return "yuv444p" if size.width % 2 or size.height % 2 or max(size) < TINY_SIDE else "yuv420p"


def _describe_camera(view: View) -> dict[str, Any]:
    video = {
        "height": view.height,
        "width": view.width,
        "codec": "h264",
        "pix_fmt": _pixel_format(Size(view.width, view.height)),
        "is_depth_map": False,
        "fps": _as_number(_rate(view)),
        "channels": 3,
    }
    return {
        "dtype": "video",
        "shape": [view.height, view.width, 3],
        "names": ["height", "width", "channels"],
        "info": {f"video.{name}": value for name, value in video.items()} | {"has_audio": False},
    }


def _rate(view: View) -> Fraction:
    return Fraction(view.fps).limit_denominator(1001)


def _as_number(rate: Fraction) -> float:
    return int(rate) if rate.denominator == 1 else float(rate)


def _place(number: int) -> dict[str, int]:
    return {"chunk_index": number // _CHUNK, "file_index": number % _CHUNK}
