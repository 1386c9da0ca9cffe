import gymnasium as gym
import pytest

from rollreel import RecordEpisodes, RollreelWarning, find_episodes
from rollreel.library.maintenance.runs import delete_run
from rollreel.library.runs import get_run_id
from tests.support import odd_envs
from tests.support.commands import wait_for
from tests.support.loops import filmed, frames, painted, play
from tests.support.painted import PaintedEnv

pytestmark = pytest.mark.slow


class CountRenders(gym.Wrapper):
    renders = 0

    def render(self):
        self.renders += 1
        return super().render()


def hidden(**options):
    return gym.make(odd_envs.HIDDEN, render_mode="rgb_array", **options)


def test_quotas_are_filled_by_replay_for_each_checkpoint_and_the_trainer_draws_nothing():
    counter = CountRenders(painted())
    with RecordEpisodes(
        counter, run="a", film={"success": 1, "failure": 2, "min_length": 7}
    ) as env:
        for checkpoint in 0, 100:
            env.checkpoint = checkpoint
            play(env, range(10))
    assert [(each.checkpoint, int(each.seed)) for each in filmed()] == [
        (c, s) for c in (0, 100) for s in (2, 3, 5)
    ]
    assert frames(filmed()[1]) == [(3, step) for step in range(9)]
    assert len(filmed()[1].trace.observations) == 9
    assert counter.renders == 0


def test_a_quota_can_count_for_each_stretch_of_training():
    with RecordEpisodes(
        painted(length=5, render_mode=None), run="a", film={"failure": 1, "every": 20}
    ) as env:
        play(env, range(12))
    assert [int(each.seed) for each in filmed()] == [1, 5, 9]


def test_an_environment_that_does_not_replay_is_filmed_live():
    with RecordEpisodes(hidden(), run="a", film={"success": 1, "failure": 2}) as env:
        play(env, range(8))
    assert [int(each.seed) for each in filmed()] == [1, 2, 3]
    assert frames(filmed()[0]) == [(1, step) for step in range(7)]


def test_a_replay_that_fails_later_gives_its_place_back():
    with RecordEpisodes(hidden(honest=1), run="a", film={"failure": 1}) as env:
        play(env, [0, 1])
        wait_for(lambda: "failed" in _states())
        wait_for(lambda: play(env, [3]) or "ready" in _states())
    assert [each.seed for each in filmed()] == ["3"]


def _states():
    try:
        return {each.video.state for each in find_episodes()}
    except LookupError:
        return set()


def test_a_success_that_does_not_come_stops_costing_until_it_does():
    counter = CountRenders(PaintedEnv(length=2, render_mode="rgb_array"))
    with RecordEpisodes(counter, run="a", film={"success": 1, "attempts": 3}) as env:
        play(env, [1] * 50)
        assert counter.renders == 3 * 3
        play(env, [0, 2, 4])
    assert [each.seed for each in filmed()] == ["2"]


def test_sub_environments_share_one_quota():
    make = lambda: RecordEpisodes(painted(length=3), run="a", film={"success": 2, "failure": 3})  # noqa: E731
    envs = gym.vector.AsyncVectorEnv([make] * 3)
    envs.reset(seed=0)
    for _ in range(20):
        envs.step([0] * 3)
    envs.close()
    assert [each.outcome for each in filmed(sort="outcome")] == ["failure"] * 3 + ["success"] * 2


def test_sixty_four_environments_run_few_encoders():
    make = lambda: RecordEpisodes(painted(length=2), run="a", max_encoders=3)  # noqa: E731
    envs = gym.vector.SyncVectorEnv([make] * 64)
    with pytest.warns(RollreelWarning, match="max_encoders"):
        envs.reset(seed=0)
    envs.step([0] * 64), envs.step([0] * 64)
    envs.close()
    assert (len(find_episodes()), len(filmed())) == (64, 3)


def test_a_new_run_under_a_deleted_name_has_its_quotas_whole(library):
    for _ in range(2):
        with RecordEpisodes(painted(render_mode=None), run="a", film={"success": 1}) as env:
            play(env, range(2))
        assert len(filmed()) == 1
        delete_run(library, get_run_id(library, "a"))
