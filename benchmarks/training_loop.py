"""What the wrapper costs a training loop, in time and in memory, beside the alternatives."""

import statistics
from concurrent.futures import ThreadPoolExecutor

from measure import measure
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
RECORD_VIDEO = "env = gym.wrappers.RecordVideo(env, 'videos', lambda _: True, disable_logger=True)"


def logging_overhead(steps: int = 1_000_000, pairs: int = 3) -> None:
    """The two loops share one core at the same time, so a machine's drift slows both alike."""

    def run(wrap: str) -> float:
        loop = LOOP.format(make="'LunarLander-v3'", wrap=wrap, steps=steps)
        return measure("-c", loop, core=0).cpu_seconds

    added = []
    for _ in range(pairs):
        with ThreadPoolExecutor() as pool:
            bare, logged = pool.map(run, ["", ROLLREEL.format("none")])
        added.append(logged / bare - 1)
        print(f"  bare {bare:.1f} s, logged {logged:.1f} s ({added[-1]:+.1%})")
    print(
        f"Logging {steps:,} LunarLander steps adds {statistics.median(added):.0%} to the CPU time "
        f"of all processes (median of the pairs above)."
    )


def filming_memory(short: int = 2_000, long: int = 20_000) -> None:
    ours = ROLLREEL.format("all")
    for name, wrap, steps in [
        ("RecordVideo", RECORD_VIDEO, short),
        ("rollreel", ours, short),
        ("rollreel", ours, long),
    ]:
        make = f"'Pendulum-v1', render_mode='rgb_array', max_episode_steps={steps}"
        cost = measure("-c", LOOP.format(make=make, wrap=wrap, steps=steps))
        print(
            f"{name}, one Pendulum episode of {steps:,} steps: {cost.peak_megabytes:,.0f} MB, "
            f"reached after {cost.peak_at_seconds:.0f} of {cost.seconds:.0f} s"
        )


def main(steps: int = 1_000_000, pairs: int = 1, short: int = 2_000, long: int = 20_000) -> None:
    warm_up()
    logging_overhead(steps, pairs)
    filming_memory(short, long)


if __name__ == "__main__":
    main()
