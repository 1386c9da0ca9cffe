"""What logging every episode costs Stable-Baselines3's PPO, beside the same training without."""

from measure import Cost, measure
from training_loop import compare

TRAINER = """
import gymnasium as gym, torch
from stable_baselines3 import PPO
torch.set_num_threads(1)
env = gym.make("LunarLander-v3")
{wrap}
PPO("MlpPolicy", env, seed=0, device="cpu").learn({steps})
env.close()
"""


def train(wrap: str, steps: int) -> Cost:
    return measure("-c", TRAINER.format(wrap=wrap, steps=steps), core=0)


def main(steps: int = 51_200, pairs: int = 1) -> None:
    compare(train, steps, pairs)


if __name__ == "__main__":
    main()
