"""A Stable-Baselines3 model as a policy, and whether it learned under VecNormalize.

A model does not say so. It keeps `_last_obs`, the last observation that it was given, and
`_last_original_obs`, a raw one:

| model | without VecNormalize | with it |
|---|---|---|
| on-policy | none | the first of the training |
| off-policy | the one before `_last_obs` | the same moment as `_last_obs` |

So the two differ in nearly every case, and that alone shows nothing.
"""

import contextlib
import dataclasses
import inspect
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rollreel.errors import InputError
from rollreel.recording.log_wrapper import Env
from rollreel.rollout.observations import ObservationPipeline
from rollreel.rollout.policies import Decision, find_masks, seed_globals
from rollreel.rollout.sb3_files import (
    ModelSource,
    find_statistics,
    has_statistics_nearby,
    load_statistics,
)

Rows = NDArray[np.float64]  # an observation in each
Inputs = Literal["raw", "normalized", "unknown"]
EnvOpener = Callable[[], AbstractContextManager[Env]]

_SAMPLES = ((500, 20), (2000, 200))  # steps and resets; the second only confirms a refusal
_MOST_NUMBERS = 256  # of an observation; a picture's other pixels add nothing
_LEAST_SPREAD = 0.01  # what rests in a short sample may have moved in training
_FAR_DEVIATIONS = 8
_ODDS_WITHOUT_A_SIGN = 2  # most models are trained without VecNormalize


class Sb3Policy:
    """Refuses a model that does not fit the environment, or lacks its VecNormalize.

    Without `open_env`, only the episodes find out whether it fits.
    """

    def __init__(
        self, model: Any, source: ModelSource, open_env: EnvOpener | None, *, deterministic: bool
    ) -> None:
        self._model, self._source, self._deterministic = model, source, deterministic
        self._normalizer = model.get_vec_normalize_env()
        self.warnings: list[str] = []
        """Where doubt remains."""
        statistics = find_statistics(source.path, source.vecnormalize, Path())
        is_raw = _never_had_vecnormalize(model) and not source.zoo.normalizes_observations
        is_lacking = not (source.vecnormalize or self._normalizer or is_raw)
        if source.vecnormalize or is_lacking:
            self._normalizer = statistics and load_statistics(statistics)
            self._source = dataclasses.replace(source, vecnormalize=str(statistics or "none"))
        if open_env:
            with open_env() as env:
                self.warnings = self(env).warnings
        if is_lacking and not (statistics or source.is_untrained):
            self.warnings += _check_raw_observations(model, source, open_env)

    def __call__(self, env: Env) -> "Sb3Actor":
        actor = Sb3Actor(self._model, self._normalizer, env, self._source, self._deterministic)
        actor.warnings = list(dict.fromkeys(self.warnings + actor.warnings))
        return actor


