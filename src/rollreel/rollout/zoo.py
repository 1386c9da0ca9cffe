"""What the RL Zoo saves beside a model: how the environment of its training was set up.

A run's folder has `ENV.zip`, `best_model.zip` and so on, and `config.yml`, `args.yml` and
`vecnormalize.pkl` in `ENV/`. On the Hugging Face Hub they all lie in one folder.
"""

import dataclasses
import filecmp
import importlib.util
import json
import re
import sys
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rollreel.core.values import as_json
from rollreel.errors import InputError, describe
from rollreel.recording.log_wrapper import Env, layers_of
from rollreel.recording.recipes import EnvRecipe, given_params

_ORDERED_DICT = "!!python/object/apply:collections.OrderedDict"
_KEYS = ("env_kwargs", "env_wrapper", "vec_env_wrapper", "frame_stack", "normalize")
_FILES = ("config.yml", "args.yml", "vecnormalize.pkl")
# A zip keeps these as the config gave them. Not `n_envs`, which an upload to the Hub changes.
_SETTINGS = ("batch_size", "ent_coef", "gae_lambda", "gamma", "n_epochs", "n_steps", "tau")
_PASSIVE_VEC_WRAPPERS = ("VecMonitor", "VecCheckNan")
_UNREADABLE = object()


@dataclass(frozen=True)
class ZooConfig:
    """The empty one, of a model from elsewhere, asks for nothing."""

    path: Path | None = None
    env_args: dict[str, Any] = field(default_factory=dict)
    wrappers: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    frame_stack: int | None = None
    normalizes_observations: bool | None = None

    @property
    def changes_env(self) -> bool:
        return bool(self.env_args or self.wrappers)

    def complete(self, recipe: EnvRecipe) -> EnvRecipe:
        """For an id. The user's arguments go over the training's, and wrappers in place of its."""
        if not recipe.env:
            return recipe
        wrappers = recipe.wrappers or [{self._locate(name): args} for name, args in self.wrappers]
        return dataclasses.replace(recipe, args=self.env_args | recipe.args, wrappers=wrappers)

    def check_env(self, env: Env, chosen_args: Collection[str] = ()) -> None:
        """Raise if an environment that the user has set up lacks something of the training's."""
        spec = env.unwrapped.spec
        own, chosen = getattr(spec, "kwargs", {}), {*chosen_args, *given_params(spec)}
        lacking = [name for name, args in self.wrappers if not _has_wrapper(env, name, args)]
        lacking += [
            f"{name}={value!r}"
            for name, value in self.env_args.items()
            if name not in chosen and as_json(own.get(name)) != value
        ]
        if lacking:
            raise InputError(
                f"The model was trained with {', '.join(lacking)}, says {self.path}, and the "
                "environment lacks that. Add it, or give the id alone, which is then set up as in "
                "training. If yours does the same in another way, play a copy of the zip from "
                "another folder."
            )

    def _locate(self, name: str) -> str:
        """As a spec names a wrapper."""
        module, _, own_name = name.rpartition(".")
        if re.match(r"gym(nasium)?\.wrappers\b", module):
            return own_name
        if module == "utils.wrappers" and not importlib.util.find_spec("utils"):
            module = "rl_zoo3.wrappers"  # the zoo's own, from before it was a package
        if not importlib.util.find_spec(package := module.partition(".")[0]):
            raise InputError(
                f"The model was trained with {name}, says {self.path}. That needs the package "
                f"{package}, which is not installed for {sys.executable}."
            )
        return f"{module}:{own_name}"


def find_zoo_folder(model: Path) -> Path | None:
    """Where the zoo would keep this model's settings and statistics."""
    if model.suffix.lower() != ".zip":
        return None
    if ((own := model.with_suffix("")) / "config.yml").is_file():
        return own
    below = {path.parent for path in model.parent.glob("*/args.yml")}
    below |= {path.parent for path in model.parent.glob("*/config.yml") if _is_zoo_config(path)}
    # A folder that holds a zip is that model's, as a clone from the Hub is.
    fitting = [f for f in sorted(below) if not any(f.glob("*.zip")) and _may_describe(f, model)]
    if fitting and all(_has_same_files(fitting[0], other) for other in fitting[1:]):
        return fitting[0]
    if _is_zoo_config(model.parent / "config.yml") and _may_describe(model.parent, model):
        return model.parent
    if configs := [each.name for each in fitting if _is_zoo_config(each / "config.yml")]:
        raise InputError(
            f"Cannot tell which folder beside {model} says how it was trained: {', '.join(configs)}"
            f". Name that one {own.name}, or play a copy of the zip from another folder."
        )
    return None


def list_zoo_files(model: Path | None) -> list[Path]:
    folder = model and find_zoo_folder(model)
    paths = [folder / "config.yml", folder / "args.yml"] if folder else []
    return [path for path in paths if path.is_file()]


