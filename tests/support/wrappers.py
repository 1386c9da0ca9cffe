"""The wrappers that people write for themselves."""

import gymnasium as gym


class EarlyStop(gym.Wrapper):
    def __init__(self, env, after=3):
        super().__init__(env)
        self.after = after

    def reset(self, **options):
        self.steps = 0
        return self.env.reset(**options)

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.steps += 1
        return observation, reward, terminated or self.steps >= self.after, truncated, info


class Repeat(gym.Wrapper):
    def __init__(self, env, times=2):
        super().__init__(env)
        self.times = times

    def step(self, action):
        total = 0
        for _ in range(self.times):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


class LifeLoss(gym.Wrapper):
    """As Atari's: a life ends every few steps, and a reset then only takes an idle step."""

    def __init__(self, env, every=3):
        super().__init__(env)
        self.every, self.is_over = every, True

    def reset(self, **options):
        self.steps = 0
        if not self.is_over:
            observation, _, terminated, truncated, info = self.env.step(0)
            if not (terminated or truncated):
                return observation, info
        self.is_over = False
        return self.env.reset(**options)

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.is_over, self.steps = terminated or truncated, self.steps + 1
        return observation, reward, terminated or self.steps >= self.every, truncated, info


class ResetAtOnce(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            observation, info = self.env.reset()
        return observation, reward, terminated, truncated, info
