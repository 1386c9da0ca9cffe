import copy
import inspect
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import rollreel
from rollreel import RecordEpisodes, find_episodes
from rollreel.library.jobs import get_recipe
from rollreel.library.runs import list_configs
from rollreel.library.stats.run_lists import list_runs
from rollreel.rollout.replay import replays_exactly
from tests.support.loops import filmed, frames, painted, play
from tests.support.painted import PaintedEnv, decode


def record(env, seeds, **options):
    with RecordEpisodes(env, **{"run": "a"} | options) as recorded:
        play(recorded, seeds)
    return find_episodes()


def test_every_episode_is_stored_and_gymnasiums_schedule_is_filmed(each_database):
    episodes = record(painted(), range(30))
    assert [(e.seed, e.length, e.return_) for e in episodes] == [
        (str(s), 5 + s % 7, 5 + s % 7) for s in range(30)
    ]
    assert [each.outcome for each in episodes[:2]] == ["success", "failure"]
    assert [int(each.seed) for each in filmed()] == [0, 1, 8, 27]
    assert frames(episodes[8]) == [(8, step) for step in range(7)]
    assert episodes[2].video.state == "renderable"
    assert episodes[2].trace.last_observation.tolist() == [2, 7]
    assert pd.DataFrame(episodes).groupby("outcome").size().to_dict() == {
        "success": 15,
        "failure": 15,
    }


@pytest.mark.parametrize(
    ("film", "seeds"), [("all", [0, 1, 2, 3]), ("none", []), (3, [0, 3]), (lambda n: n == 2, [2])]
)
def test_schedules(film, seeds):
    record(painted(), range(4), film=film)
    assert [int(each.seed) for each in filmed()] == seeds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": ""}, "needs a name"),
        ({"film": "some"}, "film is 'some'"),
        ({"film": 0}, "whole number from 1"),
        ({"film": {"sucess": 1}}, "Did you mean 'success'"),
        ({"fps": -1}, "fps must be"),
        ({"agent": "player_1"}, "agent is for PettingZoo"),
        ({"outcome": 3}, "outcome must be"),
        ({"checkpoint": "best"}, "checkpoint must be"),
    ],
)
def test_a_bad_argument_fails_in_the_constructor(options, message):
    with pytest.raises(ValueError, match=message):
        RecordEpisodes(painted(), **{"run": "a"} | options)


def test_a_misspelt_argument_is_refused_by_name():
    with pytest.raises(TypeError, match="'strid'"):
        RecordEpisodes(painted(), run="a", strid=2)


@pytest.mark.parametrize(
    "name",
    [
        "RecordEpisodes",
        "RecordVectorEpisodes",
        "open_run",
        "find_episodes",
        "summarise",
        "compare",
        "export_clip",
    ],
)
def test_every_parameter_is_named_and_documented(name):
    function = getattr(rollreel, name)
    for each in inspect.signature(function).parameters.values():
        assert each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        assert f"\n    {each.name}: " in inspect.getdoc(function)


def test_its_spec_makes_it_again_with_the_same_options():
    with RecordEpisodes(gym.make("CartPole-v1"), run="a", film="none", task="balance") as env:
        spec = gym.envs.registration.EnvSpec.from_json(env.spec.to_json())
    with gym.make(spec) as again:
        again.reset(seed=0)
        again.step(0)
    assert [(each.run, each.task) for each in find_episodes()] == [("a", "balance")]


def test_an_environment_that_cannot_render_is_refused_unless_nothing_is_filmed_live():
    with pytest.raises(ValueError, match="render_mode='rgb_array'"):
        RecordEpisodes(painted(render_mode=None), run="a")
    with pytest.raises(ValueError, match="render_mode='rgb_array'"):
        RecordEpisodes(PaintedEnv(), run="a", film={"failure": 1})
    [episode] = record(PaintedEnv(), [0], film="none")
    assert (episode.env, episode.video.state) == ("PaintedEnv", "none")
    assert "not made by gym.make" in episode.video.cause


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|Steps are not recorded)")
def test_it_is_a_proper_wrapper_that_can_be_copied_in_mid_episode():
    with RecordEpisodes(gym.make("CartPole-v1"), run="a", film="none", outcome="return>9") as env:
        check_env(env, skip_render_check=True, skip_close_check=True)
        assert [each.name for each in env.spec.additional_wrappers] == ["RecordEpisodes"]
    with RecordEpisodes(painted(), run="b", film="all", outcome="return>9") as env:
        env.reset(seed=0)
        env.step(0)
        for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
            twin.step(1)
            twin.close()
        env.step(0)
    assert [each.trace.actions.tolist() for each in find_episodes(run="b")] == [[0, 0]]


def test_resets_leave_no_empty_episode_and_a_cut_one_plays_without_failing():
    with RecordEpisodes(painted(), run="a", film="all") as env:
        env.reset(seed=9)
        env.reset(seed=1)
        env.step(0), env.step(0)
        play(env, [2**127, None])
        env.reset()
    cut, huge, unseeded = find_episodes()
    assert (cut.ended, cut.outcome, cut.length) == ("interrupted", "unknown", 2)
    assert frames(cut) == [(1, 0), (1, 1), (1, 2)]
    assert (huge.seed, unseeded.seed) == (str(2**127), None)


