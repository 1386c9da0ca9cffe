"""What success means in well-known environments. `terminated` alone means nothing."""

import functools
import re
from collections.abc import Callable

from rollreel.episodes.finished import FinishedEpisode, Outcome, read_flag

Judge = Callable[[FinishedEpisode], Outcome]


@functools.cache
def known_rule(env: str | None) -> tuple[str, Judge] | None:
    """The rule's description and its function."""
    name = re.sub(r"-v\d+$", "", (env or "").rpartition(":")[2])
    return _RULES.get("MiniGrid" if name.startswith(("MiniGrid-", "BabyAI-")) else name)


def timeout(episode: FinishedEpisode) -> Outcome:
    early = f" before step {episode.missed_limit}" if episode.missed_limit else ""
    return Outcome(False, "timeout" + early)


def survival(episode: FinishedEpisode) -> Outcome:
    if episode.missed_limit:
        return Outcome(None, f"survived only a shortened limit, not {episode.missed_limit} steps")
    return Outcome(True, "survived")


def _stay_up(episode: FinishedEpisode) -> Outcome:
    if episode.params.get("terminate_when_unhealthy") is False:
        return Outcome(None, "falls are not detected")
    return Outcome(False, "fell") if episode.terminated else survival(episode)


def _balance(episode: FinishedEpisode) -> Outcome:
    if episode.terminated and abs(episode.observation[0]) > 2.4:
        return Outcome(False, "left the track")
    return _stay_up(episode)


def _reach_goal(episode: FinishedEpisode) -> Outcome:
    return Outcome(True, "reached the goal") if episode.terminated else timeout(episode)


def _land(episode: FinishedEpisode) -> Outcome:
    if not episode.terminated:
        return timeout(episode)
    if episode.last_reward == 100:
        return Outcome(True, "landed")
    return Outcome(False, "left the screen" if abs(episode.observation[0]) >= 1 else "crashed")


def _walk(episode: FinishedEpisode) -> Outcome:
    if not episode.terminated:
        return timeout(episode)
    return Outcome(False, "fell") if episode.last_reward == -100 else Outcome(True, "finished")


def _lap(episode: FinishedEpisode) -> Outcome:
    if read_flag(episode.info.get("lap_finished")):
        return Outcome(True, "finished the lap")
    return Outcome(False, "left the track") if episode.terminated else timeout(episode)


def _cross_lake(episode: FinishedEpisode) -> Outcome:
    goal, hole, _ = episode.params.get("reward_schedule") or (1, 0, 0)
    if not episode.terminated:
        return timeout(episode)
    if goal == hole:
        return Outcome(None, "goal and hole pay the same")
    reached = episode.last_reward == goal
    return Outcome(reached, "reached the goal" if reached else "fell in a hole")


def _solve_mission(episode: FinishedEpisode) -> Outcome:
    if not episode.terminated:
        return timeout(episode)
    return Outcome(True, "solved") if episode.last_reward > 0 else Outcome(False, "lost")


def _win_hand(episode: FinishedEpisode) -> Outcome:
    if not episode.terminated:
        return timeout(episode)
    if episode.last_reward > 0:
        return Outcome(True, "won")
    return Outcome(False, "draw" if episode.last_reward == 0 else "lost")


_RULES: dict[str, tuple[str, Judge]] = {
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
