"""What logging every episode costs a loop of random actions, beside the bare loop."""

import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from measure import Cost, measure
from startup import warm_up

LOOP = """
import gymnasium as gym
env = gym.make({make})
{wrap}
env.action_space.seed(0)
env.reset(seed=0)
for step in range({steps}):
    if any(env.step(env.action_space.sample())[2:4]) and step + 1 < {steps}:
        env.reset()
env.close()
"""
ROLLREEL = "import rollreel; env = rollreel.RecordEpisodes(env, run='a', film={!r})"


def play(wrap: str, steps: int) -> Cost:
    return measure("-c", LOOP.format(make="'LunarLander-v3'", wrap=wrap, steps=steps), core=0)


def compare(run: Callable[[str, int], Cost], steps: int, pairs: int) -> None:
    """The two loops share one core at the same time, so a machine's drift slows both alike."""
    warm_up()
    wraps = ["", ROLLREEL.format("none")]
    bare, logged = (play(wrap, 1000).cpu_seconds for wrap in wraps)
    start = logged - bare
    shares = []
    for _ in range(pairs):
        with ThreadPoolExecutor() as pool:
            bare, logged = pool.map(run, wraps, [steps] * 2)
        added = logged.cpu_seconds - bare.cpu_seconds
        storing = logged.cpu_seconds - logged.own_cpu_seconds
        print(
            f"  bare {bare.cpu_seconds:.1f} s; logging adds {added - storing:.2f} s in the "
            f"trainer, and {storing:.2f} s in the process that stores"
        )
        shares.append((added / bare.cpu_seconds, (added - start) / bare.cpu_seconds))
    whole, running = map(statistics.median, zip(*shares, strict=True))
    print(
        f"Logging {steps:,} LunarLander steps adds {whole:.1%} to the CPU time of all processes, "
        f"and {running:.1%} without the {start:.1f} s of starting and making a library."
    )


def main(steps: int = 1_000_000, pairs: int = 1) -> None:
    compare(play, steps, pairs)


if __name__ == "__main__":
    main()
