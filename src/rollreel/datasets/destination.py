"""Where an export goes. It appears whole or not at all, and replaces only an earlier export."""

import contextlib
import glob
import os
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

from rollreel.core.episode import new_id
from rollreel.errors import InputError, StorageError
from rollreel.library.parquet import connect, duckdb_error

ABOUT = "rollreel.txt"
MARK = "rollreel"
"""The key under which a single Parquet file holds the same text."""


@contextlib.contextmanager
def drafting(target: Path, *, is_file: bool) -> Iterator[tuple[Path, Path]]:
    """Gives the path to write, which is a folder unless `is_file`, and a folder for scratch."""
    work = target.parent / f".{new_id()}.part"
    draft, scratch = work / "draft", work / "scratch"
    try:
        _check_free(target, is_file)
        scratch.mkdir(parents=True)
        if not is_file:
            draft.mkdir()
        yield draft, scratch
        _check_free(target, is_file)
        _replace(draft, target, work / "earlier")
    except (OSError, duckdb_error()) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:300]
        raise StorageError(f"Cannot write {target}: {cause.rstrip('.')}.") from error
    finally:
        shutil.rmtree(work, ignore_errors=True)


def seal(folder: Path, about: str) -> None:
    (folder / ABOUT).write_text(f"{about}\n\n{_describe_files(folder)}\n", "utf-8")


def _describe_files(folder: Path) -> str:
    """Changes when a file is added, removed or written to."""
    total = 0
    for path in folder.rglob("*"):
        if not path.is_dir() and path != folder / ABOUT:
            status = path.lstat()
            facts = path.relative_to(folder).as_posix(), status.st_size, status.st_mtime_ns
            total += zlib.crc32(ascii(facts).encode())
    return f"A new export replaces this one while its files are unchanged ({total:x})."


def _check_free(target: Path, is_file: bool) -> None:
    if not target.exists():
        return
    if target.is_dir() and (os.path.ismount(target) or Path.cwd().is_relative_to(target)):
        raise InputError(f"The folder {target} is in use. Name a new one inside it.")
    is_ours = _is_our_file(target) if is_file else _is_our_folder(target)
    if not is_ours:
        raise InputError(
            f"{target} holds something other than an unchanged export. Choose another place."
        )


def _is_our_folder(target: Path) -> bool:
    if not (about := target / ABOUT).is_file():
        return target.is_dir() and not any(target.iterdir())
    return about.read_bytes().rstrip().endswith(_describe_files(target).encode())


def _is_our_file(target: Path) -> bool:
    with connect(threads=1) as duck, contextlib.suppress(duckdb_error()):
        keys = duck.execute("SELECT key FROM parquet_kv_metadata(?)", [glob.escape(str(target))])
        return target.is_file() and (MARK.encode(),) in keys.fetchall()
    return False


def _replace(draft: Path, target: Path, aside: Path) -> None:
    try:
        if target.is_dir():
            target.rename(aside)
        draft.replace(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)
