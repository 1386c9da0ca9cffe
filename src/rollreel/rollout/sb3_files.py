"""Reading a Stable-Baselines3 zip and its VecNormalize statistics, also those of the old gym."""

import base64
import copy
import importlib
import importlib.util
import io
import json
import operator
import pickle
import re
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces

from rollreel.core.files import explain_lfs_pointer
from rollreel.errors import InputError, describe, suggest
from rollreel.rollout.zoo import ZooConfig, find_zoo_folder

_CORE = ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")
_CONTRIB = ("ARS", "CrossQ", "MaskablePPO", "QRDQN", "RecurrentPPO", "TQC", "TRPO")
# Only training needs these. Schedules are pickled code, which another Python may not read, a
# replay buffer may take gigabytes, and a seed would be given to the caller's generators.
_UNNEEDED = {
    "learning_rate": 0.0,
    "lr_schedule": lambda _: 0.0,
    "exploration_schedule": lambda _: 0.0,
    "clip_range": 0.2,
    "clip_range_vf": None,
    "delta_std": 0.0,
    "delta_std_schedule": lambda _: 0.0,
    "action_noise": None,
    "seed": None,
    "buffer_size": 1,
    "optimize_memory_usage": False,
    "replay_buffer_class": None,
    "replay_buffer_kwargs": {},
}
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
_OTHER_KINDS = (
    "For a checkpoint of another kind, name a loader with `load`, or give `evaluate` the loaded "
    "policy."
)


@dataclass(frozen=True)
class ModelSource:
    """What is known of a model besides itself."""

    name: str = "This model"
    path: Path | None = None
    vecnormalize: str | None = None
    zoo: ZooConfig = field(default_factory=ZooConfig)
    is_untrained: bool = False


class _OldMultiDiscrete(spaces.MultiDiscrete):
    def __setstate__(self, state: Any) -> None:
        super().__setstate__({"_shape": state["nvec"].shape} | state)  # once named `shape`


class _GymUnpickler(pickle.Unpickler):
    """Reads gym's spaces as Gymnasium's, which take over their state."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "gym.spaces.multi_discrete":
            return _OldMultiDiscrete
        if module == "gym.utils.seeding":  # from 0.22 to 0.25 it had a generator of its own
            generator = SimpleNamespace(_generator_ctor=lambda *_: np.random.default_rng())
            return operator.attrgetter(name)(SimpleNamespace(RandomNumberGenerator=generator))
        return super().find_class(re.sub(r"^gym(?=\.spaces\b)", "gymnasium", module), name)


def find_model(name: str | Path) -> Path | None:
    # Stable-Baselines3 adds the suffix when it saves, so people leave it out.
    given = Path(name).expanduser()
    return next((path for path in (Path(f"{given}.zip"), given) if path.exists()), None)


def load_model(path: Path, algorithm: str | None) -> Any:
    if path.suffix.lower() != ".zip":
        raise InputError(f"{path} is no Stable-Baselines3 zip. {_OTHER_KINDS}")
    _refuse_pointer(path)
    settings = _read_settings(path)
    name = _find_algorithm(algorithm) if algorithm else _guess_algorithm(path, settings)
    own = copy.deepcopy(_UNNEEDED)  # the model keeps these objects, and changes them
    try:
        package = importlib.import_module("stable_baselines3" if name in _CORE else "sb3_contrib")
        own |= _read_gym_spaces(settings)
        return getattr(package, name).load(path, device="cpu", custom_objects=own)
    except ImportError as error:
        raise InputError(f"Cannot load {path}. {_explain_import(error)}") from None
    except Exception as error:
        raise InputError(
            f"Cannot load {path} as {name}: {describe(error)[:1000]}\n"
            "If it is whole and of another algorithm, name that with `algorithm`."
        ) from None


def find_statistics(model: Path | None, vecnormalize: str | None, start: Path) -> Path | None:
    """The file of VecNormalize statistics that a job's option means."""
    if not vecnormalize:
        return model and _find_statistics_beside(model)
    return None if vecnormalize.lower() == "none" else start / Path(vecnormalize).expanduser()


def _find_statistics_beside(model: Path) -> Path | None:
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
    paths += [folder / "vecnormalize.pkl"] if (folder := find_zoo_folder(model)) else []
    return next((path for path in paths if path.is_file()), None)


def has_statistics_nearby(model: Path) -> bool:
    return any(model.parent.glob("*vec*norm*.pkl"))


def load_statistics(path: Path) -> Any:
    _refuse_pointer(path)
    try:
        with path.open("rb") as file:
            normalizer = _GymUnpickler(file).load()
    except ImportError as error:
        raise InputError(f"Cannot load the statistics {path}. {_explain_import(error)}") from None
    except Exception as error:
        raise InputError(f"Cannot load the statistics {path}: {describe(error)}") from None
    if not hasattr(type(normalizer), "normalize_obs"):
        raise InputError(f"{path} holds a {type(normalizer).__name__}, not a VecNormalize.")
    return normalizer


def _refuse_pointer(path: Path) -> None:
    if cause := explain_lfs_pointer(path):
        raise InputError(f"Cannot load {path}. {cause}")


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            return dict(json.loads(archive.read("data")))
    except Exception as error:
        raise InputError(
            f"{path} is corrupt, or is no Stable-Baselines3 model ({describe(error)}). "
            f"{_OTHER_KINDS}"
        ) from None


def _read_gym_spaces(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _GymUnpickler(io.BytesIO(base64.b64decode(value[":serialized:"]))).load()
        for key, value in settings.items()
        if isinstance(value, dict) and str(value.get(":type:")).startswith("<class 'gym.spaces.")
    }


def _explain_import(error: ImportError) -> str:
    package = (error.name or "").partition(".")[0]
    if not package or importlib.util.find_spec(package):
        other = f"another version of {package or 'a package'}"
        return f"It may have been saved with {other} than {sys.executable} has: {error}."
    return f"It needs the package {package}, which is not installed for {sys.executable}."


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
