"""The example user's own code: an environment with tiny frames, and policies for it."""

import gymnasium as gym
import numpy as np


class Corridor(gym.Env):
    """Walk right to the door. A step left of the start falls off."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(-1, 8, (1,), np.float32)

    def __init__(self, door=5, render_mode=None):
        self.door, self.render_mode = door, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 1 + (seed or 0) % 2
        return np.float32([self.place]), {"gap": self.door - self.place}

    def step(self, action):
        self.place += 1 if action else -1
        is_out, gap = self.place == self.door, self.door - self.place
        is_over = is_out or self.place < 0
        info = {"gap": gap} | ({"is_success": is_out} if is_over else {})
        return np.float32([self.place]), 1.0 if is_out else -0.1, is_over, False, info

    def render(self):
        frame = np.full((8, 8, 3), 90, np.uint8)
        frame[:, self.place + 1] = 240
        return frame


gym.register("Corridor-v0", entry_point="corridor:Corridor", max_episode_steps=20)


def forwards(observation):
    return 1


def backwards(observation):
    return 0


def broken(observation):
    if observation[0] == 3:
        raise ValueError("the policy has no answer here")
    return 1
