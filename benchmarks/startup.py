"""What `import rollreel` and wrapping add to importing Gymnasium and making an environment."""

import functools
import os
import statistics
import subprocess
import sys

from measure import ROLLREEL, clean_settings, measure, scratch

TIMED = """
import time
start = time.perf_counter()
import gymnasium
env = gymnasium.make("CartPole-v1", render_mode="rgb_array")
{wrap}
print(time.perf_counter() - start)
"""
WRAP = "import rollreel; env = rollreel.RecordEpisodes(env, run='a')"


@functools.cache
def warm_up() -> None:
    """Compile a checkout's bytecode, as pip does on installing, and read it into the cache."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure(*ROLLREEL, "record", "CartPole-v1", "--run", "a", "--seeds", 0, "--policy", "random")


def time_start(wrap: str) -> float:
    """In a new interpreter, whose own start counts for neither side."""
    with scratch() as folder:
        command = [sys.executable, "-c", TIMED.format(wrap=wrap)]
        return float(subprocess.check_output(command, cwd=folder, env=clean_settings()))


def main(pairs: int = 11) -> None:
    warm_up()
    times = [(time_start(""), time_start(WRAP)) for _ in range(pairs)]
    bare, wrapped = map(statistics.median, zip(*times, strict=True))
    print(f"  import gymnasium and make CartPole: {bare * 1000:.0f} ms")
    print(f"  the same, then import rollreel and wrap: {wrapped * 1000:.0f} ms")
    print(f"Starting takes {wrapped / bare:.2f} times as long (medians of {pairs} pairs).")


if __name__ == "__main__":
    main()
