"""The system's Chromium, which Playwright drives, and the accessibility checker that runs in it."""

from scripts.tools import AXE, MISSING, find_chromium

# To Chromium this name is no secure context, though it leads to loopback.
INTRANET_HOST = "reel.test"
CHROMIUM_FLAGS = [f"--host-resolver-rules=MAP {INTRANET_HOST} 127.0.0.1", "--no-proxy-server"]


def chromium_path() -> str:
    if path := find_chromium():
        return str(path)
    raise RuntimeError(MISSING.format("Chromium"))


def axe_source() -> str:
    """The script of Deque's axe-core, to evaluate in a page."""
    if AXE.exists():
        return AXE.read_text(encoding="utf-8")
    raise RuntimeError(MISSING.format("axe-core"))
