"""Branches and rescues, against loops that use Gymnasium alone."""

import contextlib
import dataclasses
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rollreel
from rollreel import limits
from rollreel.analysis.rescues import scan
from rollreel.core.episode import Episode, new_id
from rollreel.core.trace import Trace
from rollreel.demo.policies import land
from rollreel.errors import InputError, RollreelError
from rollreel.library.episodes import find_all, find_recipe, get_trace
from rollreel.library.query import Query
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.loading import policy_of, setup_of
from rollreel.rollout.replay import replays_exactly
from rollreel.rollout.runner import EpisodeRunner
from rollreel.rollout.spec import JobSpec, ParentEpisode
from rollreel.rollout.takeover import Successor, Takeover
from rollreel.worker.takeover_job import describe_parent
from tests.recording.conftest import no_script, storing_in_this_process, sync_process  # noqa: F401
from tests.support.successors import Mirror, balance, topple

OWN = "tests.support.successors:"
STACK = "FrameStackObservation(stack_size=3)"


@pytest.fixture
def spool_writer(tmp_path):
    with contextlib.closing(SpoolWriter(tmp_path / "scratch")) as writer:
        yield writer


def spec_of(policy, **fields):
    named = policy if policy == "random" or "." in policy else OWN + policy
    env = {} if "factory" in fields else {"env": "CartPole-v1"}
    return JobSpec.parse({"run": "a", "policy": named} | env | fields)


@dataclasses.dataclass
class Stored:
    parent: ParentEpisode
    recipe: dict
    trace: Trace
    spool_writer: SpoolWriter

    def taken_over(self, policy, inherits=False, **fields):
        successor = Successor("b", spec_of(policy, **fields), Checkpoint(), inherits)
        return Takeover(self.parent, self.recipe, self.trace, successor, self.spool_writer)


@pytest.fixture
def played(spool_writer):
    """As a job's child plays it."""

    def played(policy, seed=3, **fields):
        spec = spec_of(policy, **fields)
        setup = setup_of(spec, Checkpoint())
        blank = Episode(id=new_id(), run="a", origin="job", created_at=0, seed=seed)
        done = EpisodeRunner(setup, spool_writer).play(
            blank, policy_of(spec, Checkpoint(), setup), film=False, options=spec.reset_options
        )
        facts = {"reason": None, "metrics": {}, "error": None}
        assert not done.episode.error
        episode = dataclasses.replace(done.episode, **facts)
        parent = ParentEpisode(episode=episode, job=spec.to_stored(), folder=str(Path.cwd()))
        return Stored(parent, episode.recipe, Trace.from_bytes(done.trace.to_bytes()), spool_writer)

    return played


@pytest.fixture
def latest(library, spool_writer):
    def latest():
        record = next(find_all(library, Query()))
        stored = find_recipe(library, record.id), get_trace(library, record.id)
        return Stored(describe_parent(library, record), *stored, spool_writer)

    return latest


def by_hand(env, seed, actions, policy):
    """All the actions, the return, and whether it lasted."""
    observation, _ = env.reset(seed=seed)
    taken, total, terminated, truncated = [], 0.0, False, False
    while not (terminated or truncated):
        taken.append(actions[len(taken)] if len(taken) < len(actions) else policy(observation))
        observation, reward, terminated, truncated, _ = env.step(taken[-1])
        total += reward
    return taken, total, not terminated


