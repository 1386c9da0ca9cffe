"""The system's Chromium, which Playwright drives, and the accessibility checker that runs in it."""

from scripts.tools import AXE, MISSING, find_chromium


def chromium_path() -> str:
    if path := find_chromium():
        return str(path)
    raise RuntimeError(MISSING.format("Chromium"))


def axe_source() -> str:
    """The script of Deque's axe-core, to evaluate in a page."""
    if AXE.exists():
        return AXE.read_text(encoding="utf-8")
    raise RuntimeError(MISSING.format("axe-core"))
