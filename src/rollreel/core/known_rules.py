"""The rules of known environments.

`terminated` alone means nothing to them, and they read the environment's own flags and rewards,
whatever a wrapper made of those.
"""

import functools
import math
import re
from collections.abc import Callable

from rollreel.core.outcomes import FinishedEpisode, Outcome
from rollreel.core.trace import read_flag

UNTOLD = "how it ended was not recorded"

_Judge = Callable[[FinishedEpisode], Outcome]


@functools.cache
def find_known_rule(env: str | None) -> tuple[str, _Judge] | None:
    """The rule's description and its function."""
    name = re.sub(r"-v\d+$", "", (env or "").rpartition(":")[2])
    if rule := _RULES.get("MiniGrid" if name.startswith(("MiniGrid-", "BabyAI-")) else name):
        return rule[0], functools.partial(_judge_if_told, judge=rule[1])
    return None


def is_known_rule(name: str | None) -> bool:
    return any(name == description for description, _ in _RULES.values())


def timeout(episode: FinishedEpisode) -> Outcome:
    if episode.ending.by == "wrapper" and episode.terminated:
        return Outcome(False, "stopped by a wrapper")
    limit = episode.ending.missed_limit
    return Outcome(False, f"timeout before step {limit}" if limit else "timeout")


def survival(episode: FinishedEpisode) -> Outcome:
    ending = episode.ending
    is_stopped = ending.by == "wrapper" and not ending.truncated
    if is_stopped and (ending.missed_limit or not ending.time_limit):
        return Outcome(None, "stopped by a wrapper")
    if ending.by == "caller" and not ending.time_limit:
        return Outcome(None, "stopped by the caller")
    if limit := ending.missed_limit:
        return Outcome(None, f"survived only a shortened limit, not {limit} steps")
    return Outcome(True, "survived")


def _judge_if_told(episode: FinishedEpisode, judge: _Judge) -> Outcome:
    return Outcome(None, UNTOLD) if episode.ending.env_terminated is None else judge(episode)


def _by_last_reward(judge: _Judge) -> _Judge:
    """For environments that terminate either way, and tell which by the reward."""

    def judge_if_terminated(episode: FinishedEpisode) -> Outcome:
        if not episode.ending.env_terminated:
            return timeout(episode)
        if math.isnan(episode.last_reward):
            return Outcome(None, "its last reward is unknown")
        return judge(episode)

    return judge_if_terminated


def _how_far_out(episode: FinishedEpisode) -> float:
    """The distance from the middle, or NaN if the observation was not recorded."""
    try:
        return abs(float(episode.observation[0]))
    except (TypeError, ValueError, LookupError):
        return math.nan


def _stay_up(episode: FinishedEpisode) -> Outcome:
    if episode.params.get("terminate_when_unhealthy") is False:
        return Outcome(None, "falls are not detected")
    return Outcome(False, "fell") if episode.ending.env_terminated else survival(episode)


def _balance(episode: FinishedEpisode) -> Outcome:
    if episode.ending.env_terminated and _how_far_out(episode) > 2.4:
        return Outcome(False, "left the track")
    return _stay_up(episode)


def _reach_goal(episode: FinishedEpisode) -> Outcome:
    return Outcome(True, "reached the goal") if episode.ending.env_terminated else timeout(episode)


@_by_last_reward
def _land(episode: FinishedEpisode) -> Outcome:
    if episode.last_reward == 100:
        return Outcome(True, "landed")
    if episode.last_reward != -100:
        return Outcome(None, "its last reward is neither 100 nor -100")
    return Outcome(False, "left the screen" if _how_far_out(episode) >= 1 else "crashed")


@_by_last_reward
def _walk(episode: FinishedEpisode) -> Outcome:
    return Outcome(False, "fell") if episode.last_reward == -100 else Outcome(True, "finished")


def _lap(episode: FinishedEpisode) -> Outcome:
    finished = read_flag(episode.info.get("lap_finished"))
    if finished:
        return Outcome(True, "finished the lap")
    if not episode.ending.env_terminated:
        return timeout(episode)
    return Outcome(finished, "info has no lap_finished" if finished is None else "left the track")


@_by_last_reward
def _cross_lake(episode: FinishedEpisode) -> Outcome:
    goal, hole, _ = episode.params.get("reward_schedule") or (1, 0, 0)
    if goal == hole:
        return Outcome(None, "goal and hole pay the same")
    reached = episode.last_reward == goal
    return Outcome(reached, "reached the goal" if reached else "fell in a hole")


@_by_last_reward
def _solve_mission(episode: FinishedEpisode) -> Outcome:
    return Outcome(True, "solved") if episode.last_reward > 0 else Outcome(False, "lost")


@_by_last_reward
def _win_hand(episode: FinishedEpisode) -> Outcome:
    if episode.last_reward > 0:
        return Outcome(True, "won")
    return Outcome(False, "draw" if episode.last_reward == 0 else "lost")


_RULES: dict[str, tuple[str, _Judge]] = {
    name: (f"{name}: {description}", judge)
    for names, description, judge in [
        ("CartPole", "up until the time limit", _balance),
        ("InvertedPendulum InvertedDoublePendulum", "up until the time limit", _stay_up),
        ("Hopper Walker2d Ant Humanoid", "up until the time limit", _stay_up),
        ("MountainCar MountainCarContinuous Acrobot Taxi", "ends before the limit", _reach_goal),
        ("CliffWalking CliffWalkingSlippery", "ends before the limit", _reach_goal),
        ("LunarLander LunarLanderContinuous", "ends with a reward of +100", _land),
        ("BipedalWalker BipedalWalkerHardcore", "ends without the -100 of a fall", _walk),
        ("CarRacing", "info['lap_finished']", _lap),
        ("FrozenLake FrozenLake8x8", "ends with the goal's reward", _cross_lake),
        ("MiniGrid", "ends with a reward above 0", _solve_mission),
        ("Blackjack", "ends with a reward above 0", _win_hand),
    ]
    for name in names.split()
}
