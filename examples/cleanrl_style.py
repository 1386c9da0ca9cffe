"""REINFORCE on CartPole in one file, in CleanRL's style. The rollreel lines are marked."""

import argparse

import gymnasium as gym
import torch
from torch import nn

import rollreel

parser = argparse.ArgumentParser()
parser.add_argument("--episodes", type=int, default=400)
parser.add_argument("--learning-rate", type=float, default=0.01)
args = parser.parse_args()

env = gym.make("CartPole-v1", render_mode="rgb_array")
env = rollreel.RecordEpisodes(  # rollreel
    env,
    run="reinforce",
    film={"success": 2, "failure": 2},
    config=args,
    action_names=["left", "right"],
)

torch.manual_seed(0)
network = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2))
optimizer = torch.optim.Adam(network.parameters(), args.learning_rate)

for episode in range(args.episodes):
    env.checkpoint = episode // 50 * 50  # rollreel: quotas count for each checkpoint
    observation, _ = env.reset(seed=episode)
    log_probs, done = [], False
    while not done:
        choices = torch.distributions.Categorical(logits=network(torch.as_tensor(observation)))
        action = choices.sample()
        env.annotate(probs=choices.probs, entropy=choices.entropy())  # rollreel
        observation, _, terminated, truncated, _ = env.step(action.item())
        log_probs.append(choices.log_prob(action))
        done = terminated or truncated

    steps_left = torch.arange(len(log_probs), 0, -1)
    returns = (1 - 0.99**steps_left) / 0.01
    loss = -(torch.stack(log_probs) * (returns - returns.mean())).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

env.close()
