"""Make a release's fixtures: `python -m tests.released.make COMMIT_OR_CHECKOUT NUMBER`.

The release runs in a folder with a neutral name, so nothing that it writes has to be edited.
"""

import argparse
import getpass
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from scripts.tools import ROOT
from tests.released.contents import FOLDER, HOST, SCRATCH, find_private
from tests.support.postgres import Postgres, free_port


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="a commit of this repository, or a checkout")
    parser.add_argument("number", type=int, help="names the fixtures' folder")
    arguments = parser.parse_args()
    if (target := FOLDER / str(arguments.number)).exists():
        sys.exit(f"{target} exists, and a release's fixtures never change. Give the next number.")
    try:
        SCRATCH.mkdir(exist_ok=True)
        if any(SCRATCH.iterdir()):
            sys.exit(f"{SCRATCH} is in use. Empty it first.")
        (out := SCRATCH / "out").mkdir()
    except OSError as error:
        sys.exit(f"{error}. Make it yours: sudo install -d -o $USER {SCRATCH}")
    try:
        write_fixtures(install(arguments.release), out)
        if found := find_private(out, [getpass.getuser(), socket.gethostname()]):
            sys.exit(f"The fixtures tell of this machine, so none are kept: {found}")
        shutil.copytree(out, target, copy_function=shutil.copyfile)
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)
    print(f"Wrote {target}.")


def install(release):
    """A Python with our packages, in which no process can import the working tree's rollreel."""
    source = SCRATCH / "rollreel"
    if Path(release).is_dir():
        shutil.copytree(
            release, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__")
        )
    else:
        source.mkdir()
        archive = subprocess.check_output(["git", "archive", release], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
    venv.create(SCRATCH / "venv", symlinks=True)
    (SCRATCH / "packages").symlink_to(sysconfig.get_path("purelib"))
    (packages,) = SCRATCH.glob("venv/lib/*/site-packages")
    # Python reads no .pth file in a folder that another names, so our editable install is left out.
    (packages / "release.pth").write_text(
        f"{source}/src\n{SCRATCH}/packages\nimport socket; socket.gethostname = lambda: {HOST!r}\n"
    )
    return SCRATCH / "venv/bin/python"


def write_fixtures(python, out):
    project = shutil.copytree(FOLDER / "project", SCRATCH / "project")
    env = {"PATH": os.environ["PATH"], "HOME": str(SCRATCH), "SDL_VIDEODRIVER": "dummy"}

    def run(*command):
        subprocess.run(command, cwd=project, env=env, check=True)

    run(
        python,
        "-c",
        f"import rollreel; assert rollreel.__file__.startswith('{SCRATCH}/rollreel/')",
    )
    run("git", "init", "--quiet", "--initial-branch=main")
    run(
        "git",
        "-c",
        "user.name=Ada",
        "-c",
        "user.email=ada@example.org",
        "commit",
        "--quiet",
        "--allow-empty",
        "--message=Start",
    )
    postgres = Postgres()
    postgres.start()
    try:
        url = postgres.new_database()
        run(python, "scenario.py", out, url, str(free_port()))
        flags = "--inserts", "--rows-per-insert=100", "--no-owner", "--no-privileges"
        dump = subprocess.check_output([postgres.programs / "pg_dump", *flags, url])
    finally:
        postgres.stop()
    # Without the lines that only a recent psql or server knows.
    (out / "postgres.sql").write_bytes(
        re.sub(rb"(?m)^(\\(un)?restrict|SET transaction_timeout|-- Dumped) .*\n", b"", dump)
    )


if __name__ == "__main__":
    main()
