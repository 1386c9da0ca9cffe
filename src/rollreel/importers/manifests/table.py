"""A manifest's rows, which column holds which field, and the video that a row names."""

import itertools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, Final

from rollreel import limits
from rollreel.core.values import clean_text
from rollreel.errors import InputError
from rollreel.library.records import COLUMNS, METRIC_PREFIX, TASK_COLUMNS

VAGUE_VIDEO_NAMES = ("path", "file", "filepath", "filename", "url")
_SIGNS_OF_EXPORT = {"id", "run", "outcome", "rule", "ended", "video"}
# What a JSON export has besides. A CSV export would have a metric under such a name.
_ONLY_IN_JSON = (
    *("metrics", "agents", "pinned", "corrections", "note_count"),
    *("warnings", "error", "origin", "job", "views", "policy", "is_replaced", "was_replayed"),
)

# Where a file has two names of one field, the earlier wins and the other is a metric or parameter.
USUAL_NAMES = {
    "video": "video video_path video_file video_filename video_url clip clip_path mp4 recording "
    "path file file_path filename url",
    "run": "run run_name experiment exp_name run_id",
    "env": "env env_id env_name environment",
    "seed": "seed episode_seed env_seed",
    "checkpoint": "checkpoint checkpoint_step ckpt global_step training_step train_step",
    "return": "return episode_return episodic_return ep_return total_reward episode_reward "
    "sum_reward ep_reward cumulative_reward returns reward ret score",
    "length": "length episode_length episodic_length ep_length ep_len episode_steps num_steps "
    "elapsed_steps steps len",
    "outcome": "outcome success is_success succeeded successful solved info.is_success "
    "info.success",
    "reason": "reason failure_reason",
    "tags": "tags tag",
    "created_at": "created_at timestamp date",
    "metrics": "metrics",
    "params": "params parameters",
}

VIDEO_SUFFIX = r"\.(?:mp4|m4v|mov|webm|mkv|avi|gif|ogv|mpe?g)"
_LONGEST_ADDRESS = 2000
_FORMS: Final = ("NFC", "NFD")
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|//", re.IGNORECASE)
_VIDEO_NAME = re.compile(rf"{VIDEO_SUFFIX}(?:\?\S*+)?\s*+\Z", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Such as "Line 3"."""
    cells: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    """Why it has no cells."""


@dataclass(frozen=True)
class Rows:
    """Parsed anew for each pass, since they would take many times the memory of their text."""

    parse: Callable[[], Iterable[Row]]
    count: int

    def __iter__(self) -> Iterator[Row]:
        return itertools.islice(self.parse(), self.count)

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: Rows
    separator: str | None = None
    """None for JSON."""

    def decimal_mark(self, shown: str | None, value: object) -> str | None:
        """For one cell, given the mark that its column shows."""
        # Only the languages that separate cells by semicolons put a point between thousands.
        return shown or ("." if self.separator != ";" and "," not in str(value) else None)


def gather(
    parse: Callable[[], Iterable[Row]],
    is_footer: Callable[[Row], bool] = lambda row: False,
    most_rows: int | None = None,
) -> Rows:
    """Check the limits, and leave out the footers at the end."""
    count, most_rows = 0, most_rows or limits.MAX_MANIFEST_ROWS
    broken: list[Row] = []
    for number, row in enumerate(parse(), 1):
        if number > most_rows:
            raise InputError(f"A manifest has at most {most_rows:,} rows. Split it.")
        if row.problem:
            broken.append(row)
        if len(broken) > limits.MAX_MANIFEST_BROKEN_ROWS:
            raise InputError(
                f"Over {limits.MAX_MANIFEST_BROKEN_ROWS:,} rows are broken. "
                f"{broken[0].place}: {broken[0].problem}"
            )
        if not is_footer(row):
            count = number
    return Rows(parse, count)


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """The same for `is_success`, `Is Success?` and `isSuccess`."""
    return re.sub(r"[\s_?:#-]", "", unicodedata.normalize("NFKC", name).casefold())


_FIELD_OF = {bare(name): field for field, names in USUAL_NAMES.items() for name in names.split()}


def field_of(name: str) -> str | None:
    return _FIELD_OF.get(bare(name))


def is_export(names: Iterable[str]) -> bool:
    return set(map(bare, names)) >= _SIGNS_OF_EXPORT


@dataclass(frozen=True)
class Columns:
    fields: dict[str, list[str]]
    """Each field's columns, the best first."""
    others: dict[str, str]
    """The name of the metric or parameter in each column that may hold one."""
    is_export: bool = False


def match_columns(names: list[str], is_json: bool) -> Columns:
    if is_export(names):
        # In an export from before these columns, one of their names is a metric or parameter.
        own = [each for each in COLUMNS if each not in TASK_COLUMNS or "left_out" in names]
        return _match_export(names, (*own, *(_ONLY_IN_JSON if is_json else ())))
    rank = {name: index for index, name in enumerate(_FIELD_OF)}
    fields: dict[str, list[str]] = {}
    for name in sorted(filter(field_of, names), key=lambda name: rank[bare(name)]):
        fields.setdefault(_FIELD_OF[bare(name)], []).append(name)
    plain = {name: _plain(name) for name in names}
    uses = Counter(plain.values())
    return Columns(
        fields, {name: new if uses[new] == 1 else clean_text(name) for name, new in plain.items()}
    )


def _match_export(names: list[str], own: tuple[str, ...]) -> Columns:
    """No usual names here: in an export, `reward` or `success` is a metric."""
    first = {bare(name): name for name in reversed(names)}
    fields = {
        field: [field if field in names else first[bare(field)]]
        for field in own
        if bare(field) in first
    }
    others = {name: clean_text(name.removeprefix(METRIC_PREFIX)) for name in names}
    return Columns(fields, others, is_export=True)


def _plain(name: str) -> str:
    return clean_text("_".join(unicodedata.normalize("NFC", name).lower().split()))


def names_video(cell: object) -> bool:
    return isinstance(cell, str) and bool(_VIDEO_NAME.search(cell[-_LONGEST_ADDRESS:]))


def is_address(written: str) -> bool:
    return bool(_ADDRESS.match(written.replace("\\", "/")))


def locate(written: str, folder: Path) -> Path:
    """The file that is there, or else where it is expected."""
    path = PurePosixPath(written.replace("\\", "/"))
    # A path from above the folder, or from before it moved, still passes through its name.
    tails = [Path(*path.parts[n:]) for n, part in enumerate(path.parts, 1) if part == folder.name]
    spellings = (unicodedata.normalize(f, str(each)) for each in (path, *tails) for f in _FORMS)
    candidates = [os.path.normpath(folder / each) for each in dict.fromkeys(spellings)]
    return Path(next(filter(os.path.isfile, candidates), candidates[0]))
