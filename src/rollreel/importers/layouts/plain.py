"""Videos that no known tool wrote. Only their folders and `--pattern` can say more about them."""

from collections.abc import Iterator

from rollreel.importers.findings import Finding, Found, Tree, is_video


def find(tree: Tree) -> Iterator[Finding]:
    return (Found(source=path, video=path) for path in tree.files if is_video(path))
