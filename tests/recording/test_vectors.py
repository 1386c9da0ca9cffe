import contextlib
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics

from rollreel import RecordEpisodes, RecordVectorEpisodes, RollreelWarning, find_episodes
from tests.support.commands import PAINTED
from tests.support.loops import filmed, frames
from tests.support.painted import PaintedEnv, paint

make = partial(gym.make, PAINTED, render_mode="rgb_array", length=3)


def make_recorded():
    return RecordEpisodes(make(), run="a", film="all")


def drive(envs, mode):
    """Two environments, two episodes each."""
    envs.reset(seed=[10, 21])
    for _ in range(7 if mode is AutoresetMode.NEXT_STEP else 6):
        _, _, terminated, _, _ = envs.step(np.array([0, 1]))
        if mode is AutoresetMode.DISABLED and terminated.any():
            envs.reset(options={"reset_mask": terminated})
    envs.close()


def check(shown_steps):
    videos = {each.id: frames(each) for each in find_episodes()}
    episodes = {videos[each.id][0][0]: each for each in find_episodes()}
    assert {number: each.seed for number, each in episodes.items()} == {
        10: "10",
        11: None,
        21: "21",
        22: None,
    }
    for number, each in episodes.items():
        assert (each.length, each.return_, each.ended) == (3, 3, "terminated")
        assert each.outcome == ("failure" if number % 2 else "success")
        assert videos[each.id] == [(number, step) for step in range(shown_steps)]
        assert each.trace.actions.tolist() == [int(number > 20)] * 3
        assert each.trace.last_observation.tolist() == [number, 3]
    return episodes.values()


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_sub_environment_in_each_mode(mode):
    drive(SyncVectorEnv([make_recorded] * 2, autoreset_mode=mode), mode)
    check(shown_steps=4)


@pytest.mark.slow
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_sub_environments_in_processes_started_after_recording_began(context):
    with RecordEpisodes(make(), run="parent", film="all") as own:
        own.reset(seed=7)
        own.step(0)
        envs = AsyncVectorEnv(
            [lambda: RecordEpisodes(make(), run="a", film="all")] * 2, context=context
        )
        own.step(0), own.step(0)
    [parents] = find_episodes()
    assert frames(parents) == [(7, step) for step in range(4)]
    drive(envs, AutoresetMode.NEXT_STEP)
    assert sorted(frames(each)[-1] for each in find_episodes(run="a")) == [
        (n, 3) for n in (10, 11, 21, 22)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
def test_the_vector_wrapper_under_reward_scaling(mode):
    envs = gym.wrappers.vector.ClipReward(SyncVectorEnv([make] * 2, autoreset_mode=mode), 0, 0.1)
    drive(RecordVectorEpisodes(envs, run="a", film="all"), mode)
    check(shown_steps=4)


@pytest.mark.slow
def test_the_vector_wrapper_says_when_the_last_frame_cannot_be_had():
    envs = SyncVectorEnv([make] * 2, autoreset_mode=AutoresetMode.SAME_STEP)
    with pytest.warns(RollreelWarning, match="lacks the last frame") as warned:
        drive(RecordVectorEpisodes(envs, run="a", film="all"), AutoresetMode.SAME_STEP)
    assert len(warned) == 1
    assert all("lacks the last frame" in each.warnings[0] for each in check(shown_steps=3))


@pytest.mark.slow
def test_scaling_inside_the_sub_environments_is_bypassed_or_refused():
    makers = [lambda: gym.wrappers.NormalizeReward(make())] * 2
    envs = RecordVectorEpisodes(SyncVectorEnv(makers), run="a", film="all")
    drive(envs, AutoresetMode.NEXT_STEP)
    check(shown_steps=4)
    with (
        contextlib.closing(AsyncVectorEnv(makers, context="fork")) as envs,
        pytest.raises(ValueError, match=r"^NormalizeReward may hide.*Wrap each"),
    ):
        RecordVectorEpisodes(envs, run="b")


@pytest.mark.slow
def test_harmless_wrappers_in_other_processes_are_accepted():
    makers = [lambda: RecordEpisodeStatistics(gym.wrappers.FlattenObservation(make()))] * 2
    envs = RecordVectorEpisodes(AsyncVectorEnv(makers, context="fork"), run="a", film="all")
    drive(envs, AutoresetMode.NEXT_STEP)
    check(shown_steps=4)


@pytest.mark.slow
def test_environments_in_other_processes_are_not_drawn_without_a_render_mode():
    class Blind(PaintedEnv):
        def render(self):
            raise RuntimeError("no render mode")

    envs = AsyncVectorEnv([make, lambda: Blind(length=3)], context="fork")
    envs = RecordVectorEpisodes(envs, run="a", film="all")
    drive(envs, AutoresetMode.NEXT_STEP)
    assert len(find_episodes(where="ended=terminated")) == 4
    assert sorted(frames(each)[-1] for each in filmed()) == [(10, 3), (11, 3)]


def test_the_step_that_resets_a_lost_life_is_none_of_the_episodes():
    class LosingLife(gym.Wrapper):
        def step(self, action):
            observation, reward, terminated, *rest = self.env.step(action)
            return observation, reward, terminated or observation[1] == 1, *rest

        def reset(self, **given):
            is_alive = self.unwrapped.steps == 1
            return (self.unwrapped.observe(), {}) if is_alive else self.env.reset(**given)

    envs = RecordVectorEpisodes(SyncVectorEnv([lambda: LosingLife(make())]), "a", "none")
    envs.reset(seed=0)
    for number, action in enumerate([1, 1, 0, 1]):
        envs.annotate(value=[number])
        envs.step(np.array([action]))
    envs.close()
    [episode] = find_episodes()
    assert (episode.return_, episode.trace.actions.tolist()) == (3, [1, 0, 1])
    assert episode.trace.signals["value"][:3].tolist() == [0, 2, 3]


def test_a_vector_that_does_not_say_how_it_resets_must_be_told():
    class Silent(gym.vector.VectorEnv):
        num_envs, metadata = 1, {}

        def reset(self, *, seed=None, options=None):
            self.steps = 0
            return np.zeros((1, 1)), [{}]

        def step(self, actions):
            self.steps += 1
            is_over = self.steps % 5 == 0
            info = {"terminal_observation": [7], "is_success": True} if is_over else {}
            return np.zeros((1, 1)), np.ones(1), np.array([False]), np.array([is_over]), [info]

    with pytest.raises(ValueError, match="Pass autoreset_mode="):
        RecordVectorEpisodes(Silent(), run="a", film="none")
    envs = RecordVectorEpisodes(Silent(), run="a", film="none", autoreset_mode="SameStep")
    envs.reset()
    for _ in range(15):
        envs.step([0])
    envs.close()
    assert [(e.return_, e.outcome, *e.trace.last_observation) for e in find_episodes()] == [
        (5, "success", 7)
    ] * 3


@pytest.mark.slow
def test_a_vectors_own_mode_wins_over_metadata_that_another_has_overwritten():
    envs = SyncVectorEnv([make] * 2)
    envs.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
    drive(RecordVectorEpisodes(envs, run="a", film="all"), AutoresetMode.NEXT_STEP)
    check(shown_steps=4)


def test_steps_and_flags_of_a_batch_under_wrappers_of_the_whole_vector():
    class Meddling(gym.vector.VectorWrapper):
        def step(self, actions):
            self.env.step(actions)
            observations, rewards, terminated, truncated, info = self.env.step(actions)
            terminated[:] = True
            return observations, rewards, terminated, truncated, info

    counted = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("CartPole-v1", 2))
    envs = RecordVectorEpisodes(Meddling(counted), run="a", film="none")
    envs.reset(seed=0)
    for _ in range(20):
        envs.step(np.array([0, 1]))
    envs.close()
    fallen = find_episodes(outcome="failure")
    assert [each.return_ for each in fallen] == list(counted.return_queue) != []