@pytest.mark.parametrize(
    ("policy", "fields"),
    [
        ("topple", {"reset_options": {"low": -0.1, "high": 0.1}}),
        ("random", {}),
        ("waver", {"action_noise": 0.2, "success": "return>=30"}),
        ("Remember", {"action_repeat": 3, "max_steps": 20, "success": OWN + "lasts"}),
        ("balance_on_stack", {"wrappers": [STACK, "TimeLimit(max_episode_steps=30)"]}),
        ("balance_on_stack", {"factory": OWN + "make_stacked", "max_seconds": 1}),
        ("topple", {"initial_state": [0, 0, 0.05, 0], "wrappers": [OWN + "StopEarly"]}),
        ("push", {"env": "Pendulum-v1", "action_noise": 0.3, "success": "ever(spin > 2)"}),
    ],
)
def test_a_branch_with_the_parents_own_policy_is_the_parent(played, policy, fields):
    stored = played(policy, **fields)
    parent = stored.parent.episode
    own = {key: value for key, value in fields.items() if key != "reset_options"}
    for takeover in stored.taken_over(policy, **own), stored.taken_over(policy, inherits=True):
        for step in 0, 1, parent.length // 2, parent.length:
            branch = takeover.branch(step)
            assert branch.trace.to_json() == stored.trace.to_json()
            for name in "return_", "outcome", "rule", "ended", "params", "warnings":
                assert getattr(branch.episode, name) == getattr(parent, name)
            assert branch.episode.parent == (parent.id, step, "b")
    assert replays_exactly(branch.episode.recipe, branch.trace)


def test_a_rescue_equals_a_plain_loop_at_every_step_tried(played):
    stored = played("topple", seed=0)
    tried, branches = stored.taken_over("balance").rescue()
    actions = by_hand(gym.make("CartPole-v1"), 0, [], topple)[0]
    lasts = [by_hand(gym.make("CartPole-v1"), 0, actions[:k], balance)[2] for k in range(41)]
    assert len(actions) == 41 and tried.rescued and tried.lost and not tried.undecided
    assert all(lasts[k] for k in tried.rescued) and not any(lasts[k] for k in tried.lost)
    assert tried.last_rescue == max(np.flatnonzero(lasts)) == tried.first_loss - 1
    assert [each.episode.outcome for each in branches.values()] == ["success", "failure"]


def test_a_lander_is_rescued_as_in_a_plain_loop(played):
    pytest.importorskip("Box2D")
    lander = {"env": "LunarLander-v3", "success": "return>=200"}
    stored = played("tests.support.faulty_landers:dead_main_engine", **lander)
    tried, _ = stored.taken_over("rollreel.demo.policies:land", **lander).rescue()
    assert tried.rescued and tried.lost
    for step in tried.rescued + tried.lost:
        total = by_hand(gym.make("LunarLander-v3"), 3, stored.trace.actions[:step], land)[1]
        assert (total >= 200) == (step in tried.rescued)


def test_memories_and_stacks_hold_the_earlier_observations(played):
    stored = played("topple")
    angles = stored.trace.observations[:, 2]
    total = stored.taken_over("Remember").branch(10).trace.signals["total"]
    assert total[10] == pytest.approx(angles[:11].sum())
    for fields in {"wrappers": [STACK]}, {"factory": OWN + "make_stacked"}:
        branch = stored.taken_over("balance_on_stack", **fields).branch(10)
        assert branch.trace.signals["before"][10] == angles[8]
        assert replays_exactly(branch.episode.recipe, branch.trace)


@pytest.mark.slow
def test_a_recurrent_sampled_normalised_model_plays_its_own_episode_again(played):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    env = VecNormalize(VecFrameStack(make_vec_env("CartPole-v1", seed=0), 2))
    small = {"lstm_hidden_size": 8, "net_arch": [8]}
    model = RecurrentPPO("MlpLstmPolicy", env, n_steps=32, n_epochs=1, policy_kwargs=small, seed=0)
    model.learn(32).save("model.zip")
    env.save("statistics.pkl")
    fields = {"vecnormalize": "statistics.pkl", "deterministic": False}
    stored = played("model.zip", **fields)
    branch = stored.taken_over("model.zip", **fields).branch(5)
    assert branch.trace.to_json() == stored.trace.to_json()


@pytest.mark.slow
def test_a_branch_goes_on_after_a_lost_life(played):
    pytest.importorskip("ale_py")
    fields = {"factory": OWN + "make_breakout", "max_steps": 160}
    stored = played("random", **fields)
    assert stored.trace.replay["resets"][0] < 150
    assert (
        stored.taken_over("random", **fields).branch(150).trace.to_json() == stored.trace.to_json()
    )


