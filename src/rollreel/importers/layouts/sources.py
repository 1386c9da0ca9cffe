"""Careful reading of other tools' files, shared by the layouts."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rollreel import limits
from rollreel.core.outcomes import as_result
from rollreel.core.trace import read_flag
from rollreel.core.values import as_number, clean_text, finite
from rollreel.errors import InputError, describe
from rollreel.importers.findings import Finding, RefusedFile, Tree, outcome_in

_HEAD_BYTES = 2**16
_NAMELESS_FOLDERS = {"video", "videos", "clips", "recordings", "rollouts", "log", "logs"}


def refusing_errors(path: Path, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A generator's findings; if its file is bad, a refusal in place of the rest."""
    try:
        yield from findings
    except Exception as error:  # Parsers of foreign bytes raise almost anything.
        yield refusal(path, error)


def refusal(path: Path, error: Exception) -> RefusedFile:
    if isinstance(error, OSError):
        return RefusedFile(path, f"It cannot be read: {error.strerror or 'it is damaged'}.")
    return RefusedFile(path, clean_text(describe(error)))


def marked(tree: Tree, suffix: str, mark: bytes) -> list[Path]:
    """The files of a type whose beginning holds a regular expression."""
    return [path for path in tree.files if path.suffix.lower() == suffix and has_mark(path, mark)]


def has_mark(path: Path, mark: bytes) -> bool:
    return bool(re.search(mark, _head(path)))


def named(tree: Tree, pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
    fits = re.compile(pattern, re.ASCII).fullmatch
    return ((path, match) for path in tree.files if (match := fits(path.name)))


def with_clips(tree: Tree, pattern: str) -> Tree:
    """A JSON file that is imported by itself brings the clips that it describes."""
    is_alone = [path.suffix for path in tree.files] == [".json"]
    return Tree(tree.root, sorted([*tree.files, *tree.root.glob(pattern)])) if is_alone else tree


def check_size(size: int) -> None:
    if size > limits.MAX_SOURCE_BYTES:
        raise InputError(f"It holds more than {limits.MAX_SOURCE_BYTES // 2**20} MB of results.")


def read_object(path: Path) -> dict[str, Any]:
    """A JSON file's object. Bare NaN is allowed, since Python writes it."""
    check_size(path.stat().st_size)
    content = path.read_bytes()
    try:
        return as_dict(json.loads(content))
    except RecursionError:
        raise InputError("Its JSON is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"Its JSON is damaged or still being written: {error}.") from None


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def item(values: object, index: int) -> Any:
    """An entry of a list that may be short or absent."""
    entries = as_list(values)
    return entries[index] if index < len(entries) else None


def number(value: object) -> float | None:
    return finite(as_number(value))


def whole(value: object, greatest: int = 2**63 - 1) -> int | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value <= greatest else None


def moment(value: object) -> float | None:
    """Seconds since 1970, unless they come from a clock with another start."""
    seconds = number(value)
    return seconds if seconds and 1e9 < seconds < 1e10 else None


def env_name(value: object) -> str | None:
    # SB3 writes a missing id as the text "None".
    return clean_text(value) if isinstance(value, str) and value not in ("", "None") else None


def verdict(flag: object, rule: str) -> dict[str, Any]:
    """The fields of `Found` that a source's success flag decides."""
    success = read_flag(flag)
    return {} if success is None else {"outcome": as_result(success), "rule": rule}


def run_name(tree: Tree, folder: Path, *more: str) -> str:
    """The folder's path from the tree's root, which is named too. `ppo/videos` is just `ppo`."""
    root = tree.root.absolute()
    while _is_nameless(root.name) and root.parent not in (Path.home(), root.parent.parent):
        root = root.parent
    below = folder.absolute().relative_to(root).parts
    top = [] if root == Path.home() else [root.name]
    parts = [*top, *(part for part in below if not _is_nameless(part)), *more]
    name = " ".join("/".join(filter(None, parts)).split())
    return clean_text(name[-limits.MAX_NAME_LENGTH :]) or "imported"


def _is_nameless(folder: str) -> bool:
    return folder.lower() in _NAMELESS_FOLDERS or outcome_in(folder) is not None


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""
