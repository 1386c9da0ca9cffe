"""PPO on four subprocess environments: every training episode, and an evaluation now and then."""

import argparse
from functools import partial

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

import rollreel

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--timesteps", type=int, default=40_000)
    args = parser.parse_args()

    record = partial(rollreel.RecordEpisodes, run="ppo-training", film={"failure": 1}, config=args)
    envs = make_vec_env("CartPole-v1", n_envs=4, wrapper_class=record, vec_env_cls=SubprocVecEnv)
    envs = VecNormalize(envs)

    evaluation = rollreel.sb3.RollreelCallback("CartPole-v1", run="ppo", every=args.timesteps // 4)
    PPO("MlpPolicy", envs, n_steps=128, seed=0).learn(args.timesteps, callback=evaluation)
    envs.close()
    print(*evaluation.evaluations, sep="\n")
