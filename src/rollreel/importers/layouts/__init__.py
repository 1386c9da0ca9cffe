"""One module for each way in which other tools lay out their files."""

from collections.abc import Iterator
from pathlib import Path

from rollreel.errors import describe
from rollreel.importers.findings import Finding, Found, Layout, RefusedFile, Tree
from rollreel.importers.layouts import (
    gym_monitor,
    lerobot,
    manifest,
    maniskill,
    plain,
    record_video,
    sb3,
    sb3_monitor,
    wandb,
)

# Those that say the most about a video come first.
LAYOUTS: tuple[Layout, ...] = (
    manifest.find,
    lerobot.find,
    maniskill.find,
    gym_monitor.find,
    sb3_monitor.find,
    sb3.find,
    wandb.find,
    record_video.find,
    plain.find,
)


def find_all(tree: Tree) -> Iterator[Finding]:
    """Each layout sees the files that no earlier finding has named."""
    for layout in LAYOUTS:
        named: set[Path | None] = set()
        for finding in _refusing_errors(layout, tree):
            named |= (
                {finding.source, finding.video} if isinstance(finding, Found) else {finding.path}
            )
            yield finding
        tree = Tree(tree.root, [path for path in tree.files if path not in named])


def _refusing_errors(layout: Layout, tree: Tree) -> Iterator[Finding]:
    try:
        yield from layout(tree)
    except Exception as error:  # the other layouts' files are still worth having
        name = layout.__module__.rpartition(".")[2]
        yield RefusedFile(tree.root, f"Reading it as {name} stopped early: {describe(error)}")
