"""A Minari dataset in HDF5: for N steps, N+1 observations and N of everything else."""

import dataclasses
import json
import os
import re
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rollreel.backend import Backend
from rollreel.core.trace import Trace
from rollreel.datasets.series import has_changed_actions, is_blank
from rollreel.datasets.setups import Setup, find_setup
from rollreel.datasets.spaces import Layout, Space, as_stock, ask_spaces
from rollreel.datasets.tables import Scratch
from rollreel.datasets.writer import (
    WRAPPERS,
    Numbers,
    Unfit,
    Writer,
    check_finite,
    check_whole,
    describe_observations,
    read_actions,
    read_flags,
    read_observations,
)
from rollreel.library.records import EpisodeRecord

_VERSION = "0.5.0"  # of the format; later releases read it too
_KINDS = ("observations", "actions")


class MinariWriter(Writer):
    def __init__(self, backend: Backend, scratch: Scratch, folder: Path, target: Path) -> None:
        import h5py  # late, as the other formats do not need it

        super().__init__(backend, scratch, folder, target)
        (folder / "data").mkdir()
        self._path = folder / "data" / "main_data.hdf5"
        self._file = self.opened.enter_context(h5py.File(self._path, "w", track_order=True))
        self._layouts: list[Layout] = []
        self._asked: tuple[Setup, tuple[Space, Space] | None] | None = None
        self._env_specs: set[str | None] = set()
        self._episodes = self._steps = 0
        self._remarks: dict[str, None] = {}

    def add(self, index: int, episode: EpisodeRecord, trace: Trace | None) -> None:
        trace = check_whole(episode, trace)
        actions, length = read_actions(trace), len(trace.rewards)
        if (observations := read_observations(trace, length + 1)) is None:
            raise Unfit("Its observations are pictures, too large to keep, or were never given.")
        check_finite(trace.rewards, "rewards")
        if not any(flags := read_flags(episode, trace)):
            raise Unfit("It is unknown whether it was terminated or truncated.")
        setup = find_setup(self.backend, episode)
        own = self._ask(setup) if setup else None
        forms: dict[str, object] = {
            "actions": actions.form,
            "observations": describe_observations(observations, trace),
        }
        if own:
            forms |= {"observation space": own[0], "action space": own[1]}
        self.check_alike(episode, forms)
        self._layouts = self._layouts or _lay_out(observations, actions, own, trace)

        group = self._file.create_group(f"episode_{index}")
        group.attrs.update({"id": index, "total_steps": length, "rollreel_id": episode.id})
        if episode.seed is not None:
            seed = int(episode.seed)
            group.attrs["seed"] = seed if seed < 2**63 else episode.seed
        for kind, layout, each in zip(_KINDS, self._layouts, (observations, actions), strict=True):
            for keys, values in layout.take(each):
                names = (key if isinstance(key, str) else f"_index_{key}" for key in keys)
                group["/".join([kind, *names])] = values
        is_last = np.arange(length) == length - 1
        group["rewards"] = trace.rewards
        group["terminations"], group["truncations"] = (is_last & bool(flag) for flag in flags)
        self._add_infos(group.create_group("infos"), trace)
        self._episodes, self._steps = index + 1, self._steps + length
        if len(self._env_specs) < 2:
            self._env_specs.add(_write_env_spec(setup, trace) if setup else None)
        if trace.is_wrapped:
            self._remarks[f"The observations are {WRAPPERS}."] = None
        if has_changed_actions(trace):
            self._layouts[1].forget_space()
            self._remarks["The actions are the policy's, which a wrapper then changed."] = None

    def finish(self) -> list[str]:
        self._file.close()
        metadata = {
            "dataset_id": _name_dataset(self.target),
            "minari_version": _VERSION,
            "data_format": "hdf5",
            "jpeg_encoding": False,
            "total_episodes": self._episodes,
            "total_steps": self._steps,
            "dataset_size": round(self._path.stat().st_size / 1e6, 1),
        }
        remarks = list(self._remarks)
        for kind, layout in zip(("observation", "action"), self._layouts, strict=True):
            space = layout.settle(is_bounded=kind == "action")
            metadata[f"{kind}_space"] = json.dumps(_describe(space))
            if not layout.is_known:
                remarks.append(f"The {kind} space is unknown, so it fits the data.")
            elif not layout.fits:
                remarks.append(f"The environment's {kind} space is widened to hold the data.")
            if layout.left_out:
                remarks.append(f"These {kind}s were not kept: {', '.join(layout.left_out)}.")
        is_whole = all(layout.fits and not layout.left_out for layout in self._layouts)
        if is_whole and len(self._env_specs) == 1 and (env_spec := self._env_specs.pop()):
            metadata["env_spec"] = env_spec
        self._path.with_name("metadata.json").write_text(json.dumps(metadata), "ascii")
        return remarks

    def _ask(self, setup: Setup) -> tuple[Space, Space] | None:
        """Episodes in a row mostly share their environment."""
        if self._asked is None or self._asked[0] != setup:
            self._asked = setup, ask_spaces(setup)
        return self._asked[1]

    def _add_infos(self, infos: Any, trace: Trace) -> None:
        for name, series in trace.signals.items():
            key = re.sub(r"[/\0]|^\.?$", "_", name)
            if isinstance(series, np.ndarray) and key not in infos:
                infos[key] = series
            elif not is_blank(series):
                self._remarks[f"The signal {name[:60]} is left out; Parquet has it."] = None


def _lay_out(
    observations: Numbers, actions: Numbers, own: tuple[Space, Space] | None, trace: Trace
) -> list[Layout]:
    named = spaces.Discrete(len(actions.choices)) if actions.choices else None
    observation_space, action_space = own or (None, named)
    observation_space = None if trace.is_wrapped else observation_space
    return [Layout(observations, observation_space), Layout(actions, action_space)]


def _write_env_spec(setup: Setup, trace: Trace) -> str | None:
    """Only where one of Gymnasium's own environments, as `gym.make` gives it, took these steps."""
    recipe, replay, ending = as_stock(setup.recipe), trace.replay, trace.ending
    if not (recipe and replay and ending) or replay.keys() & {"actions", "marks"}:
        return None
    spec = gym.registry[recipe.env or ""]
    limit, steps = spec.max_episode_steps or np.inf, len(trace.rewards)
    has_own_end = ending.by == "environment" or (ending.by == "time limit" and steps == limit)
    if not has_own_end or steps > limit or trace.is_wrapped:
        return None
    return dataclasses.replace(spec, kwargs=spec.kwargs | recipe.args).to_json()


def _name_dataset(target: Path) -> str:
    """Minari's name for that place, which must end in a version."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser()
    is_inside = target.parent.is_relative_to(root := root.resolve())
    name = target.relative_to(root).as_posix() if is_inside else target.name
    name = re.sub(r"[^\w/-]", "_", name)
    return name if re.search(r".-v\d+$", name) else f"{name}-v0"


def _describe(space: Any) -> dict[str, Any]:
    """As `minari.serialization` reads it."""
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "subspaces": {k: _describe(v) for k, v in space.spaces.items()}}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "subspaces": list(map(_describe, space.spaces))}
    kinds = {
        spaces.Box: ("shape", "low", "high"),
        spaces.Discrete: ("n", "start"),
        spaces.MultiDiscrete: ("nvec", "start"),
        spaces.MultiBinary: ("n",),
    }
    kind = next(kind for kind in kinds if isinstance(space, kind))
    fields = {name: np.asarray(getattr(space, name)).tolist() for name in kinds[kind]}
    return {"type": kind.__name__, "dtype": str(space.dtype), **fields}
