"""Virtual environments that are made once and filled again only when their inputs change."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tools import ROOT

PINS = ("--constraint", "constraints.txt")


def say(message: str) -> None:
    print(f"==> {message}", flush=True)


def run(*command: Path | str, quiet: bool = False, env: dict[str, str] | None = None) -> bool:
    """Whether the command, run in the repository with these variables added, succeeded."""
    environment = {**os.environ, **(env or {})}
    try:
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=quiet)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return False
    return done.returncode == 0


class Venv:
    def __init__(self, name: str) -> None:
        self.folder = ROOT / name
        self.bin = self.folder / ("Scripts" if os.name == "nt" else "bin")
        self.python = self.bin / "python"

    def fill(
        self, *requirements: str, sources: Iterable[Path] = (), stamp_name: str = "installed"
    ) -> None:
        """Install at the pinned versions, unless that was done with the same files."""
        files = [ROOT / "pyproject.toml", ROOT / "constraints.txt", *sorted(sources)]
        contents = repr((ROOT, requirements, [file.read_bytes() for file in files]))
        digest = hashlib.sha256(contents.encode()).hexdigest()
        stamp = self.folder / f"{stamp_name}.sha256"
        if stamp.exists() and stamp.read_text("utf-8") == digest and self.can("pass"):
            return
        self._create()
        say(f"Installing into {self.folder.name}: {' '.join(requirements)}")
        # uv is many times faster, but only pip reads pip's settings for mirrors.
        fast = self.pip("uv") and self.uv("--reinstall-package", "rollreel", *requirements)
        if not fast and not self.pip(*requirements):
            sys.exit("The packages could not be installed. See pip's message above.")
        stamp.write_text(digest, "utf-8")

    def pip(self, *arguments: str, quiet: bool = False) -> bool:
        return run(self.python, "-m", "pip", "install", "-q", *PINS, *arguments, quiet=quiet)

    def uv(self, *arguments: str) -> bool:
        install = ("pip", "install", "-q", "--compile-bytecode", "-p", self.folder)
        return run(self.bin / "uv", *install, *PINS, *arguments)

    def has(self, package: str, version: str) -> bool:
        found = f"importlib.metadata.version({package!r}).split('+')[0]"
        return self.can(f"import importlib.metadata; assert {found} == {version!r}")

    def can(self, code: str, **variables: str) -> bool:
        return run(self.python, "-c", code, quiet=True, env=variables)

    def _create(self) -> None:
        if (self.folder / "pyvenv.cfg").exists() and self.can("import pip"):
            return
        say(f"Making the virtual environment {self.folder.name}")
        if not run(sys.executable, "-m", "venv", self.folder):
            sys.exit("Python cannot make one. On Debian or Ubuntu: apt install python3-venv")
