"""Running a program in a new folder, and measuring it with every process that it starts."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
ROLLREEL = ("-m", "rollreel")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    peak_at_seconds: float
    own_cpu_seconds: float
    """Without the processes that it started."""


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def install_rival(package: str, version: str) -> Path:
    """The Python of a virtual environment of its own."""
    venv = ROOT / ".tools" / f"{package.partition('[')[0]}-{version}"
    if not (stamp := venv / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", f"{package}=={version}"], check=True)
        stamp.touch()
    return venv / "bin/python"


def clean_settings() -> dict[str, str]:
    settings = {name: value for name, value in os.environ.items() if "ROLLREEL" not in name}
    headless = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
    return settings | headless | {"PYTHONPATH": str(ROOT)}  # for the environments in tests.support


@contextlib.contextmanager
def running(*command: object, folder: Path, **settings: str) -> Iterator[subprocess.Popen]:
    """A program in the background, with a pipe for its output. It is ended with the block."""
    with subprocess.Popen(
        [*map(str, command)],
        cwd=folder,
        env=clean_settings() | settings,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(folder: Path, *options: str, **settings: str) -> Iterator[str]:
    """The address of `rollreel serve` on loopback."""
    command = [sys.executable, *ROLLREEL, "serve", "--port", 0, *options]
    with running(*command, folder=folder, **settings) as server:
        yield server.stdout.readline().strip()


def measure(*arguments: object, folder: Path | None = None, core: int | None = None) -> Cost:
    """Run Python with these arguments. Memory is the sum of resident sizes, sampled at 20 Hz."""
    cpu: dict[int, float] = {}
    peak, peak_at, start = 0, 0.0, time.perf_counter()
    with scratch() as new, tempfile.TemporaryFile("w+") as said:
        command = [sys.executable, *map(str, arguments)]
        root = psutil.Popen(
            command, cwd=folder or new, env=clean_settings(), stdout=subprocess.DEVNULL, stderr=said
        )
        if core is not None:
            root.cpu_affinity([core])
        family = [root]
        for tick in itertools.count():
            if root.poll() is not None:
                break
            resident = 0
            with contextlib.suppress(psutil.Error):
                # Looking for children reads all of /proc, so it is done less often.
                family = [root, *root.children(recursive=True)] if tick % 5 == 0 else family
            for process in family:
                with contextlib.suppress(psutil.Error):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                    resident += process.memory_info().rss
            if resident > peak:
                peak, peak_at = resident, time.perf_counter() - start
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        if root.returncode:
            said.seek(0)
            raise SystemExit(f"{command} ended with status {root.returncode}:\n{said.read()}")
    return Cost(seconds, sum(cpu.values()), peak / 1e6, peak_at, cpu.get(root.pid, 0))
