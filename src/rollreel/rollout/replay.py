"""Playing a recorded episode again, and proving that it came out the same."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from rollreel.episodes.episode import Footage
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import clean_text
from rollreel.errors import RollreelError, describe
from rollreel.recording.camera import Camera, Lens
from rollreel.recording.columns import Column, restore, small_observation
from rollreel.recording.outbox import Outbox
from rollreel.recording.recipes import Recipe
from rollreel.recording.tape import Env, Tap
from rollreel.rollout.blueprint import make_from_recipe
from rollreel.rollout.environments import close_quietly
from rollreel.rollout.scene import check_render_mode
from rollreel.rollout.seeding import seed_globals

MISMATCH = (
    "The replay differs from what was recorded, so no footage is kept. The environment has "
    "randomness or state that its seed and actions do not capture, or it has changed since. "
    "Film it live instead."
)
# By a table, since the name may come from an upload.
_GENERATORS: dict[str, Any] = {
    name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
}


class ReplayError(RollreelError):
    pass


def replay(
    recipe: Recipe,
    trace: Trace,
    camera: Camera | None = None,
    on_step: Callable[[], None] = lambda: None,
) -> Trace:
    """Returns the trace with every observation. Raises unless the digests agree."""
    if (tape := trace.replay) is None:
        raise ReplayError("The episode was stored without what a replay needs.")
    start = copy.deepcopy(tape["start"])
    if start["seed"] is not None:
        seed_globals(start["seed"])
    try:
        env = Tap(make_from_recipe(recipe, for_filming=camera is not None))
    except RollreelError as error:
        raise ReplayError(
            f"The environment {recipe['env']} is missing or broken where the replay ran. {error}"
        ) from None
    try:
        if camera:
            check_render_mode(env)
        _reset(env, start)
        assert env.tape
        actions, seen = restore(tape.get("actions", trace.actions), tape["native"]), Column()
        marks = tape.get("marks", range(len(actions) + 1))
        for step, mark in enumerate(marks):
            on_step()
            for action in actions[env.tape.actions.count : mark]:
                env.step(action)
            seen.append(small_observation(env.tape.observation))
            if camera:
                camera.shoot(step, env.render, is_last=step == len(marks) - 1)
        for action in actions[env.tape.actions.count :]:  # those of a reset that ended the game
            env.step(action)
    finally:
        close_quietly(env)
    if env.tape.digest != tape["digest"]:
        raise ReplayError(MISMATCH)
    observations = seen.series()
    is_whole = isinstance(observations, np.ndarray) and len(observations) == len(trace.rewards) + 1
    return dataclasses.replace(trace, observations=observations) if is_whole else trace  # type: ignore[arg-type]


def replays_exactly(
    recipe: Recipe | None, trace: Trace, on_step: Callable[[], None] = lambda: None
) -> bool:
    try:
        return recipe is not None and replay(recipe, trace, on_step=on_step) is not None
    except Exception:
        return False


def film_replay(
    outbox: Outbox,
    episode_id: str,
    recipe: Recipe,
    trace: Trace,
    on_step: Callable[[], None] = lambda: None,
) -> str | None:
    """Send an episode's footage to the outbox, or else the reason, which is also returned."""
    camera = Camera(outbox.workspace, Lens(**recipe["lens"]))
    try:
        try:
            fuller = replay(recipe, trace, camera, on_step)
            footage, files = camera.finish(episode_id)
        except (Exception, SystemExit) as error:
            footage = Footage(episode=episode_id, failure=clean_text(describe(error), 5000))
        if footage.failure:
            outbox.check_space()
        outbox.send(footage, [] if footage.failure else [*files, fuller.to_bytes()])
    finally:
        camera.discard()
    return footage.failure


def _reset(env: Env, start: dict[str, Any]) -> None:
    if state := start["random_state"]:
        if (kind := _GENERATORS.get(state["bit_generator"])) is None:
            raise ReplayError("The episode's random generator is not one of NumPy's.")
        generator = kind()
        generator.state = state
        env.np_random = np.random.Generator(generator)
    env.reset(seed=start["seed"], options=start["options"])
