"""From a job's spec to the environment and policy that it names, and whether they fit."""

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rollreel.core.outcomes import Rule, function_rule, parse_rule
from rollreel.core.values import clean_text
from rollreel.errors import InputError
from rollreel.recording.log_wrapper import Env
from rollreel.recording.recipes import EnvRecipe
from rollreel.rollout import checkpoints
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.environments import EnvSetup, build_env, closing, find_env
from rollreel.rollout.policies import (
    Policy,
    Script,
    as_policy,
    is_sb3_model,
    read_actions,
    seed_globals,
)
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.usercode import anchor, blame_user, is_reference, load_object

_STATISTICS_CURE = (
    "Name their file with `vecnormalize`; CheckpointCallback writes it with "
    "save_vecnormalize=True. If it saw raw observations, set `vecnormalize` to none."
)


def setup_of(spec: JobSpec) -> EnvSetup:
    recipe = EnvRecipe(
        env=spec.env and _pin_env(spec.env),
        factory=spec.factory and anchor(spec.factory),
        args=spec.env_args,
        wrappers=[{anchor(name): args for name, args in each.items()} for each in spec.wrappers],
        initial_state=spec.initial_state,
        is_capped=bool(spec.max_steps or spec.max_seconds),
    )
    names = {"action": spec.action_names, "observation": spec.observation_names}
    return EnvSetup(
        lambda film: closing(build_env(recipe, for_filming=film)),
        rule=_load_rule(spec.success),
        max_steps=spec.max_steps,
        fps=spec.fps,
        stride=spec.stride,
        size=spec.size,
        info_keys=tuple(spec.info_keys),
        labels={kind: list(map(clean_text, each)) for kind, each in names.items() if each},
        max_seconds=spec.max_seconds,
        action_repeat=spec.action_repeat,
        action_noise=spec.action_noise,
        recipe=recipe,
    )


def policy_of(spec: JobSpec, checkpoint: Checkpoint, setup: EnvSetup) -> Policy:
    name = checkpoint.path or spec.policy
    if name == "random" and spec.actions is None:
        return as_policy("random")
    is_file = bool(checkpoint.path or spec.load) or not is_reference(name)
    with blame_user(f"Loading {name}"), setup.build(for_filming=False) as built:
        if spec.actions is not None:
            actions = read_actions(spec.actions, built.env.action_space)
            return lambda _: Script(actions)
        path = _find_file(name, spec) if is_file else None
        thing = _load_file(path, spec, built.env) if path else load_object(name, "policy")
        if spec.untrained:
            _forget_training(thing, name)
        if is_sb3_model(thing):
            return _as_sb3_policy(thing, path, spec, built.env)
        if spec.vecnormalize:
            raise InputError(f"vecnormalize is for Stable-Baselines3 models, and {name} is none.")
        try:
            return as_policy(thing, deterministic=spec.deterministic)
        except InputError as error:
            raise InputError(f"Cannot use {name}. {error}") from None


def _pin_env(name: str) -> str:
    """With its version, so that a replay next year means the same environment."""
    module, colon, _ = name.rpartition(":")
    return anchor(module + colon) + find_env(name).id


def _load_rule(success: str | None) -> Rule | None:
    if success is None or not is_reference(success):
        return None if success is None else parse_rule(success)
    function = load_object(success, "success rule")
    if not callable(function):
        raise InputError(f"The success rule {success} is not a function.")
    return function_rule(function, success)


def _find_file(name: str, spec: JobSpec) -> Path:
    # Stable-Baselines3 adds the suffix when it saves, so people leave it out.
    given = Path(name).expanduser()
    zipped = Path(f"{given}.zip")
    for path in [given] if spec.load else [zipped, given]:
        if path.exists():
            return path
    raise InputError(
        f"Cannot find the policy {name!r} from {Path.cwd()}. "
        "Write random, MODULE:NAME, FILE.py:NAME or a checkpoint's path."
    )


def _load_file(path: Path, spec: JobSpec, env: Env) -> Any:
    if spec.load:
        return load_object(spec.load, "loader")(str(path), env)
    if path.suffix == ".py":
        raise InputError(f"Name the policy in that file: {path}:NAME.")
    if path.suffix.lower() != ".zip":
        raise InputError(
            f"{path} is no Stable-Baselines3 zip. Name a function that loads it with `load`."
        )
    return checkpoints.load_model(path, spec.algorithm)


