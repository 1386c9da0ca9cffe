"""One spec from flags, a spec file and a logged episode, which count in that order."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rollreel.errors import InputError
from rollreel.rollout.logs import read_actions
from rollreel.rollout.spec import JobSpec, SpecError
from rollreel.rollout.spec_file import SpecFile

_MERGED = ("env_args", "reset_options", "sweep")
_OF_A_MODEL = ("load", "algorithm", "vecnormalize", "untrained")
# A flag also replaces the keys that cannot stand beside it.
_REPLACES = {
    "env": ("factory",),
    "factory": ("env",),
    "policy": ("actions", "checkpoints", "watch"),
    "actions": ("policy", "checkpoints", "watch", *_OF_A_MODEL),
    "checkpoints": ("policy", "actions", "checkpoint"),
}


def make_spec(flags: Mapping[str, Any], path: Path | None = None) -> JobSpec:
    file = SpecFile(path) if path else None
    try:
        return JobSpec.parse(_with_log(_override(file.fields if file else {}, flags)))
    except SpecError as error:
        if file and error.place and error.place[0] in file.fields.keys() - flags.keys():
            raise file.blame(error.place, str(error)) from None
        raise


def _override(saved: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    replaced = {key for flag in flags for key in _REPLACES.get(flag, ())}
    if flags.get("policy") == "random":
        replaced.update(_OF_A_MODEL)
    if flags.get("film") in ("all", "none"):
        replaced.add("max_seeds")
    fields = {key: value for key, value in saved.items() if key not in replaced} | dict(flags)
    for key in _MERGED:
        if key in flags and isinstance(saved.get(key), dict):
            fields[key] = saved[key] | flags[key]
    return fields


def _with_log(fields: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(text := fields.get("actions"), str):
        return fields
    try:
        logged = read_actions(text)
    except InputError as error:
        raise SpecError(str(error), "actions") from None
    return logged | fields | {"actions": logged["actions"]}
