"""How long the SB3 callback holds training up, beside evaluations that wait for their videos.

Each trains PPO on LunarLander from the same seed, and must end with the same weights.
"""

import os
import time
from collections.abc import Callable
from unittest import mock

import torch
from measure import clean_settings, scratch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from startup import warm_up

import rollreel

ENV, EVERY, SEEDS = "LunarLander-v3", 2048, 10
FILM = {"success": 2, "failure": 3, "unknown": 3}  # the callback's default


class Waiting(BaseCallback):
    def _on_step(self) -> bool:
        if (step := self.num_timesteps) % EVERY == 0:
            rollreel.evaluate(ENV, self.model, "waiting", seeds=SEEDS, checkpoint=step, film=FILM)
        return True


def beside(run: str, film: object) -> BaseCallback:
    return rollreel.sb3.RollreelCallback(ENV, run, every=EVERY, seeds=SEEDS, film=film)


def train(steps: int, callback: BaseCallback | None) -> tuple[list[bytes], dict[str, float]]:
    """The weights, and the seconds spent in the callback."""
    spent = dict.fromkeys(["steps", "steps' CPU", "end", "end's CPU"], 0.0)

    def timed(method: Callable[[], object], wall: str, cpu: str) -> Callable[[], object]:
        def call() -> object:
            start, own = time.perf_counter(), time.thread_time()
            result = method()
            spent[wall] += time.perf_counter() - start
            spent[cpu] += time.thread_time() - own
            return result

        return call

    if callback:
        callback.on_step = timed(callback.on_step, "steps", "steps' CPU")
        callback.on_training_end = timed(callback.on_training_end, "end", "end's CPU")
    model = PPO("MlpPolicy", ENV, seed=0, device="cpu").learn(steps, callback)
    return [each.numpy().tobytes() for each in model.policy.state_dict().values()], spent


def report(rounds: int) -> None:
    expected, _ = train(rounds * EVERY, None)
    for run, title, callback in [
        ("unfilmed", "The callback, filming nothing", beside("unfilmed", "none")),
        ("beside", "The callback", beside("beside", FILM)),
        ("waiting", "evaluate() in a callback", Waiting()),
    ]:
        weights, spent = train(rounds * EVERY, callback)
        wall, cpu, end, _ = spent.values()
        videos = len(rollreel.find_episodes(run=run, where="video=ready"))
        print(
            f"{title}: training stands for {wall / rounds:.2f} s an evaluation "
            f"({cpu / rounds:.2f} s of its own CPU), and {end:.2f} s at the end; {videos} videos"
        )
        if weights != expected:
            raise SystemExit("The weights differ from those without a callback.")
    print(f"After {rounds} evaluations of {SEEDS} seeds, all have the weights of plain training.")


def main(rounds: int = 4) -> None:
    warm_up()
    torch.set_num_threads(1)
    with scratch() as folder:
        settings = clean_settings() | {"ROLLREEL_HOME": str(folder)}
        with mock.patch.dict(os.environ, settings, clear=True):
            report(rounds)


if __name__ == "__main__":
    main()