def test_the_world_is_the_parents_whatever_the_policy_was_evaluated_in(played):
    stored = played("topple", env_args={"sutton_barto_reward": True}, max_steps=70)
    branch = stored.taken_over("waver", max_steps=5, action_noise=1, success="return>9").branch(0)
    assert "commanded_action" not in branch.trace.signals
    branch = stored.taken_over("balance", max_steps=5, success="return>9").branch(3).episode
    assert (branch.length, branch.return_, branch.rule) == (70, 0, stored.parent.episode.rule)


def test_the_parents_action_wrapper_stays_behind(played):
    stored = played("topple", wrappers=[OWN + "Mirror"])
    branch = stored.taken_over("balance").branch(2)
    mirrored = 1 - stored.trace.actions[:2]
    assert list(branch.trace.actions) == by_hand(gym.make("CartPole-v1"), 3, mirrored, balance)[0]


def test_actions_of_two_types_make_one_array(played):
    stored = played("waver", success="count(action == 1) > 100")
    branch = stored.taken_over("balance").branch(4)
    assert branch.trace.actions.dtype == np.int64 and branch.episode.outcome == "success"
    assert replays_exactly(branch.episode.recipe, Trace.from_bytes(branch.trace.to_bytes()))


@pytest.mark.parametrize(
    ("theirs", "own", "cause"),
    [
        ({}, {"action_repeat": 2}, "its action repeat is 2, and the episode's is 1"),
        ({}, {"wrappers": [OWN + "Sticky"]}, "give another episode"),
        ({}, {"wrappers": ["Nothing"]}, "Unknown wrapper 'Nothing'"),
        ({}, {"factory": OWN + "make_long_track"}, "changes the environment's x_threshold"),
        ({"wrappers": [OWN + "StopEarly"]}, {}, "would not end as it did"),
    ],
)
def test_setups_that_cannot_be_joined_are_refused(played, theirs, own, cause):
    with pytest.raises(InputError, match=cause):
        played("topple", **theirs).taken_over("balance", **own)


def test_a_replay_that_differs_is_refused(played):
    stored = played("topple")
    stored.recipe["args"]["sutton_barto_reward"] = True
    with pytest.raises(RollreelError, match="The replay differs"):
        stored.taken_over("balance")


def test_a_policy_that_disturbs_the_environments_generator_is_refused(played):
    gusty = {"env": OWN + "Gusty-v0"}
    with pytest.raises(InputError, match="share a random generator"):
        played("topple", **gusty).taken_over("waver", **gusty).branch(10)


def test_a_policy_that_raises_is_neither_a_rescue_nor_a_loss(played):
    stored = played("topple", seed=0)
    tried, _ = stored.taken_over("fail_when_tilted").rescue()
    steep = np.flatnonzero(abs(stored.trace.observations[:, 2]) > 0.1)[0]
    assert max(tried.rescued + tried.lost) < steep
    assert 0 in tried.rescued and 40 in tried.undecided


def train(env, **options):
    """The second episode, whose reset has no seed."""
    with rollreel.RecordEpisodes(env, "loop", "none", **options) as recorded:
        for seed in 1, None:
            actions = by_hand(recorded, seed, [], topple)[0]
    return actions


def test_a_trainers_unseeded_episode_keeps_its_own_time_limit_and_rule(latest):
    actions = train(gym.make("CartPole-v1", max_episode_steps=90), outcome="return>80")
    stored = latest()
    assert list(stored.taken_over("topple").branch(7).trace.actions) == actions
    branch = stored.taken_over("balance_on_stack", wrappers=[STACK]).branch(7)
    assert (branch.episode.length, branch.episode.outcome) == (90, "success")
    assert branch.episode.rule == "return>80" and not branch.episode.warnings
    assert replays_exactly(branch.episode.recipe, branch.trace)
    del stored.trace.replay["limit"]  # as 0.1.0 stored it
    [warning] = stored.taken_over("balance").branch(7).episode.warnings
    assert "registered 500 steps" in warning


