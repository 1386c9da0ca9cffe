"""The system's browsers, which Playwright drives, and the accessibility checker."""

from scripts.tools import AXE, find_chromium, find_firefox, find_headless_shell
from tests.support.programs import need

# To Chromium this name is no secure context, though it leads to loopback.
INTRANET_HOST = "reel.test"
CHROMIUM_FLAGS = [f"--host-resolver-rules=MAP {INTRANET_HOST} 127.0.0.1", "--no-proxy-server"]


def chromium_path() -> str:
    return str(need("Chromium", find_chromium()))


def launch(playwright, name):
    if name == "chromium":
        path = find_headless_shell() or chromium_path()
        return playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
    path = need("Firefox", find_firefox())
    preferences = {
        "network.dns.localDomains": INTRANET_HOST,
        "network.proxy.type": 0,
        "dom.events.testing.asyncClipboard": True,
    }
    # This channel drives an unpatched Firefox, through WebDriver BiDi.
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=preferences
    )


def axe_source() -> str:
    """The script of Deque's axe-core, to evaluate in a page."""
    return need("axe-core", AXE if AXE.exists() else None).read_text(encoding="utf-8")
