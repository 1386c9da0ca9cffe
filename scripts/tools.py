"""Where the programs that the tests need are. Shared by the test command and the tests."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (the scripts run before pip can check this)
    sys.exit(f"rollreel needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
PLAYWRIGHT = TOOLS / "playwright"
AXE_VERSION = "4.14.1"
AXE = TOOLS / f"axe-core-{AXE_VERSION}" / "axe.min.js"


def find_chromium() -> Path | None:
    if chosen := os.environ.get("CHROMIUM"):
        return first_program([chosen])
    return first_program(
        [
            "chromium",
            "google-chrome",
            "chromium-browser",
            "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
            "/Applications/Chromium.app/Contents/MacOS/Chromium",
            *PLAYWRIGHT.glob("chromium-*/*/chrome"),
            *PLAYWRIGHT.glob("chromium-*/*/*.app/Contents/MacOS/*"),
        ]
    )


def find_headless_shell() -> Path | None:
    """Chromium without windows: a third quicker, but it keeps no page in memory for Back."""
    return None if "CHROMIUM" in os.environ else first_program(["chromium-headless-shell"])


def find_firefox() -> Path | None:
    return first_program(
        ["firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox"]
    )


def find_postgres() -> Path | None:
    """The folder of the server's programs, which distributions keep off the PATH."""
    if chosen := os.environ.get("POSTGRES_BIN"):
        folders = [Path(chosen)]
    else:
        patterns = ["usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgres*/bin"]
        folders = [folder for each in patterns for folder in sorted(Path("/").glob(each))[::-1]]
        folders += [*map(Path, os.get_exec_path()), TOOLS / "postgresql/bin"]
    server = first_program(folder / "postgres" for folder in folders)
    return server.resolve().parent if server else None


def find_pgbouncer() -> Path | None:
    return first_program(["pgbouncer", "/usr/sbin/pgbouncer"])


def find_seaweedfs() -> Path | None:
    return first_program(["weed", TOOLS / "seaweedfs/bin/weed"])


def find_compose() -> Path | None:
    """The program on its own, which needs no Docker engine to read a file."""
    return first_program([TOOLS / "docker-compose/bin/docker-compose", "docker-compose"])


def find_old_python() -> Path | None:
    """The oldest that the client supports. pyenv's stand-in for it on the PATH may not run."""
    return first_program([TOOLS / "python/bin/python3.10", "/usr/bin/python3.10"])


def find_npm() -> Path | None:
    return first_program(["npm", TOOLS / "nodejs/bin/npm"])


def first_program(candidates: Iterable[Path | str]) -> Path | None:
    return next((Path(found) for each in candidates if (found := shutil.which(each))), None)
