"""A CleanRL-style loop with RecordVectorEpisodes, for Gymnasium 0.29 and later.

It prints the length and return of each finished episode of the run `vector`, as counted by the
sub-environments' own RecordEpisodeStatistics. It needs nothing but Gymnasium, and no pygame.
"""

import gymnasium as gym
import numpy as np

import rollreel

IS_BEFORE_1_0 = gym.__version__.startswith("0.")


class Drawn(gym.Wrapper):
    render_mode = "rgb_array"

    def render(self):
        return np.full((32, 32, 3), 200, np.uint8)


def make_env(index):
    def thunk():
        env = gym.make("CartPole-v1", max_episode_steps=25)
        env = gym.wrappers.RecordEpisodeStatistics(Drawn(env) if index == 0 else env)
        return gym.wrappers.NormalizeObservation(env)

    return thunk


def list_finished(infos):
    if IS_BEFORE_1_0:
        ends = [info["episode"] for info in infos.get("final_info", []) if info]
        return [(end["l"][0], end["r"][0]) for end in ends]
    ends = np.flatnonzero(infos.get("_episode", []))
    return [(infos["episode"]["l"][at], infos["episode"]["r"][at]) for at in ends]


def train(envs):
    envs.action_space.seed(1)
    envs.reset(seed=1)
    for _ in range(70):
        for length, total in list_finished(envs.step(envs.action_space.sample())[4]):
            print(length, total)
    envs.close()


def record(envs):
    """The first episode is filmed."""
    return rollreel.RecordVectorEpisodes(envs, run="vector", film=lambda index: index == 0)


if __name__ == "__main__":
    makers = [make_env(index) for index in range(3)]
    wrappers = gym.wrappers if IS_BEFORE_1_0 else gym.wrappers.vector
    passive = gym.vector.VectorEnvWrapper if IS_BEFORE_1_0 else gym.vector.VectorWrapper
    train(record(gym.vector.SyncVectorEnv(makers)))
    train(record(gym.vector.AsyncVectorEnv(makers)))
    train(passive(record(wrappers.NormalizeReward(passive(gym.vector.SyncVectorEnv(makers))))))