class Sb3Actor:
    """Plays one episode. The action is `predict`'s own, so returns equal those of SB3's loop."""

    def __init__(
        self, model: Any, normalizer: Any, env: Env, source: ModelSource, deterministic: bool
    ) -> None:
        self.pipeline = ObservationPipeline(model, normalizer, env, source)
        self.warnings = self.pipeline.warnings
        self.labels = {"discount": float(model.gamma)} if hasattr(model, "gamma") else {}
        self._model, self._normalizer, self._deterministic = model, normalizer, deterministic
        is_maskable = "action_masks" in inspect.signature(model.policy.predict).parameters
        self._get_masks = find_masks(env) if is_maskable else None
        self.start_new_life()

    def start_new_life(self) -> None:
        """To a VecEnv that is a new episode, so the stack and any memory are empty."""
        self.pipeline.clear()
        self._state: Any = None
        self._memory: Any = None
        self._is_start = True

    def __call__(self, observation: Any) -> Decision:
        return self.decide(self.pipeline(observation))

    def decide(self, observation: Any) -> Decision:
        """From an observation that has been through the pipeline."""
        masks = {"action_masks": self._get_masks()} if self._get_masks else {}
        policy = self._model.policy
        was_training = policy.training
        try:
            # The policy's and not the model's, whose exploration draws from the trainer's spaces.
            action, self._state = policy.predict(
                observation, self._state, np.array([self._is_start]), self._deterministic, **masks
            )
            with torch.no_grad():
                signals = self._explain(policy, policy.obs_to_tensor(observation)[0], action, masks)
        finally:
            policy.set_training_mode(was_training)
        self._is_start = False
        for name in signals.keys() & {"value", "q_values"}:
            signals[name] = signals[name] * self._reward_scale()
        return Decision(action[()], **signals)

    def _explain(
        self, policy: Any, observation: Any, action: Any, masks: dict[str, Any]
    ) -> dict[str, Any]:
        if hasattr(policy, "lstm_actor"):
            return self._explain_recurrent(policy, observation)
        if hasattr(policy, "predict_values"):
            return _describe(
                policy.get_distribution(observation, **masks), policy.predict_values(observation)
            )
        if hasattr(policy, "q_net") or hasattr(policy, "quantile_net"):
            is_dqn = hasattr(policy, "q_net")
            q_values = (
                policy.q_net(observation) if is_dqn else policy.quantile_net(observation).mean(1)
            )
            return {"value": q_values.max(), "q_values": q_values}
        if hasattr(policy, "critic"):
            taken = torch.as_tensor(policy.scale_action(action), device=policy.device).float()
            estimates = policy.critic(observation, taken.reshape(1, -1))
            return {"value": torch.stack([each.mean() for each in estimates]).min()}
        return {}

    def _explain_recurrent(self, policy: Any, observation: Any) -> dict[str, Any]:
        # `predict` keeps only the actor's memory, and the value needs the critic's too.
        from sb3_contrib.common.recurrent.type_aliases import RNNStates

        if self._memory is None:
            blank = torch.zeros(policy.lstm_hidden_state_shape, device=policy.device)
            self._memory = RNNStates((blank, blank), (blank, blank))
        starts = torch.tensor([float(self._is_start)], device=policy.device)
        distribution, _ = policy.get_distribution(observation, self._memory.pi, starts)
        signals = _describe(distribution, None)
        _, signals["value"], _, self._memory = policy(observation, self._memory, starts, True)
        return signals

    def _reward_scale(self) -> float:
        """Values are learned on normalised rewards, and shown in the environment's own units."""
        normalizer = self._normalizer
        if normalizer and normalizer.norm_reward:
            return math.sqrt(normalizer.ret_rms.var + normalizer.epsilon)
        return 1.0


def _describe(distribution: Any, value: Any) -> dict[str, Any]:
    inner = distribution.distribution
    probs = inner.probs if isinstance(inner, torch.distributions.Categorical) else None
    return {"value": value, "probs": probs, "entropy": distribution.entropy()}


def _check_raw_observations(
    model: Any, source: ModelSource, open_env: EnvOpener | None
) -> list[str]:
    """Raise if a model without statistics needs them. Returns a warning where doubt remains."""
    is_suspected = bool(source.path and has_statistics_nearby(source.path))
    is_suspected |= not _is_off_policy(model) and model._last_original_obs is not None
    inputs = _read_inputs(model)
    if (is_normalized := source.zoo.normalizes_observations) is not None:
        inputs = "normalized" if is_normalized else "raw"
    if inputs == "raw":
        return []
    if inputs == "unknown" and model._last_obs is not None and open_env:
        odds = 1 if is_suspected else _ODDS_WITHOUT_A_SIGN
        with open_env() as env:
            for steps, resets in _SAMPLES:
                sample = _play_sample(model, source, env, steps, resets)
                inputs = _estimate_inputs(model, sample, odds) if sample else inputs
                if inputs != "normalized":
                    break
    if inputs == "normalized" or (inputs == "unknown" and is_suspected):
        loading = f"{type(model).__name__}.load(path, env=VecNormalize.load(statistics, venv))"
        raise InputError(
            f"{source.name} seems to have been trained on observations from VecNormalize, and "
            "would play badly without its statistics. Name their file with `vecnormalize`"
            f"{'' if source.path else f', or load it as {loading}'}; CheckpointCallback writes "
            "them with save_vecnormalize=True. If it saw raw observations, set `vecnormalize` to "
            "none."
        )
    doubt = "is played without VecNormalize, since it seems to expect raw observations."
    return [f"{source.name} {doubt}"] if is_suspected else []


def _never_had_vecnormalize(model: Any) -> bool:
    return model._last_obs is not None and model._last_original_obs is None


def _is_off_policy(model: Any) -> bool:
    return hasattr(model, "replay_buffer")


def _read_inputs(model: Any) -> Inputs:
    """What the model itself proves."""
    if model._last_original_obs is None:
        return "raw"
    if model._last_obs is None:  # loading it with an environment discards that
        return "unknown"
    if model.env is not None:  # it is still with the environment that gave that observation
        return "raw"
    pairs = list(zip(_parts(model._last_obs), _parts(model._last_original_obs), strict=True))
    scalable = [(last, raw) for last, raw in pairs if last.dtype == np.float32]
    if all(np.array_equal(*pair) for pair in scalable):
        return "raw"
    # VecNormalize turns every type into float32. Some environments do that between two steps.
    spaces = _parts(model.observation_space)
    is_cast = any(
        last.dtype == np.float32 != raw.dtype and (space.dtype != np.float32 or raw.dtype == "u1")
        for (last, raw), space in zip(pairs, spaces, strict=True)
    )
    return "normalized" if is_cast else "unknown"