def _forget_training(thing: Any, name: str) -> None:
    """Give it fresh weights, the same ones every time."""
    seed_globals(0)
    if is_sb3_model(thing):
        thing.seed = 0
        thing._setup_model()
        return
    torch = sys.modules.get("torch")
    parts = [thing, *getattr(thing, "__dict__", {}).values()]
    networks = [part for part in parts if torch and isinstance(part, torch.nn.Module)]
    layers = [layer for network in networks for layer in network.modules()]
    if not (layers := [layer for layer in layers if hasattr(layer, "reset_parameters")]):
        raise InputError(
            f"untrained needs a Stable-Baselines3 model, a torch module or an object that holds "
            f"one, and {name} is a {type(thing).__name__}. Use the random policy as a baseline."
        )
    for layer in layers:
        layer.reset_parameters()


def _as_sb3_policy(model: Any, path: Path | None, spec: JobSpec, env: Env) -> Policy:
    from rollreel.rollout.sb3 import Sb3Actor, check_raw_observations, never_had_vecnormalize

    name = str(path or spec.policy)
    check_fit(model, env, name)
    normalizer, warnings = model.get_vec_normalize_env(), []
    if (spec.vecnormalize or "").lower() == "none":
        normalizer = None
    elif spec.vecnormalize or not (normalizer or never_had_vecnormalize(model)):
        given = spec.vecnormalize and Path(spec.vecnormalize).expanduser()
        if statistics := given or (path and checkpoints.find_statistics_beside(path)):
            normalizer = checkpoints.load_statistics(statistics)
            check_statistics_fit(normalizer, env, f"{statistics}, for {name},")
        elif not spec.untrained:
            warnings = check_raw_observations(
                model,
                name,
                _STATISTICS_CURE,
                lambda: contextlib.nullcontext(env),
                is_suspected=bool(path and checkpoints.has_statistics_nearby(path)),
            )
    return lambda env: Sb3Actor(
        model, normalizer, env, deterministic=spec.deterministic, warnings=warnings
    )


def check_fit(model: Any, env: Env, name: str) -> None:
    seen, given = model.observation_space, env.observation_space
    if _form(model.action_space) != _form(env.action_space):
        raise _misfit(name, "actions", model.action_space, env.action_space)
    if not (_can_observe(seen, given) or count_stacked(seen, given) > 1):
        raise _misfit(name, "observations", seen, given)


def check_statistics_fit(normalizer: Any, env: Env, name: str) -> None:
    if normalizer.norm_obs and _form(normalizer.observation_space) != _form(env.observation_space):
        raise _misfit(name, "observations", normalizer.observation_space, env.observation_space)


def count_stacked(seen: Space[Any], given: Space[Any]) -> int:
    """How many of the environment's images VecFrameStack laid together for the model."""
    if _is_image(seen) and _is_image(given) and seen.shape and given.shape:
        count, rest = divmod(seen.shape[0], given.shape[2])
        if seen.shape[1:] == given.shape[:2] and not rest:
            return count
    return 1


def _can_observe(seen: Space[Any], given: Space[Any]) -> bool:
    if isinstance(seen, spaces.Dict) and isinstance(given, spaces.Dict):
        same_keys = seen.keys() == given.keys()
        return same_keys and all(_can_observe(part, given[key]) for key, part in seen.items())
    # The model keeps channels first, and transposes for itself.
    shape = given.shape or ()
    is_transposed = _is_image(seen) and seen.shape == shape[2:] + shape[:2]
    return is_transposed or _form(seen) == _form(given)


def _is_image(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def _form(space: Any) -> str:
    """A space without its bounds, which VecNormalize and new versions change harmlessly."""
    if isinstance(space, Mapping):
        return f"Dict({', '.join(f'{key}: {_form(space[key])}' for key in sorted(space))})"
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)


def _misfit(name: str, kind: str, own: Space[Any], given: Space[Any]) -> InputError:
    return InputError(
        f"{name} does not fit the environment: its {kind} are {_form(own)}, and the "
        f"environment's are {_form(given)}. Use the environment and wrappers of its training."
    )
