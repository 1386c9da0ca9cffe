"""From a policy to a success rate with a few videos, beside filming everything with RecordVideo."""

from measure import measure, scratch

RECORD = [
    *("-m", "rollreel", "record", "LunarLander-v3", "--env-arg", "enable_wind=true"),
    *("--policy", "rollreel.demo.policies:land"),
]
RECORD_VIDEO = """
import pathlib
import gymnasium as gym
from gymnasium.envs.box2d.lunar_lander import heuristic

env = gym.make("LunarLander-v3", enable_wind=True, render_mode="rgb_array")
env = gym.wrappers.RecordVideo(env, "videos", lambda _: True, disable_logger=True)
by_outcome = {{True: [], False: []}}
for seed in range({episodes}):
    observation, _ = env.reset(seed=seed)
    done = False
    while not done:
        observation, reward, terminated, truncated, _ = env.step(heuristic(env, observation))
        done = terminated or truncated
    by_outcome[reward == 100].append(seed)
env.close()
for seed in by_outcome[True][5:] + by_outcome[False][5:]:
    pathlib.Path(f"videos/rl-video-episode-{{seed}}.mp4").unlink()
"""


def five_of_each(episodes: int = 200) -> None:
    seconds = {}
    choice = ["--run", "a", "--seeds", f"0-{episodes - 1}", "--film", "success=5,failure=5"]
    for name, arguments in [
        ("rollreel", [*RECORD, *choice]),
        ("RecordVideo", ["-c", RECORD_VIDEO.format(episodes=episodes)]),
    ]:
        with scratch() as folder:
            seconds[name] = measure(*arguments, folder=folder).seconds
            print(f"  {name}: {seconds[name]:.1f} s, {len(list(folder.rglob('*.mp4')))} videos")
    ratio = seconds["RecordVideo"] / seconds["rollreel"]
    print(f"{episodes} LunarLander episodes with 5 + 5 on film: {ratio:.1f} times as fast.")


if __name__ == "__main__":
    five_of_each()
