"""Install rollreel into a virtual environment of its own and run `rollreel demo [arguments]`."""

import os
import subprocess
import sys
from pathlib import Path

from tools import ROOT
from venvs import Venv

SHIPPED = ("src", "app", "worker", "migrations", "static")


def main() -> None:
    venv = Venv(".venv-demo")
    venv.fill(".[demo]", sources=shipped_files())
    command = [str(venv.bin / "rollreel"), "demo", *sys.argv[1:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)  # so that signals reach the demo itself


def shipped_files() -> list[Path]:
    files = (file for name in SHIPPED for file in (ROOT / name).rglob("*"))
    return [file for file in files if file.is_file() and file.suffix != ".pyc"]


if __name__ == "__main__":
    main()