def _estimate_inputs(model: Any, sample: "_Sample", odds: float) -> Inputs:
    """Whether the last observation is likelier among the environment's own, or their z-scores."""
    lasts, raws = (
        _rows(each, model.n_envs) for each in (model._last_obs, model._last_original_obs)
    )
    seen = np.vstack([sample.resets, sample.before])
    if seen.shape[1] != lasts.shape[1]:
        return "unknown"
    is_bounded = sample.depth == 1  # a stack's bounds are not in the order of its numbers
    if is_bounded and _leaves_bounds(lasts, np.vstack([seen, raws]), model.observation_space):
        return "normalized"
    scores = (seen - seen.mean(0)) / np.sqrt(seen.var(0) + 1e-8)
    votes = []
    for last, raw in zip(lasts, raws, strict=True):
        ways = [(last, seen), (last, sample.resets)]
        ways += [(last - raw, sample.changes)] if _is_off_policy(model) else []
        to_scores = np.linalg.norm(scores - last, axis=1).min()
        is_far = all(_is_far(*way) for way in ways)
        votes.append(is_far or min(_distance(*way) for way in ways) > odds * to_scores)
    return "normalized" if np.mean(votes) >= 0.5 else "raw"


class _Sample(NamedTuple):
    resets: Rows
    before: Rows
    changes: Rows
    """What each step added to the observation before it."""
    depth: int
    """Of the stacks that the rows are."""


def _play_sample(
    model: Any, source: ModelSource, env: Env, steps: int, resets: int
) -> _Sample | None:
    """Only the model's own actions. If it expects raw observations, this is like its training."""
    seed_globals(0)
    actor = Sb3Actor(model, None, env, source, deterministic=False)

    def reset(seed: int | None = None) -> Any:
        actor.start_new_life()
        return actor.pipeline(env.reset(seed=seed)[0])

    before, after = [], []
    with contextlib.suppress(Exception):  # the episodes will report the environment's faults
        firsts = np.vstack([_rows(reset(seed)) for seed in range(resets)])
        is_over = True
        for _ in range(steps):
            if is_over:
                observation = reset()
            before.append(_rows(observation))
            observation, _, terminated, truncated, _ = env.step(actor.decide(observation).action)
            observation = actor.pipeline(observation)
            after.append(_rows(observation))
            is_over = terminated or truncated
        changes = np.vstack(after) - np.vstack(before)
        return _Sample(firsts, np.vstack(before), changes, actor.pipeline.depth)
    return None


def _distance(point: Rows, cloud: Rows) -> float:
    """To the nearest row, with the cloud made round at the same volume."""
    spread = np.maximum(cloud.std(0), _LEAST_SPREAD)
    nearest = np.linalg.norm((cloud - point) / spread, axis=1).min()
    return float(nearest * np.exp(np.log(spread).mean()))


def _is_far(point: Rows, cloud: Rows) -> bool:
    """In most of its numbers. A nearest row says little about a point that is far from all."""
    deviations = np.abs(point - cloud.mean(0)) / np.maximum(cloud.std(0), _LEAST_SPREAD)
    return bool(np.mean(deviations > _FAR_DEVIATIONS) > 0.5)


def _leaves_bounds(lasts: Rows, raws: Rows, space: Any) -> bool:
    """Many environments do not keep to their bounds, and then those prove nothing."""
    if not all(hasattr(part, "low") for part in _parts(space)):
        return False
    low, high = (
        _rows({key: getattr(part, end) for key, part in enumerate(_parts(space))})
        for end in ("low", "high")
    )
    is_outside = [bool(((rows < low) | (rows > high)).any()) for rows in (lasts, raws)]
    return is_outside == [True, False]


def _parts(thing: Any) -> list[Any]:
    """The entries of a Dict observation or space, or else the whole of it."""
    return [thing[key] for key in sorted(thing.keys())] if hasattr(thing, "keys") else [thing]


def _rows(observations: Any, count: int = 1) -> Rows:
    rows = np.hstack([np.reshape(part, (count, -1)) for part in _parts(observations)])
    return rows[:, :: -(-rows.shape[1] // _MOST_NUMBERS)].astype(np.float64)
