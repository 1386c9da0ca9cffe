"""Listing the files under a path."""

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
            if os.path.isfile(child):
                files.append(child)
            elif os.path.isdir(child) and not real.is_relative_to(child.resolve()):
                (links if entry.is_symlink() else folders).append(child)
    return Tree(path, sorted(files)), refused


def check_path(path: Path, home: Path) -> Path:
    path = Path(os.path.abspath(path.expanduser()))
    if not (os.path.isdir(path) or os.path.isfile(path)):
        raise InputError(f"There is no folder or file at {path}.")
    if path.resolve() == home.resolve() or os.path.exists(path / "rollreel.db"):
        raise InputError(f"{path} is a rollreel library. To open it, set ROLLREEL_HOME to it.")
    return path
