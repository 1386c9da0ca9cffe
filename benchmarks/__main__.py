"""Run the benchmarks, each beside its baseline: `.venv/bin/python benchmarks [NAME...]`."""

import argparse
import importlib
import os
import platform
import re
import signal
import sqlite3
import subprocess
import sys
import time
import traceback
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
USUAL = [
    *("filming", "simulate_first", "scaling", "million", "first_failure", "film_on_demand"),
    *("crowd", "storing", "page_weight", "in_step", "startup", "training_loop", "tenfold"),
    *("verdicts", "groups", "experiments", "batched", "searching", "rescue"),
    *("filming_memory", "ppo_logging", "ppo_callback"),
    *("posters", "film_ahead"),
]
ONLY_BY_NAME = ["faults", "judging"]


def name_processor() -> str:
    if sys.platform == "darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"^model name\s*: (.+)", info.read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()


def describe_machine() -> str:
    return (
        f"{name_processor()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load {psutil.getloadavg()[0]:.1f}\n"
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}"
    )


def read_names() -> list[str]:
    known = USUAL + ONLY_BY_NAME
    parser = argparse.ArgumentParser("benchmarks", description=__doc__)
    choices = f"{', '.join(USUAL)} (all by default), or {', '.join(ONLY_BY_NAME)}"
    parser.add_argument("names", nargs="*", metavar="NAME", help=choices)
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(known)}.")
    return names or USUAL


def run(name: str) -> bool:
    """Whether it finished. One that fails does not cost the figures of those after it."""
    print(f"\n== {name}")
    start = time.monotonic()
    try:
        module = importlib.import_module(name)
        print(module.__doc__.splitlines()[0])
        module.main()
    except (Exception, SystemExit):
        traceback.print_exc()
        return False
    print(f"({name} took {time.monotonic() - start:.0f} s)")
    return True


def main() -> None:
    names = read_names()
    del sys.argv[1:]  # a benchmark may read options of its own
    sys.path += [str(ROOT), str(ROOT / "scripts")]  # the scripts import each other by bare names
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are shut down
    print(describe_machine())
    if failed := [name for name in names if not run(name)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
