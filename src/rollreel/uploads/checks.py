"""The fields, recipes and traces of uploads: only what every page and export can handle."""

import dataclasses
import json
import math
from collections.abc import Collection, Iterable
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from rollreel import limits
from rollreel.core.bundle import Blob
from rollreel.core.episode import ID_PATTERN, Episode, Footage, Run, View
from rollreel.core.trace import Ending, Trace
from rollreel.core.values import UNSTORABLE, check_run_name, check_whole
from rollreel.errors import InputError
from rollreel.video.writer import MIN_FPS

T = TypeVar("T")
_RUN, _EPISODE, _FOOTAGE = TypeAdapter(Run), TypeAdapter(Episode), TypeAdapter(Footage)
_ENDING = TypeAdapter(Ending)
_YEAR_3000 = 32_503_680_000
_LONGEST = 2**31 - 1
_MAX_INDEXED_BYTES = 2000  # Postgres indexes no longer name


class UploadedSetup(BaseModel):
    """What decides which code runs, and with what arguments."""

    env: str | None = None
    factory: str | None = None
    args: dict[str, Any] = {}
    wrappers: list[dict[str, dict[str, Any]]] = []
    initial_state: Any = None


class UploadedVideoOptions(BaseModel):
    fps: Annotated[float, Field(gt=0, le=10**9)]
    stride: Annotated[int, Field(ge=1, le=limits.MAX_STEPS)] = 1
    size: Annotated[int | None, Field(ge=1, le=limits.MAX_FRAME_SIDE)] = None


class UploadedRecipe(BaseModel):
    """Kept without its interpreter, folders and class. Nothing in it is imported or called.

    worker/allowed.py only compares it with the operator's list.
    """

    setup: UploadedSetup
    video_options: UploadedVideoOptions = Field(alias="lens")
    is_capped: bool = False


def _strip_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """From a recipe as recording/recipes.py writes it."""
    made = {"env": recipe.get("env"), "args": recipe.get("given", {}), "is_capped": True}
    setup = recipe.get("blueprint", made)
    is_capped = isinstance(setup, dict) and setup.get("is_capped") is True
    try:
        fields = {"setup": setup, "lens": recipe.get("lens"), "is_capped": is_capped}
        return UploadedRecipe.model_validate(fields).model_dump(by_alias=True)
    except ValidationError:
        raise InputError("Its recipe cannot be read.") from None


def check_run(body: dict[str, Any], uploader: str | None = None) -> Run:
    """Anybody may add a config to any run, so the server says who did, under `uploaded_by`."""
    run = _parse(_RUN, body)
    check_run_name(run.name)
    config, provenance = (
        {name: value for name, value in fields.items() if name != "uploaded_by"}
        for fields in (run.config, run.provenance)
    )
    return Run(run.name, config, ({"uploaded_by": uploader} if uploader else {}) | provenance)


def check_episode(body: dict[str, Any]) -> Episode:
    """What only the server may say is replaced: the origin, the job, and code to run."""
    episode = _parse(_EPISODE, body)
    _check_id(episode.id)
    check_run_name(episode.run)
    if not 0 <= episode.created_at < _YEAR_3000:
        raise InputError("Its time is not between the years 1970 and 3000.")
    bounds = {"seed": limits.MAX_SEED, "checkpoint": 2**63 - 1, "length": _LONGEST}
    for name, greatest in bounds.items():
        if (value := getattr(episode, name)) is not None:
            check_whole(f"Its {name}", value, 0, greatest)
    for name in "env", "reason", "rule", "key", "policy", "task", "attempt":
        check_names(name, [getattr(episode, name) or ""])
    check_names("instruction", [episode.instruction or ""], limits.MAX_INSTRUCTION)
    episode.task, episode.instruction = (
        (text or "").strip() or None for text in (episode.task, episode.instruction)
    )
    if episode.origin == "job":
        episode.phase = "eval"
    for name in "metrics", "params", "agents":
        check_names(name, getattr(episode, name))
    check_names("tags", episode.tags, limits.MAX_TAG_LENGTH)
    _check_count("warnings", episode.warnings)
    recipe = episode.recipe and _strip_recipe(episode.recipe)
    return dataclasses.replace(episode, origin="upload", job=None, recipe=recipe or None)


def check_footage(body: dict[str, Any]) -> Footage:
    footage = _parse(_FOOTAGE, body)
    _check_id(footage.episode)
    _check_count("warnings", footage.warnings)
    _check_count("views", footage.views, limits.MAX_UPLOADED_VIEWS)
    check_names("views", names := {view.name for view in footage.views})
    if len(names) < len(footage.views):
        raise InputError("Two of its views have the same name.")
    for view in footage.views:
        _check_view(view)
    return footage


def check_ending(ending: Ending) -> None:
    _parse(_ENDING, vars(ending))


def check_names(what: str, names: Collection[Any], length: int = limits.MAX_NAME_LENGTH) -> None:
    _check_count(what, names)
    if not all(isinstance(name, str) and len(name) <= length for name in names):
        raise InputError(f"A name in its {what} is not text of at most {length} characters.")
    check_json(list(names))


