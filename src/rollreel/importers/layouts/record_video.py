"""Gymnasium's `RecordVideo`, old and new, and the folders that CleanRL has it write.

Their names are all that they say: no return, seed, length or outcome.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from rollreel.importers.findings import Finding, Found, Tree
from rollreel.importers.layouts import sources

_CLIP = r"(?P<prefix>.*)-(?P<trigger>episode|step)-(?P<count>\d{1,18})\.mp4"
_CLEANRL = re.compile(r"(?P<env>.+?)__.+__(?P<seed>[0-9]{1,18})__[0-9]{9,11}(?:-eval)?")
_NAMESPACES = ("ALE", "dm_control", "phys2d", "tabular")


def find(tree: Tree) -> Iterator[Finding]:
    for path, match in sources.named(tree, _CLIP):
        # A step trigger starts anywhere in an episode, and films on through resets.
        is_window = match["trigger"] == "step"
        prefix = "" if match["prefix"] == "rl-video" else match["prefix"]
        folder = path.absolute().parent
        cleanrl = _CLEANRL.fullmatch(folder.name)
        yield Found(
            source=path,
            video=path,
            is_window=is_window,
            run=sources.run_name(tree, path.parent, prefix),
            env=_env(folder, cleanrl["env"]) if cleanrl else None,
            metrics={"first_step" if is_window else "episode": int(match["count"])},
            params={"run_seed": int(cleanrl["seed"])} if cleanrl else {},
        )


def _env(folder: Path, name: str) -> str | None:
    """The slash in an id such as `ALE/Pong-v5` makes one more level of folders."""
    above = folder.parent.name
    return sources.env_name(f"{above}/{name}" if above in _NAMESPACES else name)
