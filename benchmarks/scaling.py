"""A CPU-bound job on one worker process, and on two."""

from measure import measure
from startup import warm_up
from tasks import TASKS


def main(episodes: int = 2_000) -> None:
    """Unfilmed, because an encoder would give the one process the use of a second core."""
    warm_up()
    job = [*TASKS["LunarLander"].record, "--run", "a", "--film", "none"]
    seconds = []
    for processes in 1, 2:
        cost = measure(*job, "--seeds", f"0-{episodes - 1}", "--jobs", processes)
        print(f"  --jobs {processes}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU")
        seconds.append(cost.seconds)
    print(
        f"{episodes:,} unfilmed LunarLander episodes, whole command: two processes are "
        f"{seconds[0] / seconds[1]:.2f} times as fast as one."
    )


if __name__ == "__main__":
    main()