def test_signals_parameters_checkpoint_and_config(library):
    options = {
        "config": {"rate": np.float32(0.5), "net": object},
        "params": lambda env, info: {"goal": env.unwrapped.episode},
        "outcome": lambda e: rollreel.Outcome(e.params["mass"] > 1, "blue_win", {"alive": 0.5}),
        "info_keys": ["is_success"],
        "action_names": ["left", "right"],
    }
    with RecordEpisodes(painted(length=3), run="a", film="none", **options) as env:
        env.reset(seed=4)
        env.checkpoint = 1e6
        env.set_params(mass=2.5)
        plan = np.zeros((2, 2))
        for step in range(3):
            plan += 1
            env.annotate(value=np.array([step]), plan=plan, subgoal="door" if step == 1 else None)
            env.step(np.int64(1))
            env.checkpoint = 7
    [episode] = find_episodes(where=["goal=4", "mass>2", "alive=0.5"])
    assert (episode.checkpoint, episode.outcome, episode.reason) == (10**6, "success", "blue_win")
    trace = episode.trace.to_json()
    assert trace["signals"] == {
        "value": [0, 1, 2, None],
        "plan": [[[n, n], [n, n]] for n in (1, 2, 3)] + [[[None, None], [None, None]]],
        "subgoal": [None, "door", None, None],
        "is_success": [None, None, None, 1],
    }
    assert (trace["actions"], trace["labels"]) == ([1, 1, 1], {"action": ["left", "right"]})

    record(painted(), [0], config={"rate": 0.1})
    later, first = list_configs(library, list_runs(library)[0].id)
    assert (later.config, first.config["rate"]) == ({"rate": 0.1}, 0.5)
    assert first.provenance["packages"]["gymnasium"] == gym.__version__
    assert len(find_episodes()) == 2


@pytest.mark.slow
def test_the_run_records_the_scripts_commit(library, tmp_path):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    (tmp_path / "train.py").write_text(
        "import rollreel\nwith rollreel.open_run('a') as r: r.episode().finish(True)"
    )
    for command in ["init", "-q"], ["add", "train.py"], ["commit", "-qm", "Train"]:
        subprocess.run([*git, *command], check=True)
    subprocess.run([sys.executable, "train.py"], check=True)
    [config] = list_configs(library, list_runs(library)[0].id)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert (config.provenance["git_commit"], config.provenance["git_changed"]) == (head, False)


def test_a_stride_keeps_the_speed_and_the_last_step():
    [episode] = record(painted(length=7), [0], stride=3, fps=60, size=80)
    assert [step for _, step in frames(episode)] == [0, 3, 6, 7]
    video = episode.video
    assert (video.fps, video.stride, video.last_step, video.width) == (20, 3, 7, 80)


def test_filming_by_hand():
    with RecordEpisodes(painted(length=5), run="a", film="none") as env:
        env.reset(seed=0)
        env.step(0), env.step(0)
        env.start_filming()
        env.step(0), env.step(0), env.step(0)
        env.reset(seed=1)
        env.step(0)
        env.stop_filming()
        env.step(0)
        play(env, [2])
    first, second = filmed()
    assert (frames(first), first.video.first_step) == ([(0, step) for step in (2, 3, 4, 5)], 2)
    assert (frames(second), second.length) == ([(1, 0), (1, 1)], 2)


class Lives(gym.Wrapper):
    """Ends an episode every second step, and resets the game only when it is over."""

    is_over = True

    def reset(self, **options):
        return self.env.reset(**options) if self.is_over else (self.env.step(0)[0], {})

    def step(self, action):
        observation, reward, self.is_over, truncated, info = self.env.step(action)
        return observation, reward, self.is_over or observation[1] % 3 == 2, truncated, info


def test_the_return_is_raw_and_the_game_whole_under_other_wrappers():
    scaled = gym.wrappers.TransformReward(Lives(painted(length=8)), lambda reward: reward / 100)
    with RecordEpisodes(scaled, run="a", film="all") as env:
        play(env, [4, None, None])
    [game] = find_episodes()
    assert (game.return_, game.length, game.ended, game.warnings) == (8, 6, "terminated", [])
    assert [step for _, step in frames(game)] == [0, 1, 2, 4, 5, 7, 8]


def test_the_return_is_raw_however_deep_the_scaling_lies():
    buried = gym.wrappers.OrderEnforcing(gym.wrappers.ClipReward(PaintedEnv(), 0, 0.5))
    assert [each.return_ for each in record(buried, [0, 1], film="none")] == [5, 6]


