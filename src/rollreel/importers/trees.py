"""Listing the files under a path."""

import contextlib
import os
from pathlib import Path

from rollreel.errors import InputError
from rollreel.importers.found import Refused, Tree

_NEVER_FOOTAGE = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


def list_tree(path: Path, home: Path) -> tuple[Tree, list[Refused]]:
    """The files, and the folders that cannot be read. Libraries and hidden files are left out."""
    if path.is_file():
        return Tree(path.parent, [path]), []
    files: list[Path] = []
    refused: list[Refused] = []
    visited = {home.resolve()}
    # Links wait until the real folders are done, so that a file goes by its real name.
    folders, links = [path], list[Path]()
    while folders or links:
        folder = (folders or links).pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            refused.append(Refused(folder, f"The folder cannot be read: {error.strerror}."))
            continue
        if any(entry.name == "rollreel.db" for entry in entries):
            continue
        for entry in entries:
            child = folder / entry.name
            if entry.name.startswith(".") or entry.name in _NEVER_FOOTAGE:
                continue
            with contextlib.suppress(OSError):  # a link that leads nowhere, or to itself
                if entry.is_file():
                    files.append(child)
                elif entry.is_dir() and not real.is_relative_to(child.resolve()):
                    (links if entry.is_symlink() else folders).append(child)
    return Tree(path, sorted(files)), refused


def check_path(path: Path, home: Path) -> Path:
    # Links stay as they are, since the names that the user sees become those of runs.
    path = Path(os.path.normpath(path.expanduser().absolute()))
    try:
        path.stat()
        is_library = path.resolve() == home.resolve() or (path / "rollreel.db").exists()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if is_library:
        raise InputError(f"{path} is a rollreel library. To open it, set ROLLREEL_HOME to it.")
    return path
