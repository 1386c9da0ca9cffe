"""From a job's spec to the scene and policy that it names."""

from rollreel.episodes.outcomes import Rule, function_rule, parse_rule
from rollreel.errors import InputError
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.policies import Policy, as_policy, load_policy
from rollreel.rollout.scene import Scene, maker_of
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.usercode import is_reference, load_object


def scene_of(spec: JobSpec) -> Scene:
    maker = maker_of(spec.env, spec.env_args, is_capped=bool(spec.max_steps))
    return Scene(maker, _load_rule(spec.success), spec.max_steps, spec.fps)


def policy_of(spec: JobSpec, checkpoint: Checkpoint, scene: Scene) -> Policy:
    if spec.load is None:
        return load_policy(spec.policy)
    with scene.build(for_filming=False) as built:
        return as_policy(load_object(spec.load, "loader")(checkpoint.path, built.env))


def _load_rule(success: str | None) -> Rule | None:
    if success is None or not is_reference(success):
        return None if success is None else parse_rule(success)
    function = load_object(success, "success rule")
    if not callable(function):
        raise InputError(f"The success rule {success} is not a function.")
    return function_rule(function, success)
