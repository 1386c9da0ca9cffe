"""A player that takes the centre, then a corner, against a random opponent."""

import numpy as np
from pettingzoo.classic.tictactoe import tictactoe

import rollreel

env = tictactoe.env(render_mode="rgb_array")
env = rollreel.RecordEpisodes(
    env,
    run="tictactoe",
    film={"success": 2, "failure": 2},
    outcome="winner",
    agent="player_1",
    size=400,
)
random = np.random.default_rng(0)

for seed in range(30):
    env.reset(seed=seed)
    for agent in env.agent_iter():
        observation, _, terminated, truncated, _ = env.last()
        free = np.flatnonzero(observation["action_mask"])
        if terminated or truncated:
            env.step(None)
        elif agent == "player_1":
            env.step(next(square for square in (4, 0, 2, 6, 8, 1, 3, 5, 7) if square in free))
        else:
            env.step(random.choice(free))

env.close()
