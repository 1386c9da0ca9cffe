"""Reading what Stable-Baselines3 saves: a model's zip, and VecNormalize statistics beside it."""

import copy
import importlib
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

from rollreel.errors import InputError, describe, suggest

_CORE = ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")
_CONTRIB = ("ARS", "CrossQ", "MaskablePPO", "QRDQN", "RecurrentPPO", "TQC", "TRPO")
# A zip names no algorithm. The first of these that is a part of its policy's module, or one of
# its settings, tells. DDPG loads as TD3.
_CLUES = {
    "recurrent": "RecurrentPPO",
    "_last_lstm_states": "RecurrentPPO",
    "maskable": "MaskablePPO",
    "crossq": "CrossQ",
    "n_delta": "ARS",
    "top_quantiles_to_drop_per_net": "TQC",
    "n_quantiles": "QRDQN",
    "cg_max_steps": "TRPO",
    "clip_range": "PPO",
    "target_entropy": "SAC",
    "policy_delay": "TD3",
    "exploration_fraction": "DQN",
    "gae_lambda": "A2C",
}
# Only training needs these. Schedules are pickled code, which another Python may not read, and a
# replay buffer may take gigabytes.
_UNNEEDED = {
    "learning_rate": 0.0,
    "lr_schedule": lambda _: 0.0,
    "exploration_schedule": lambda _: 0.0,
    "clip_range": 0.2,
    "clip_range_vf": None,
    "buffer_size": 1,
    "replay_buffer_class": None,
    "replay_buffer_kwargs": {},
}


def load_model(path: Path, algorithm: str | None) -> Any:
    settings = _read_settings(path)
    name = _find_algorithm(algorithm) if algorithm else _guess_algorithm(path, settings)
    try:
        package = importlib.import_module("stable_baselines3" if name in _CORE else "sb3_contrib")
    except ImportError as error:
        raise InputError(
            f"Cannot load {path}: {error}. Install rollreel with its 'sb3' extra."
        ) from None
    unneeded = copy.deepcopy(_UNNEEDED)  # the model keeps these objects, and changes them
    try:
        return getattr(package, name).load(path, device="cpu", custom_objects=unneeded)
    except Exception as error:
        raise InputError(
            f"Cannot load {path} as {name}: {describe(error)[:1000]}\n"
            "If it is whole and of another algorithm, name that with `algorithm`."
        ) from None


def find_statistics(model: Path) -> Path | None:
    """The model's own file first, then one for the whole folder."""
    stem = model.stem
    names = [
        re.sub(r"(\d+_steps)$", r"vecnormalize_\1", stem),  # CheckpointCallback
        f"{stem}_vecnormalize",
        f"{stem}_vec_normalize",
        f"{stem}/vecnormalize",
        "vecnormalize",
        "vec_normalize",
    ]
    paths = [model.parent / f"{name}.pkl" for name in names if name != stem]
    if len(below := list(model.parent.glob("*/vecnormalize.pkl"))) == 1:
        # The zoo keeps them in a folder named after the environment, beside its arguments.
        paths += [each for each in below if each.with_name("args.yml").is_file()]
    return next((path for path in paths if path.is_file()), None)


def has_statistics_nearby(model: Path) -> bool:
    return any(model.parent.glob("*vec*norm*.pkl"))


def load_statistics(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            normalizer = pickle.load(file)
    except Exception as error:
        raise InputError(f"Cannot load the statistics {path}: {describe(error)}") from None
    if not hasattr(type(normalizer), "normalize_obs"):
        raise InputError(f"{path} holds a {type(normalizer).__name__}, not a VecNormalize.")
    return normalizer


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            return dict(json.loads(archive.read("data")))
    except Exception as error:
        raise InputError(
            f"{path} is corrupt, or is no Stable-Baselines3 model ({describe(error)}). "
            "For a checkpoint of another kind, name a loader with `load`."
        ) from None


def _guess_algorithm(path: Path, settings: dict[str, Any]) -> str:
    policy = settings.get("policy_class")
    module = str(policy.get("__module__")) if isinstance(policy, dict) else ""
    for clue, name in _CLUES.items():
        if clue in settings or clue in module.split("."):
            return name
    raise InputError(f"Cannot tell which algorithm saved {path}. Name it with `algorithm`.")


def _find_algorithm(name: str) -> str:
    known = {each.lower(): each for each in _CORE + _CONTRIB} | {"ppolstm": "RecurrentPPO"}
    if found := known.get(re.sub("[-_]", "", name.lower())):
        return found
    raise InputError(f"Unknown algorithm {name!r}. {suggest(name, _CORE + _CONTRIB)}")
