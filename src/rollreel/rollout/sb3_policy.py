"""A Stable-Baselines3 model as a policy, with what it knows as signals."""

import copy
import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rollreel.recording.tape import Env
from rollreel.rollout.decision import Decision
from rollreel.rollout.sb3_spaces import count_stacked


class Sb3Actor:
    """Plays one episode. The action is `predict`'s own, so returns equal those of SB3's loop."""

    def __init__(
        self,
        model: Any,
        normalizer: Any,
        env: Env,
        *,
        deterministic: bool,
        warnings: Sequence[str] = (),
    ) -> None:
        self.warnings = warnings
        self.labels = {"discount": float(model.gamma)} if hasattr(model, "gamma") else {}
        self._model, self._normalizer, self._deterministic = model, normalizer, deterministic
        self._state: Any = None
        self._memory: Any = None
        self._is_start = True
        self._depth = count_stacked(model.observation_space, env.observation_space)
        self._frames: list[Any] = []
        is_maskable = "action_masks" in inspect.signature(model.policy.predict).parameters
        has_masks = is_maskable and env.has_wrapper_attr("action_masks")
        self._get_masks = env.get_wrapper_attr("action_masks") if has_masks else None

    def __call__(self, observation: Any) -> Decision:
        # As a VecEnv does. MuJoCo's pictures are flipped views, which torch refuses.
        observation = copy.deepcopy(observation)
        if self._normalizer:
            observation = self._normalizer.normalize_obs(observation)
        if self._depth > 1:
            observation = self._stack(observation)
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

    def _stack(self, frame: Any) -> Any:
        """As VecFrameStack does: along the channels, and black before the first frame."""
        earlier = self._frames or [np.zeros_like(frame)] * self._depth
        self._frames = [*earlier[1:], np.array(frame)]
        return np.concatenate(self._frames, axis=-1)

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
