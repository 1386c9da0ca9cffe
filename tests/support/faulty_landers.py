"""Gymnasium's LunarLander heuristic, with a planted fault."""

from rollreel.demo.policies import land

IDLE, LEFT, MAIN, RIGHT = range(4)


def dead_main_engine(observation):
    action = land(observation)
    return IDLE if action == MAIN else action


def stuck_side_engine(observation):
    action = land(observation)
    return action if action == MAIN else LEFT


def low_altimeter(observation):
    """It takes itself for lower than it is, and hovers."""
    misread = observation.copy()
    misread[1] -= 1
    return land(misread)


FAULTS = (dead_main_engine, stuck_side_engine, low_altimeter)
