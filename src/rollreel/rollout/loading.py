"""From a job's spec to the environment and policy that it names."""

import contextlib
import functools
import sys
from pathlib import Path
from typing import Any

from rollreel.core.rules import Rule, function_rule, parse_rule
from rollreel.core.values import clean_text
from rollreel.errors import InputError
from rollreel.recording.keeping import Keeping
from rollreel.recording.log_wrapper import Env
from rollreel.recording.recipes import EnvRecipe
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
from rollreel.rollout.sb3_files import ModelSource, find_model, load_model
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.usercode import anchor, blame_user, is_reference, load_object
from rollreel.rollout.zoo import ZooConfig, read_zoo_config


def recipe_of(spec: JobSpec, checkpoint: Checkpoint) -> EnvRecipe:
    """None of the user's code is loaded for it, so its id is as the spec has it."""
    recipe = EnvRecipe(
        env=spec.env,
        factory=spec.factory and anchor(spec.factory),
        args=spec.env_args,
        wrappers=[{anchor(name): args for name, args in each.items()} for each in spec.wrappers],
        initial_state=spec.initial_state,
        is_capped=bool(spec.max_steps or spec.max_seconds),
    )
    return _zoo_config_of(spec, checkpoint).complete(recipe)


def setup_of(spec: JobSpec, checkpoint: Checkpoint) -> EnvSetup:
    pinned = spec.model_copy(update={"env": spec.env and _pin_env(spec.env)})
    return set_up(recipe_of(pinned, checkpoint), spec, load_rule(spec.success))


def set_up(recipe: EnvRecipe, spec: JobSpec, rule: Rule | None) -> EnvSetup:
    names = {"action": spec.action_names, "observation": spec.observation_names}
    labels = {kind: list(map(clean_text, each)) for kind, each in names.items() if each}
    return EnvSetup(
        lambda film: closing(build_env(recipe, for_filming=film)),
        rule=rule,
        max_steps=spec.max_steps,
        fps=spec.fps,
        stride=spec.stride,
        size=spec.size,
        keeping=Keeping(spec.info_keys, rule, True, labels.get("observation", ())),
        labels=labels,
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
    with blame_user(f"Loading {name}"), contextlib.ExitStack() as stack:
        # Only for a policy that needs it: some environments are slow to build.
        env = functools.cache(lambda: stack.enter_context(setup.build(for_filming=False)).env)
        if spec.actions is not None:
            actions = read_actions(spec.actions, env().action_space)
            return lambda _: Script(actions)
        path = _find_file(name, spec) if is_file else None
        thing = _load_file(path, spec, env()) if path else load_object(name, "policy")
        if spec.untrained:
            _forget_training(thing, name)
        zoo = _zoo_config_of(spec, checkpoint)
        if spec.factory or spec.wrappers:
            zoo.check_env(env(), spec.env_args)
        if is_sb3_model(thing):
            from rollreel.rollout.sb3 import Sb3Policy

            source = ModelSource(str(path or name), path, spec.vecnormalize, zoo, spec.untrained)
            return Sb3Policy(
                thing,
                source,
                lambda: contextlib.nullcontext(env()),
                deterministic=spec.deterministic,
            )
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


def load_rule(success: str | None) -> Rule | None:
    if success is None or not is_reference(success):
        return None if success is None else parse_rule(success)
    function = load_object(success, "success rule")
    if not callable(function):
        raise InputError(f"The success rule {success} is not a function.")
    return function_rule(function, success)


def _zoo_config_of(spec: JobSpec, checkpoint: Checkpoint) -> ZooConfig:
    name = checkpoint.path or spec.policy
    return read_zoo_config(None if spec.load or name == "random" else find_model(name))


def _find_file(name: str, spec: JobSpec) -> Path:
    path = Path(name).expanduser() if spec.load else find_model(name)
    if path and path.exists():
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
    return load_model(path, spec.algorithm)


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
