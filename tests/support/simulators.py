"""Stand-ins for batched simulators, which need a GPU, with their buffers overwritten in place.

They follow the sources of Isaac Lab and ManiSkill 3.0.1, which runs only one environment on a CPU.
Episode k of environment i has the number 100 * i + k, and its step t pays t + i.
"""

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector.utils import batch_space

from tests.support.painted import paint


class OnDevice(torch.Tensor):
    """Counts each time that its numbers are read, which on a GPU is a wait."""

    READS = "cpu numpy item tolist __array__ __bool__ __int__ __float__ __index__ __iter__"
    transfers = 0

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        if function.__name__ not in cls.READS.split():
            return super().__torch_function__(function, types, arguments, options)
        OnDevice.transfers += 1
        with torch._C.DisableTorchFunctionSubclass():
            return function(arguments[0].as_subclass(torch.Tensor).clone(), *arguments[1:])


class Simulator(gym.Env):
    metadata = {"render_modes": ["rgb_array", "all"]}
    tensor = torch.Tensor

    def __init__(self, num_envs=3, render_mode="rgb_array", cfg=None):
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = gym.spaces.Box(0, 2**24, (2,))
        self.single_action_space = gym.spaces.Box(-9999, 9999, (2,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.indices = np.arange(num_envs)
        self.numbers, self.steps = 100 * self.indices - 1, np.zeros(num_envs, int)
        self.buffers, self.renders = {}, 0

    def share(self, name, values):
        """The same tensor each time."""
        buffer = self.buffers.setdefault(name, np.array(values))
        buffer[:] = values
        return torch.from_numpy(buffer).as_subclass(self.tensor)

    def restart(self, chosen):
        self.numbers[chosen] += 1
        self.steps[chosen] = 0

    def advance(self, actions):
        self.steps += 1
        actions *= 0
        return self.share("rewards", (self.steps + self.indices).astype(np.float32))

    def observe(self):
        return self.share("state", np.stack([self.numbers, self.steps], 1).astype(np.float32))


class IsaacLab(Simulator):
    """It resets in the step, keeps one dict of extras, and draws a viewport.

    An episode of environment i falls after 3 + i % 4 steps."""

    is_vector_env = True

    @property
    def episode_length_buf(self):
        return self.share("lengths", self.steps)

    def reset(self, seed=None, env_ids=None, options=None):
        self.restart(
            slice(None) if env_ids is None else np.array(torch.as_tensor(env_ids).tolist())
        )
        self.extras = {}
        return {"policy": self.observe()}, self.extras

    def step(self, actions):
        rewards = self.advance(actions)
        fell = self.steps >= 3 + self.indices % 4
        self.extras["log"] = {"height": torch.tensor(0.3).as_subclass(self.tensor)}
        self.extras["success"] = self.share("success", fell & (self.numbers % 2 == 0))
        self.extras["progress"] = self.share("progress", self.steps / 10)
        self.restart(fell)
        flags = self.share("fell", fell), self.share("timed out", fell & False)
        return {"policy": self.observe()}, rewards, *flags, self.extras

    def render(self):
        self.renders += 1
        return paint(self.numbers[0], self.steps[0])


class ManiSkill(Simulator):
    """It never resets itself, and draws every environment.

    Even episodes of environment i succeed at steps 2 + i % 3 and the next. Time is up at 6."""

    @property
    def elapsed_steps(self):
        return self.share("elapsed", self.steps)

    def reset(self, seed=None, options=None):
        chosen = (options or {}).get("env_idx", self.indices)
        self.restart(torch.as_tensor(chosen).as_subclass(torch.Tensor).numpy())
        return self.observe(), self.describe() | {"reconfigure": False}

    def step(self, actions):
        rewards, info = self.advance(actions), self.describe()
        truncated = self.share("truncated", self.steps >= 6)
        return self.observe(), rewards, info["success"].clone(), truncated, info

    def describe(self):
        is_there = np.isin(self.steps - self.indices % 3, (2, 3)) & (self.numbers % 2 == 0)
        return {"elapsed_steps": self.elapsed_steps, "success": self.share("success", is_there)}

    def render(self):
        self.renders += 1
        return self.share("frames", np.stack(list(map(paint, self.numbers, self.steps))))


class ManiSkillVectorEnv(gym.vector.VectorEnv):
    """It has no render mode, and writes its own autoreset mode into the simulator's metadata."""

    def __init__(self, env, ignore_terminations=False):
        self._env, self.ignore_terminations = env, ignore_terminations
        self.num_envs, self.spec = env.unwrapped.num_envs, env.spec
        self.action_space = env.get_wrapper_attr("action_space")
        self.metadata = env.metadata
        self.metadata.update(autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)

    @property
    def unwrapped(self):
        return self._env.unwrapped

    def reset(self, *, seed=None, options=None):
        return self._env.reset(seed=seed, options=options)

    def step(self, actions):
        observations, rewards, terminated, truncated, info = self._env.step(actions)
        if self.ignore_terminations:
            terminated[:] = False
        if (done := (terminated | truncated).as_subclass(torch.Tensor)).any():
            final = {"final_observation": observations.clone(), "_elapsed_steps": done}
            final["final_info"] = {key: value.clone() for key, value in info.items()}
            observations, info = self.reset(options={"env_idx": done.nonzero()[:, 0]})
            info |= final
        return observations, rewards, terminated, truncated, info

    def render(self):
        return self.unwrapped.render()

    def close_extras(self):
        self._env.close()


class CPUGymWrapper(gym.Wrapper):
    """ManiSkill's, which unpacks a batch of one."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = env.unwrapped.single_observation_space

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed, options=options)[0][0].numpy(), {}

    def step(self, action):
        *values, info = self.env.step(action)
        return values[0][0].numpy(), *(each.item() for each in values[1:]), info


for kind in IsaacLab, ManiSkill:
    gym.register(f"Like{kind.__name__}-v0", kind, disable_env_checker=True)
