"""Kill and restart the parts of a busy deployment, then audit its library."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
from tests.support.faults.storm import run_storm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the deployment is shut down
    folder, start = Path(tempfile.mkdtemp(prefix="rollreel-faults-")).resolve(), time.monotonic()

    def say(line: str) -> None:
        print(f"{time.monotonic() - start:5.0f} s  {line}", flush=True)

    say(f"The logs are in {folder}, which stays if the audit fails.")
    for name, count in run_storm(folder, options.seed, options.faults, say).items():
        say(f"{name}: {count:,}")
    say("Each episode is there once, each ready video decodes, and `rollreel check` is clean.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
