"""What the wrapper costs a training loop, in time and in memory, beside the alternatives."""

import statistics

from measure import measure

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


def logging_overhead(steps: int = 1_000_000, pairs: int = 5) -> None:
    times, cpus = [], []
    for _ in range(pairs):
        bare, logged = (
            measure("-c", LOOP.format(make="'LunarLander-v3'", wrap=wrap, steps=steps))
            for wrap in ("", ROLLREEL.format("none"))
        )
        times.append(logged.seconds / bare.seconds - 1)
        cpus.append(logged.cpu_seconds / bare.cpu_seconds - 1)
        print(f"  bare {bare.seconds:.1f} s, logged {logged.seconds:.1f} s ({cpus[-1]:+.0%} CPU)")
    print(
        f"Logging {steps:,} LunarLander steps adds {statistics.median(times):.0%} to the time and "
        f"{statistics.median(cpus):.0%} to the CPU time of all processes (median of {pairs} pairs)."
    )


def filming_memory() -> None:
    ours = ROLLREEL.format("all")
    for name, wrap, steps in [
        ("RecordVideo", RECORD_VIDEO, 2_000),
        ("rollreel", ours, 2_000),
        ("rollreel", ours, 20_000),
    ]:
        make = f"'Pendulum-v1', render_mode='rgb_array', max_episode_steps={steps}"
        cost = measure("-c", LOOP.format(make=make, wrap=wrap, steps=steps))
        print(f"{name}, one Pendulum episode of {steps:,} steps: {cost.peak_megabytes:,.0f} MB")


if __name__ == "__main__":
    logging_overhead()
    filming_memory()
