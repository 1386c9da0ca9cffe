"""Finding checkpoint files, and the step that each stands for."""

import contextlib
import glob
import json
import re
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

from rollreel.core.episode import derive_id
from rollreel.core.files import SettleTimer, stamp_of
from rollreel.core.parsing import parse_number
from rollreel.errors import InputError
from rollreel.rollout.sb3_files import find_statistics

_COUNT = r"([0-9]{1,15}(?:\.[0-9]+(?=[km])|e[0-9](?![0-9]))?(?:[km](?![a-z]))?)"
_STEP_IN_NAME = [
    re.compile(rf"{_COUNT}[-_ ]?(?:time)?steps(?![-_= ]?[0-9])"),
    re.compile(rf"steps?[-_= ]?{_COUNT}"),
    re.compile(rf"(?:checkpoint|ckpt|iter(?:ation)?|update|epoch|episode)[-_= ]?{_COUNT}"),
]
_ANY_NUMBER = re.compile(rf"(?<![0-9])(?<![-_]v){_COUNT}")
_NO_POLICY = re.compile(r"^\.|vecnormalize|replay_buffer|tfevents|[.-](tmp|part|partial|lock)\b")
_SETTLE_SECONDS = 2
_BROKEN_ZIP_SECONDS = 60


@dataclass(frozen=True)
class Checkpoint:
    number: int | None = None
    path: str | None = None
    version: str | None = None
    """Changes whenever the file or its VecNormalize statistics do."""

    @property
    def name(self) -> str:
        return Path(self.path or "").name


class CheckpointFolder:
    """`where` is a folder or a glob. Without a loader, only SB3's zips are checkpoints."""

    def __init__(
        self, where: str, start: str, *, has_loader: bool, vecnormalize: str | None = None
    ) -> None:
        self._start, self._where = Path(start), Path(start) / Path(where).expanduser()
        self._has_loader, self._vecnormalize = has_loader, vecnormalize
        self._pickles: set[Path] = set()
        self._statistics: dict[Path, Path | None] = {}
        self._timer = SettleTimer()

    def list_all(self) -> list[Checkpoint]:
        if found := self._number(self._paths()):
            return found
        if not self._where.exists() and not glob.has_magic(str(self._where)):
            raise InputError(f"There is no folder {self._where}. To wait for it, use --watch.")
        wanted = "files with a step in their name" if self._has_loader else "SB3 zips"
        cure = "" if self._has_loader else " For other files, name a loader with --load."
        raise InputError(f"There are no {wanted} in {self._where}.{cure}")

    def list_settled(self) -> list[Checkpoint]:
        """Those that nobody seems to be writing. Call it again and again."""
        paths = self._paths()
        self._forget_statistics({path.parent for path in paths})
        ages = self._timer.look({path: self._version(path) for path in paths}, time.monotonic())
        return self._number([path for path, age in ages.items() if age >= _patience(path)])

    def _forget_statistics(self, folders: set[Path]) -> None:
        """Finding a file's statistics lists its folder, which is too slow to do at every look."""
        pickles = {path for each in folders for p in ("*.pkl", "*/*.pkl") for path in each.glob(p)}
        if pickles != self._pickles:
            self._pickles, self._statistics = pickles, {}

    def _version(self, path: Path) -> str:
        if path not in self._statistics:
            self._statistics[path] = find_statistics(path, self._vecnormalize, self._start)
        return f"{stat_version(path)}, {stat_version(self._statistics[path])}"

    def _paths(self) -> list[Path]:
        is_pattern = not self._where.is_dir()
        paths = glob.glob(str(self._where)) if is_pattern else self._where.iterdir()  # noqa: PTH207
        return [
            path
            for path in sorted(map(Path, paths))
            if (self._has_loader or path.suffix == ".zip")
            and not _NO_POLICY.search(path.name.lower())
        ]

    def _number(self, paths: list[Path]) -> list[Checkpoint]:
        by_number: dict[int, Path] = {}
        unnumbered = []
        # best_model.zip repeats a numbered file, which then stands for both.
        for path in sorted(paths, key=lambda path: _step_in_name(path) is None):
            number = step_of(path)
            number = _last_number(path) if number is None else number
            if number is None:
                unnumbered.append(path)
            elif (twin := by_number.setdefault(number, path)) != path and not _is_copy(path):
                raise InputError(
                    f"{twin.name} and {path.name} are both at step {number:,}. Give a pattern "
                    f"that leaves one out, such as --checkpoints '{path.parent}/PREFIX*'."
                )
        # A zip without a step is a broken one, which its evaluation then names.
        broken = [(None, path) for path in unnumbered if not self._has_loader]
        return [
            Checkpoint(number=number, path=str(path), version=self._version(path))
            for number, path in [*sorted(by_number.items()), *broken]
        ]


def step_of(path: Path) -> int | None:
    """What the file's name calls its step or, failing that, what an SB3 zip says inside."""
    named = _step_in_name(path)
    return _step_in_zip(path) if named is None else named


def _is_copy(path: Path) -> bool:
    return _step_in_name(path) is None and _step_in_zip(path) is not None


def _step_in_name(path: Path) -> int | None:
    matches = (pattern.search(path.name.lower()) for pattern in _STEP_IN_NAME)
    return next((_count(match[1]) for match in matches if match), None)


def _last_number(path: Path) -> int | None:
    name = re.sub(r"\.[a-z][a-z0-9]*$", "", path.name.lower())
    return _count(numbers[-1]) if (numbers := _ANY_NUMBER.findall(name)) else None


def _count(text: str) -> int:
    return min(round(parse_number(text) or 0), 2**62)


def _step_in_zip(path: Path) -> int | None:
    with contextlib.suppress(Exception), zipfile.ZipFile(path) as archive:
        return abs(int(json.loads(archive.read("data"))["num_timesteps"]))
    return None


def _patience(path: Path) -> float:
    # A zip's index comes last, so one without it is half-written, or else broken for good.
    is_cut = path.suffix == ".zip" and not zipfile.is_zipfile(path)
    return _BROKEN_ZIP_SECONDS if is_cut else _SETTLE_SECONDS


def stat_version(path: Path | None) -> str:
    """Changes whenever the file or folder does."""
    try:
        stamps = [stamp_of(each) for each in (path, *path.rglob("*"))] if path else []
    except OSError:
        return ""
    return derive_id(stamps)