def read_zoo_config(model: Path | None) -> ZooConfig:
    if not (paths := list_zoo_files(model)):
        return ZooConfig()
    values: dict[str, Any] = {}
    for path in paths:  # as in the zoo, the command line's arguments replace the config's
        values |= _read_values(path, _KEYS if path.stem == "config" else ["env_kwargs"])
    try:
        vec_wrappers = _list_wrappers(values.get("vec_env_wrapper", []))
        env_args = dict(values.get("env_kwargs", {}))
        config = ZooConfig(
            paths[0],
            {name: value for name, value in env_args.items() if name != "render_mode"},
            _list_wrappers(values.get("env_wrapper", [])),
            max(int(values["frame_stack"]), 1) if "frame_stack" in values else None,
            _normalizes_observations(values.get("normalize")),
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{paths[0]} is no config of the RL Zoo ({describe(error)}).") from None
    for name, _ in vec_wrappers:
        if _last_part(name) not in _PASSIVE_VEC_WRAPPERS:
            raise InputError(
                f"The model was trained with {name}, says {paths[0]}, and rollreel cannot apply a "
                "vec_env_wrapper. Do its work in a wrapper of one environment, and play a copy of "
                "the zip from another folder."
            )
    return config


def _may_describe(folder: Path, model: Path) -> bool:
    """False where the zip shows another training than the folder's config."""
    try:
        with zipfile.ZipFile(model) as archive:
            own = dict(json.loads(archive.read("data")))
        told = _read_values(folder / "config.yml", (*_SETTINGS, "normalize"))
    except Exception:  # whoever loads the file says what is wrong with it
        return True
    never_normalized = own.get("_last_obs") and not own.get("_last_original_obs", True)
    numbers = [key for key in told if {type(told[key]), type(own.get(key))} <= {int, float}]
    return not (told.get("normalize") and never_normalized) and all(
        told[key] == own[key] for key in numbers
    )


def _has_same_files(folder: Path, other: Path) -> bool:
    names = [name for name in _FILES if (folder / name).exists() or (other / name).exists()]
    return filecmp.cmpfiles(folder, other, names, shallow=False)[0] == names


def _is_zoo_config(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(len(_ORDERED_DICT)) == _ORDERED_DICT
    except OSError:
        return False


def _has_wrapper(env: Env, name: str, args: dict[str, Any]) -> bool:
    """By its class's name, since classes move. Nearly every environment has some TimeLimit."""
    limit = args.get("max_episode_steps")
    return any(
        _last_part(name).lower() in (each.__name__.lower() for each in type(layer).mro())
        and limit in (None, vars(layer).get("_max_episode_steps", limit))
        for layer in layers_of(env)
    )


def _last_part(name: str) -> str:
    return name.rpartition(".")[2]


def _list_wrappers(value: Any) -> list[tuple[str, dict[str, Any]]]:
    """One or a list, each a name or a name with its arguments."""
    wrappers = []
    for each in value if isinstance(value, list) else [value]:
        entry: dict[str, Any] = each if isinstance(each, dict) else {each: {}}
        [(name, args)] = entry.items()
        if not re.fullmatch(r"\w+(\.\w+)+", name):
            raise ValueError(f"{name[:80]!r} names no wrapper")
        wrappers.append((name, dict(args or {})))
    return wrappers


def _normalizes_observations(value: Any) -> bool | None:
    """It is true, or VecNormalize's arguments, which may be Python in a string."""
    return not re.search(r"norm_obs\W+False", str(value)) if value else None


def _read_values(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """Those of the keys that have a value. One that cannot be read is never passed over."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not any(key in text for key in keys):
        return {}
    if not importlib.util.find_spec("yaml"):
        raise InputError(f"Reading {path} needs the package PyYAML. Install it.")
    import yaml  # late, as the client does not bring it

    class Loader(yaml.SafeLoader):
        """It builds none of the Python objects that a file names."""

    as_list: Any = Loader.construct_yaml_seq
    Loader.add_constructor("tag:yaml.org,2002:python/tuple", as_list)
    Loader.add_multi_constructor("tag:yaml.org,2002:python/", lambda *_: _UNREADABLE)
    try:
        whole = yaml.load(text.removeprefix(_ORDERED_DICT), Loader) or {}
        values = dict(whole[0] if isinstance(whole, list) else whole)
        found = {key: values[key] for key in keys if values.get(key) is not None}
        return dict(json.loads(json.dumps(found)))  # which fails on what is unreadable
    except (yaml.YAMLError, TypeError, ValueError, LookupError, RecursionError):
        raise InputError(
            f"Cannot read {path}, which tells how the model was trained. Write its "
            f"{', '.join(key for key in keys if key in text)} as the RL Zoo saves plain values: "
            "in YAML, without Python objects."
        ) from None
