"""W&B's local folders: `wandb/run-TIME-ID/files/media/videos/KEY_STEP_HASH.EXT`."""

import contextlib
import filecmp
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rollreel.core.values import clean_text
from rollreel.importers.findings import Finding, Found, Skipped, Tree
from rollreel.importers.layouts import sources

_SUFFIXES = (".mp4", ".gif", ".webm", ".ogg")
_MEDIA = re.compile(
    r"(?P<run>.*/(?:offline-)?run-[^/]+)/files/media/videos/"
    r"(?P<key>.+)_(?P<step>[0-9]{1,18})_[0-9a-f]+\.\w+"
)


def find(tree: Tree) -> Iterator[Finding]:
    logged = {path: match for path in tree.files if (match := _as_media(path))}
    others = _other_videos(tree) if logged else {}
    for path, match in logged.items():
        if original := _original(path, others):
            yield Skipped(path, f"It is W&B's copy of {original.relative_to(tree.root)}.")
            continue
        folder = Path(match["run"])
        project = folder.parents[1] if folder.parent.name == "wandb" else folder.parent
        is_inside = project.is_relative_to(tree.root.absolute())
        yield Found(
            source=path,
            video=path,
            run=sources.run_name(tree, project, folder.name) if is_inside else folder.name,
            # It counts calls of `log`, so it is no checkpoint.
            metrics={"wandb_step": int(match["step"])},
            params={"wandb_key": clean_text(match["key"])},
        )


def _as_media(path: Path) -> re.Match[str] | None:
    return _MEDIA.fullmatch(path.absolute().as_posix()) if path.suffix in _SUFFIXES else None


def _other_videos(tree: Tree) -> dict[int, list[Path]]:
    """By size. The disk is asked, because `tree.files` lacks what earlier layouts took."""
    by_size = defaultdict(list)
    for path in tree.root.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(tree.root).parts)
        if path.suffix in _SUFFIXES and not (is_hidden or path.is_symlink() or _as_media(path)):
            with contextlib.suppress(OSError):
                by_size[path.stat().st_size].append(path)
    return by_size


def _original(path: Path, others: dict[int, list[Path]]) -> Path | None:
    """The recorder's own file, whose name and folder say more."""
    with contextlib.suppress(OSError):
        for other in others.get(path.stat().st_size, []):
            if filecmp.cmp(path, other, shallow=False):
                return other
    return None