def check_json(value: Any, depth: int = limits.MAX_NESTING) -> None:
    """Only what JSON holds, and both databases store."""
    if isinstance(value, list | dict):
        if not depth:
            raise InputError(f"Its values are nested more than {limits.MAX_NESTING} deep.")
        for item in _members(value):
            check_json(item, depth - 1)
    elif isinstance(value, str):
        if UNSTORABLE.search(value):
            raise InputError("Its text holds a byte that is not text.")
    elif type(value) is float:
        if not math.isfinite(value):
            raise InputError("It holds a number that is not finite.")
    elif not (value is None or isinstance(value, int)):
        raise InputError(f"It holds a {type(value).__name__} where only JSON values fit.")


def _members(value: list[Any] | dict[Any, Any]) -> Iterable[Any]:
    if isinstance(value, list):
        return value
    if not all(isinstance(key, str) for key in value):
        raise InputError("It holds a name that is not text.")
    return [*value, *value.values()]


def _parse(adapter: TypeAdapter[T], body: dict[str, Any]) -> T:
    check_json(body)
    if len(text := json.dumps(body, ensure_ascii=False)) > limits.MAX_UPLOADED_FIELDS_BYTES:
        raise InputError(f"Its fields take more than {limits.MAX_UPLOADED_FIELDS_BYTES:,} bytes.")
    try:
        # Strictly, or the text "nan" would become a number.
        parsed = adapter.validate_json(text, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))[:100]
        raise InputError(f"Its field {place!r} is wrong: {problem['msg']}.") from None
    check_json(json.loads(json.dumps(parsed, default=vars)))  # a long integer may be infinite now
    return parsed


def _check_id(id: str) -> None:
    if not ID_PATTERN.fullmatch(id):
        raise InputError(f"{id[:60]!r} is not an episode id.")


def _check_count(
    what: str, items: Collection[Any], most: int = limits.MAX_UPLOADED_ENTRIES
) -> None:
    if len(items) > most:
        raise InputError(f"It has more than {most:,} {what}.")


def _check_view(view: View) -> None:
    for name in "width", "height":
        check_whole(f"A view's {name}", getattr(view, name), 1, limits.MAX_FRAME_SIDE)
    for name in "frames", "stride":
        check_whole(f"A view's {name}", getattr(view, name), 1, _LONGEST)
    check_whole("A view's first step", view.first_step, 0, _LONGEST)
    reach = min(view.first_step + (view.frames - 1) * view.stride, _LONGEST)
    check_whole("A view's last step", view.last_step, view.first_step, reach)
    if not MIN_FPS <= view.fps <= limits.MAX_FPS:
        raise InputError(f"A view's fps must be from {MIN_FPS} to {limits.MAX_FPS}.")


def check_trace(blob: Blob) -> None:
    if blob.size > limits.MAX_UPLOADED_TRACE_BYTES:
        raise InputError(f"Its trace takes more than {limits.MAX_UPLOADED_TRACE_BYTES >> 20} MiB.")
    trace = _unpack(blob.read())
    _check_steps(trace)
    for agent, own in trace.agents.items():
        _check_steps(own, f"{agent}/")
        _require(not own.agents, "an agent has agents of its own")


def _unpack(packed: bytes) -> Trace:
    try:
        return Trace.from_untrusted(packed)
    except InputError as error:
        raise InputError(f"Its trace is refused: {error}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise InputError("Its trace cannot be read.") from None


def _check_steps(trace: Trace, prefix: str = "") -> None:
    _require(_is_array(trace.rewards, 1) and trace.rewards.dtype.kind == "f", "its rewards are odd")
    steps = len(trace.rewards)
    _require(_is_series(trace.actions, 0, steps), "its actions do not match its steps")
    for name in "signals", "agents", "labels":
        _require(isinstance(getattr(trace, name), dict), f"its {name} have no names")
        check_names(name, getattr(trace, name))
    for name, values in trace.signals.items():
        _require(_is_series(values, steps + 1), f"the signal {name!r} does not match its steps")
        _require(len(f"{prefix}{name}".encode()) <= _MAX_INDEXED_BYTES, "a name is too long")
    if (seen := trace.observations) is not None:
        is_fit = _is_array(seen, 2) and len(seen) == steps + 1
        _require(
            is_fit and seen.shape[1] <= limits.MAX_OBSERVATION_SIZE, "its observations are odd"
        )
    if (last := trace.last_observation) is not None:
        is_fit = _is_array(last, 1) and 0 < len(last) <= limits.MAX_OBSERVATION_SIZE
        _require(is_fit, "its last observation is odd")
    _check_labels(trace.labels)
    if trace.ending:
        check_ending(trace.ending)
    if trace.replay is not None:
        _require(isinstance(trace.replay, dict), "what it gives for a replay is odd")
        marks = trace.replay.get("marks")
        _require(marks is None or _is_series(marks, steps + 1), "its marks do not match its steps")


def _check_labels(labels: dict[str, Any]) -> None:
    check_json(labels)
    for kind in "action", "observation":
        names = labels.get(kind) or []
        is_texts = isinstance(names, list) and all(isinstance(name, str) for name in names)
        _require(is_texts, f"its {kind} names are not a list of texts")


def _is_array(value: object, dimensions: int) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == dimensions


def _is_series(value: Any, *lengths: int) -> bool:
    has_steps = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return has_steps and len(value) in lengths


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(f"Its trace is refused: {fault}.")