def test_a_policy_is_not_played_without_the_action_wrapper_of_its_trainer(latest):
    actions = train(Mirror(gym.make("CartPole-v1")))
    with pytest.raises(InputError, match="with --wrapper"):
        latest().taken_over("topple", inherits=True)
    takeover = latest().taken_over("topple", inherits=True, wrappers=[OWN + "Mirror"])
    assert list(takeover.branch(2).trace.actions) == actions
    train(gym.make("CartPole-v1"))
    assert latest().taken_over("balance", inherits=True).branch(0).episode.outcome == "success"


class Negate(gym.ObservationWrapper):
    def observation(self, observation):
        return -observation


class NegateInPlace(gym.ObservationWrapper):
    def observation(self, observation):
        return np.negative(observation, out=observation)


class NegateAfterReset(Negate):
    def reset(self, **options):
        return self.env.reset(**options)


@pytest.mark.parametrize("wrapper", [Negate, NegateInPlace, NegateAfterReset])
def test_a_policy_is_not_played_without_the_observation_wrapper_of_its_trainer(latest, wrapper):
    actions = train(wrapper(gym.make("CartPole-v1")))
    with pytest.raises(InputError, match=r"changed the episode's observations.*with --wrapper"):
        latest().taken_over("topple", inherits=True)
    named = [f"{__name__}:{wrapper.__name__}"]
    branch = latest().taken_over("topple", inherits=True, wrappers=named).branch(0)
    assert list(branch.trace.actions) == actions and not branch.episode.warnings
    assert latest().taken_over("random", inherits=True).branch(0).episode.length


def test_an_evaluation_of_a_wrapped_environment_is_not_taken_over_bare(latest):
    env = gym.wrappers.ReshapeObservation(gym.make("CartPole-v1"), (2, 2))
    rollreel.evaluate(env, lambda _: 0, "a", seeds=[0], film="none")
    with pytest.raises(InputError, match="changed the episode's observations"):
        latest().taken_over("balance", inherits=True)


def test_a_branch_on_a_trainers_bare_environment_says_so(latest):
    train(gym.wrappers.TransformObservation(gym.make("CartPole-v1"), np.copy, None))
    [warning] = latest().taken_over("balance", inherits=True).branch(0).episode.warnings
    assert "wrappers around RecordEpisodes" in warning


def test_a_rule_that_is_not_at_hand_gives_no_outcome(latest):
    train(gym.make("CartPole-v1"), outcome=lambda episode: episode.length > 600)
    takeover = latest().taken_over("balance")
    branch = takeover.branch(0).episode
    assert (branch.outcome, branch.rule) == ("unknown", None)
    with pytest.raises(InputError, match="cannot be applied here"):
        takeover.rescue()


def test_a_hidden_setting_that_no_replay_restores_is_refused(latest):
    env = gym.make("CartPole-v1")
    env.unwrapped.x_threshold = 1.5
    train(env)
    with pytest.raises(RollreelError, match="x_threshold cannot be restored"):
        latest().taken_over("balance")


def test_an_evaluation_keeps_its_cap(latest):
    rollreel.evaluate("CartPole-v1", topple, "a", seeds=[0], film="none", max_steps=550)
    assert latest().taken_over("balance").branch(1).episode.length == 550


def outcomes(saved):
    return lambda step: "success" if step in saved else "failure"


def test_the_scan_finds_a_late_stretch_that_bisection_misses():
    tried = scan(200, outcomes({*range(40), *range(140, 165), 167}))
    assert (tried.last_rescue, tried.first_loss) == (167, 168)
    assert {39, 140} <= set(tried.rescued) and {40, 139} <= set(tried.lost)
    assert "also loses it from" in tried.describe("b")


def test_a_try_without_an_outcome_is_not_told_as_a_loss():
    tried = scan(10, lambda step: "unknown" if step < 7 else "failure")
    assert "none" not in tried.describe("b") and "7 without an outcome" in tried.describe("b")


def test_the_scan_is_whole_for_short_episodes_and_bounded_for_long_ones():
    assert scan(1, outcomes({0})).rescued == [0]
    assert scan(20, outcomes(())).lost == list(range(20))
    tried = scan(10**7, lambda step: "success" if hash((step,)) % 7 < 3 else "failure")
    assert len(tried.rescued + tried.lost) == limits.MAX_RESCUE_TRIES
