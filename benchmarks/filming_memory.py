"""The memory that filming a long episode takes, beside RecordVideo."""

from measure import measure
from startup import warm_up
from training_loop import LOOP, ROLLREEL

RECORD_VIDEO = "env = gym.wrappers.RecordVideo(env, 'videos', lambda _: True, disable_logger=True)"


def main(short: int = 2_000, long: int = 20_000) -> None:
    warm_up()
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


if __name__ == "__main__":
    main()
