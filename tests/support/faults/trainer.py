"""A trainer, as a script, and the slow policy that it shares with the jobs."""

import sys
import time
from pathlib import Path

import gymnasium as gym

import rollreel

FILM_EVERY = 5


def act(_observation: object) -> int:
    time.sleep(0.08)  # so that a fault finds an episode under way
    return 0


def train(run: str, stop: Path) -> None:
    """Plays seeds 0, 1, 2 and so on until `stop` exists, and leaves their count beside it."""
    env = gym.make("tests.support.painted:Painted-v0", render_mode="rgb_array")
    env, played = rollreel.RecordEpisodes(env, run=run, film=FILM_EVERY), 0
    while not stop.exists():
        observation, _ = env.reset(seed=played)
        while not env.step(act(observation))[2]:
            pass
        played += 1
        time.sleep(1)  # the audit decodes every video, so a long storm must not make too many
    env.close()
    stop.with_name(f"{run}.count").write_text(str(played))


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]))