def test_wrappers_still_reach_the_environment_under_them():
    class Own(PaintedEnv):
        def reset(self, *, seed=None, level=0):
            self.level = level
            return super().reset(seed=seed)

    class Reaching(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            self.env.length = self.env.last_seed + 3
            return self.env.reset(seed=seed, level=1)

    assert [each.length for each in record(Reaching(Own()), [4, 0], film="none")] == [2, 7]


@pytest.mark.parametrize(
    "result",
    [
        (np.zeros(4), np.ones(4), np.zeros(4, bool), np.zeros(4, bool), {}),
        (0, 1.0, False, {}),
        (0, None, None, None, None),
        ([np.zeros(1), np.zeros(2)], [1, 2], [False, True], False, [{}, {}]),
    ],
)
@pytest.mark.filterwarnings("ignore::rollreel.RollreelWarning")
def test_a_result_of_any_form_passes_through(result):
    class Odd(PaintedEnv):
        def reset(self, *, seed=None, options=None):
            return super().reset()

        def step(self, action):
            return super().step(action) if self.steps < 2 else result

    with RecordEpisodes(Odd(), run="a", film="none") as env:
        env.reset(seed=[1, 2])
        env.step(0), env.step(0)
        assert all(env.step(action) is result for action in (0, 0, object(), [[1], [1, 2]]))


def test_a_vector_with_environments_of_its_own_is_refused_with_the_cure():
    with pytest.raises(ValueError, match="Wrap each of those, or use RecordVectorEpisodes"):
        RecordEpisodes(gym.vector.SyncVectorEnv([PaintedEnv]), run="a", film="none")


@pytest.mark.parametrize("reward", [np.nan, np.inf])
def test_a_reward_that_is_not_finite_is_flagged_and_sorts_last(reward, library):
    class Wild(PaintedEnv):
        def step(self, action):
            result = super().step(action)
            return result[0], reward if self.episode == 0 else 1, *result[2:]

    record(Wild(length=2), [0, 1], film="none")
    tame, wild = find_episodes(sort="-return")
    assert (tame.return_, wild.return_, wild.trace.to_json()["rewards"]) == (2, None, [None, None])
    assert "not a finite number" in wild.warnings[0]
    assert list_runs(library)[0].result.returns.mean == 2


def test_frames_are_those_that_the_environment_drew():
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    [episode] = record(env, [3])
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    env.reset(seed=3)
    for _ in range(episode.length):
        env.step(0)
    assert np.abs(decode(episode.video_path())[-1] - env.render().astype(int)).mean() < 1.5


@pytest.mark.slow
def test_wrapping_loads_nothing_heavy():
    program = (
        "import sys, gymnasium as gym, rollreel;"
        "env = rollreel.RecordEpisodes(gym.make('CartPole-v1'), run='a', film='none');"
        "env.reset(); env.step(0); env.close(); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"fastapi", "dbos", "scipy", "sqlalchemy", "pydantic", "torch"}
    assert len(find_episodes()) == 1


def test_an_action_that_the_environment_refuses_is_not_part_of_the_episode():
    with rollreel.RecordEpisodes(gym.make("CartPole-v1"), run="a", film="none") as env:
        env.reset(seed=0)
        env.step(1)
        with pytest.raises(AssertionError):
            env.step(7)
        last, *_ = env.step(0)
    (episode,) = rollreel.find_episodes()
    assert (episode.ended, episode.return_) == ("interrupted", 2)
    assert list(episode.trace.actions) == [1, 0]
    assert list(episode.trace.last_observation) == list(last)


@pytest.mark.parametrize("as_action", [int, np.int64])
def test_two_recorders_of_one_fast_loop_store_the_same(as_action):
    direct = RecordEpisodes(gym.make("Acrobot-v1", max_episode_steps=700), "direct", film="none")
    actions = [as_action(step // 200 % 3) for step in range(1000)]
    with RecordEpisodes(direct, "above", film="none") as above:
        above.reset(seed=0)
        for step, action in enumerate(actions):
            if step == 300:
                direct.annotate(value=1.0)
                above.annotate(value=1.0)
            last, _, _, truncated, _ = above.step(action)
            if truncated:
                above.reset(seed=1)

    episodes = find_episodes(run="direct")
    assert [(each.length, each.return_) for each in episodes] == [(700, -700), (300, -300)]
    assert [action for each in episodes for action in each.trace.actions] == actions
    assert episodes[0].trace.signals["value"][300] == 1
    assert episodes[1].trace.last_observation.tolist() == last.tolist()
    for ours, theirs in zip(episodes, find_episodes(run="above"), strict=True):
        assert ours.trace.to_bytes() == theirs.trace.to_bytes()


@pytest.mark.parametrize("steps", [100, 700])
def test_a_fast_loop_that_nobody_looks_at_replays_exactly(library, steps):
    with RecordEpisodes(gym.make("MountainCar-v0", max_episode_steps=700), "a", "none") as env:
        env.reset(seed=0)
        for step in range(steps):
            env.step(step % 3)
    [episode] = find_episodes()
    assert episode.trace.actions.tolist() == [step % 3 for step in range(steps)]
    assert replays_exactly(get_recipe(library, episode.id), episode.trace)
