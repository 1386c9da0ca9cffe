"""PPO on subprocess environments: every training episode, and an evaluation now and then."""

import argparse
from functools import partial

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

import rollreel

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--timesteps", type=int, default=40_000)
    parser.add_argument("--evaluate-every", type=int, default=10_000)
    parser.add_argument("--envs", type=int, default=4)
    args = parser.parse_args()

    record = partial(rollreel.RecordEpisodes, run="ppo-training", film={"failure": 1}, config=args)
    envs = make_vec_env("CartPole-v1", args.envs, wrapper_class=record, vec_env_cls=SubprocVecEnv)
    envs = VecNormalize(envs)

    evaluation = rollreel.sb3.RollreelCallback("CartPole-v1", run="ppo", every=args.evaluate_every)
    PPO("MlpPolicy", envs, n_steps=128, seed=0).learn(args.timesteps, callback=evaluation)
    envs.close()
    print(*evaluation.evaluations, sep="\n")
