import pytest
from pettingzoo.classic.rps import rps
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.test import api_test, parallel_api_test

from rollreel import RecordEpisodes, find_episodes
from tests.support.painted import decode

ROCK, PAPER = 0, 1


@pytest.mark.slow
def test_parallel_agents_have_their_own_actions_rewards_and_returns():
    env = RecordEpisodes(rps.parallel_env(max_cycles=3), run="a", film="none", outcome="winner")
    env.reset(seed=5)
    for move in PAPER, ROCK, PAPER:
        env.annotate("player_1", value=move)
        env.step({"player_0": ROCK, "player_1": move})
    env.close()
    [episode] = find_episodes()
    assert (episode.env, episode.seed, episode.length, episode.ended) == (
        "rps_v2",
        "5",
        3,
        "truncated",
    )
    assert (episode.agents, episode.return_) == ({"player_0": -2, "player_1": 2}, 0)
    assert (episode.outcome, episode.reason) == ("unknown", "player_1_win")
    second = episode.trace.to_json()["agents"]["player_1"]
    assert (second["actions"], second["rewards"]) == ([1, 0, 1], [1, 0, 1])
    assert second["signals"] == {"value": [1, 0, 1, None]}


def test_turns_count_moves_and_the_named_agent_decides():
    env = tictactoe.env(render_mode="rgb_array")
    env = RecordEpisodes(env, run="a", outcome="winner", agent="player_2", size=200)
    env.reset()
    moves = iter([0, 3, 1, 4, 2])
    for _ in env.agent_iter():
        env.step(None if env.last()[2] else next(moves))
    env.close()
    [episode] = find_episodes()
    assert (episode.outcome, episode.reason, episode.ended) == (
        "failure",
        "player_1_win",
        "terminated",
    )
    assert (episode.return_, episode.length, len(decode(episode.video_path()))) == (-1, 5, 6)
    assert episode.trace.to_json()["agents"]["player_2"]["actions"] == [None, 3, None, 4, None]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_wrappers_pass_pettingzoos_own_checks():
    for check, env in (api_test, rps.env()), (parallel_api_test, rps.parallel_env()):
        env = RecordEpisodes(env, run=check.__name__, film="none")
        check(env, num_cycles=20)
        env.close()
        assert 15 * (2 if check is api_test else 1) in {
            each.length for each in find_episodes(run=check.__name__)
        }


def test_an_unknown_agent_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'player_"):
        RecordEpisodes(rps.env(), run="a", film="none", agent="player1")
