"""The operator's list of the environments in which uploaded episodes may be replayed.

An upload's recipe is only compared with the list. What runs is the list's own entry.
"""

import json
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import (
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from rollreel.core.episode import StoredRecipe
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.rollout.spec_sources import read_text
from rollreel.uploads import UploadedRecipe, UploadedSetup
from rollreel.worker.process import this_runtime

_MAX_BYTES = 1_000_000


class Entry(UploadedSetup):
    """Its keys are those of a job's spec."""

    model_config = ConfigDict(extra="forbid")
    args: dict[str, Any] = Field({}, validation_alias="env_args")
    any_reset_options: bool = False

    @field_validator("wrappers", mode="before")
    @classmethod
    def _add_arguments(cls, given: Any) -> Any:
        is_list = isinstance(given, list)
        return (
            [{each: {}} if isinstance(each, str) else each for each in given] if is_list else given
        )

    @model_validator(mode="after")
    def _name_one(self) -> Self:
        if bool(self.env) == bool(self.factory):
            raise ValueError("give either env or factory")
        return self


def read_allowed(path: str | None) -> list[Entry]:
    if path is None:
        return []
    try:
        listed = yaml.safe_load(read_text(Path(path), _MAX_BYTES)) or []
        return TypeAdapter(list[Entry]).validate_json(json.dumps(listed, default=str))
    except ValidationError as error:
        problem = error.errors()[0]
        number, *keys = problem["loc"] or [0]
        fault = f"entry {int(number) + 1}, {'.'.join(map(str, keys))}".strip(", ")
        fault += f": {problem['msg']}"
    except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        fault = " ".join(str(error).split())
    raise InputError(f"{path} is not a list such as `- env: CartPole-v1` ({fault}).")


def allowed_recipe(allowed: list[Entry], uploaded: StoredRecipe, trace: bytes) -> StoredRecipe:
    """Raises InputError, with the reason, unless the episode may be replayed."""
    recipe = UploadedRecipe.model_validate(uploaded)
    alike = [each for each in allowed if _compared(each) == _compared(recipe.setup)]
    if not alike:
        told = recipe.setup.model_dump(exclude_defaults=True)
        told = {"env_args" if key == "args" else key: value for key, value in told.items()}
        raise InputError(
            "It was uploaded, and its environment is not on the worker's list. The operator can "
            f"add this entry to the file that ROLLREEL_RECIPES names: {json.dumps(told)}"
        )
    if _has_reset_options(trace) and not (alike := [e for e in alike if e.any_reset_options]):
        raise InputError(
            "It was uploaded with options for reset, and its entry in ROLLREEL_RECIPES does not "
            "say `any_reset_options: true`."
        )
    entry = alike[0].model_dump(exclude={"any_reset_options"}) | {"is_capped": recipe.is_capped}
    own, runtime = {"env": alike[0].env or alike[0].factory, "blueprint": entry}, this_runtime()
    return own | {
        "python": runtime.python,
        "folder": runtime.folder,
        "lens": recipe.video_options.model_dump(),
    }


def _compared(setup: UploadedSetup) -> tuple[Any, ...]:
    """A wrapper around `gym.make` knows its id, but not the module that registered it."""
    env = setup.env and setup.env.rpartition(":")[2]
    return env, setup.factory, setup.args, setup.wrappers, setup.initial_state


def _has_reset_options(trace: bytes) -> bool:
    start = (Trace.from_bytes(trace).replay or {}).get("start")
    return isinstance(start, dict) and not _is_nothing(start.get("options"))


def _is_nothing(options: object) -> bool:
    return options is None or (isinstance(options, dict) and not options)