@pytest.mark.slow
def test_a_natively_batched_environment_agrees_with_gymnasiums_own_statistics():
    envs = gym.make_vec("CartPole-v1", 3, "vector_entry_point", render_mode="rgb_array")
    envs = RecordVectorEpisodes(gym.wrappers.vector.RecordEpisodeStatistics(envs), run="a", film=5)
    envs.reset(seed=0)
    for step in range(60):
        envs.annotate(value=np.arange(3), note="same")
        envs.step(np.array([0, 1, step % 2]))
    envs.close()
    episodes = find_episodes(where="ended=terminated")
    assert [each.length for each in episodes] == list(envs.length_queue)
    assert {(each.seed, each.reason) for each in episodes} == {(None, "fell")}
    assert all(each.trace.signals["value"][0] == each.metrics["env_index"] for each in episodes)
    assert {each.video.frames - each.length for each in episodes if each.views} == {1}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::rollreel.RollreelWarning")
def test_a_torch_simulator_that_is_no_vector_env():
    import torch

    class Simulator(gym.Env):
        num_envs, render_mode = 2, "rgb_array"

        def reset(self, *, seed=None, options=None):
            self.state = torch.tensor([[10, 0], [21, 0]])
            return {"policy": self.state}, {}

        def step(self, actions):
            self.state[:, 1] += 1
            done, info = self.state[:, 1] == 3, {}
            if done.any():
                last = {"success": self.state[:, 0] % 2 == 0}
                info = {"final_info": last, "final_observation": {"policy": self.state.clone()}}
                self.state += torch.tensor([1, -3])
            return (
                {"policy": self.state},
                torch.ones(2, requires_grad=True),
                done,
                done & False,
                info,
            )

        def render(self):
            return torch.tensor(np.stack([paint(*each) for each in self.state.tolist()]))

    envs = RecordVectorEpisodes(Simulator(), run="a", film="all")
    envs.reset(seed=[10, 21])
    for _ in range(6):
        envs.step(torch.tensor([0, 1]))
    envs.close()
    check(shown_steps=3)
