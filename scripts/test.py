"""Set up what the tests need, then run every check. Other arguments go to pytest."""

import argparse
import os
import sys
from pathlib import Path

from provision import oxlint, provision
from tools import ROOT
from venvs import Venv, run, say


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--quick", action="store_true", help="leave out the tests marked slow")
    options, for_pytest = parser.parse_known_args()

    venv = Venv(".venv")
    venv.fill("--editable", ".[demo,mujoco]", *group("dev"))
    if options.quick:
        for_pytest = ["-m", "not slow", *for_pytest]
    else:
        provision(venv)
        venv.fill(*group("slow"), stamp_name="slow")

    processes = str(min(os.cpu_count() or 1, 12) + 1)  # one more, as many tests wait on others
    checks = [
        (venv.bin / "ruff", ["check"]),
        (venv.bin / "ruff", ["format", "--check"]),
        (venv.bin / "mypy", []),
        (venv.bin / "lint-imports", []),
        (oxlint(venv), ["--deny-warnings", "static"]),
        (venv.bin / "pytest", ["-n", processes, "--dist", "worksteal", "-ra", *for_pytest]),
    ]
    if failed := [title(*check) for check in checks if not passes(*check, venv)]:
        sys.exit(f"Failed: {', '.join(failed)}")
    say("All passed; the slow tests were left out." if options.quick else "All passed.")


def group(name: str) -> list[str]:
    import tomllib  # late, so that an old Python gets as far as being told so

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    return list(project["dependency-groups"][name])


def title(program: Path, arguments: list[str]) -> str:
    return " ".join([program.name, *arguments])


def passes(program: Path, arguments: list[str], venv: Venv) -> bool:
    say(title(program, arguments))
    path = os.pathsep.join([str(venv.bin), *os.get_exec_path()])
    # The tests start hundreds of processes, and without a cache each would compile rollreel again.
    return run(program, *arguments, env={"PATH": path, "PYTHONDONTWRITEBYTECODE": ""})


if __name__ == "__main__":
    main()
