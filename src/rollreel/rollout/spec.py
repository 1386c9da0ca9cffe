"""What a job is to do. A YAML file and the flags of `rollreel record` both parse into it."""

import itertools
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from rollreel import limits
from rollreel.core.episode import Episode, Run
from rollreel.core.parsing import parse_number, parse_seeds
from rollreel.core.quota import Quota, parse_film
from rollreel.core.rules import parse_rule
from rollreel.core.trace import fit_fields
from rollreel.core.values import check_group, check_run_name, check_task
from rollreel.errors import InputError, suggest
from rollreel.rollout.literals import parse_call, parse_values
from rollreel.rollout.usercode import is_reference

_WANTED = {
    "int": "Give a whole number, such as 1000 or 1e6.",
    "float": "Give a number, such as 0.5.",
    "bool": "Write yes or no.",
    "string": "Give one piece of text.",
    "list": "Give a list, such as [1, 2].",
    "dict": "Give names with their values, as NAME: VALUE.",
}


class SpecError(InputError):
    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place
        """The keys and indices that lead to the value at fault."""


def _as_number(value: Any) -> Any:
    """Text such as 1e6, 600k or 10_000."""
    is_numeral = isinstance(value, str) and not value.isalpha() and not value.isdigit()
    number = parse_number(value.replace("_", "")) if is_numeral else None
    return value if number is None else number


def _as_ranges(seeds: Any) -> Any:
    text = ",".join(map(str, seeds)) if isinstance(seeds, list) else str(seeds)
    parse_seeds(text)
    return text


def _as_names(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Mapping) else value


def _as_values(values: Any) -> Any:
    return parse_values(values) if isinstance(values, str) else values


def _as_film(film: Any) -> Any:
    if isinstance(film, Mapping):
        film = ",".join(f"{kind}={count}" for kind, count in film.items())
    film = str(film).strip().lower()
    film = {"yes": "all", "true": "all", "no": "none", "false": "none"}.get(film, film)
    parse_film(film)
    return film


def _check_success(success: str) -> str:
    if not is_reference(success):
        parse_rule(success)
    return success


def _as_wrapper(wrapper: Any) -> Any:
    if isinstance(wrapper, str):
        name, args = parse_call(wrapper)
        return {name: args}
    if not isinstance(wrapper, Mapping) or len(wrapper) != 1:
        raise InputError(
            "Write a wrapper as NAME, NAME(k=v), or NAME: with its arguments under it."
        )
    return {name: args or {} for name, args in wrapper.items()}


Whole = Annotated[int, BeforeValidator(_as_number)]
Real = Annotated[float, BeforeValidator(_as_number)]
Names = Annotated[list[str], BeforeValidator(_as_names)]
Wrapper = Annotated[dict[str, dict[str, Any]], BeforeValidator(_as_wrapper)]


class Case(BaseModel):
    """Seeds of a selection that started alike. `params` are stored, and set nothing."""

    seeds: str
    task: str | None = None
    env_args: dict[str, Any] = {}
    reset_options: dict[str, Any] = {}
    params: dict[str, Any] = {}


class JobSpec(BaseModel):
    """docs/reference.md explains each field."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    run: Annotated[str, AfterValidator(check_run_name)]
    group: Annotated[str | None, BeforeValidator(check_group)] = None
    config: dict[str, Any] = {}
    task: Annotated[str | None, BeforeValidator(check_task)] = None
    env: str | None = None
    factory: str | None = None
    env_args: dict[str, Any] = {}
    wrappers: Annotated[list[Wrapper], BeforeValidator(_as_list)] = []
    reset_options: dict[str, Any] = {}
    sweep: dict[str, Annotated[list[Any], Field(min_length=1), BeforeValidator(_as_values)]] = {}
    initial_state: Any = None
    seeds: Annotated[str, BeforeValidator(_as_ranges)] = "0-9"
    seeds_from: str | None = None
    label_params: Names = []
    cases: list[Case] = []
    """What `seeds_from` selected when the job was made. They replace the seeds and the sweep."""
    max_seeds: Annotated[Whole, Field(ge=1, le=limits.MAX_EPISODES_PER_JOB)] | None = None
    max_steps: Annotated[Whole, Field(ge=1, le=limits.MAX_STEPS)] | None = None
    max_seconds: Annotated[Real, Field(gt=0)] | None = None
    step_timeout: Annotated[Real, Field(gt=0, le=86_400)] = 60

    policy: Annotated[str, Field(min_length=1)] = "random"
    actions: Annotated[list[Any], Field(min_length=1)] | None = None
    checkpoint: Annotated[Whole, Field(ge=0, lt=2**63)] | None = None
    checkpoints: str | None = None
    watch: bool = False
    load: str | None = None
    algorithm: str | None = None
    vecnormalize: str | None = None
    untrained: bool = False
    deterministic: bool = True
    action_repeat: Annotated[Whole, Field(ge=1, le=10_000)] = 1
    action_noise: Annotated[Real, Field(ge=0)] = 0

    success: Annotated[str, AfterValidator(_check_success)] | None = None
    info_keys: Names = []
    action_names: Names = []
    observation_names: Names = []
    film: Annotated[str, BeforeValidator(_as_film)] = "all"
    fps: Annotated[Real, Field(ge=0.01, le=limits.MAX_FPS)] | None = None
    stride: Annotated[Whole, Field(ge=1, le=limits.MAX_STEPS)] = 1
    size: Annotated[Whole, Field(ge=2, le=limits.MAX_FRAME_SIDE)] | None = None

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        for key in fields:
            if key not in cls.model_fields:
                raise SpecError(f"Unknown key {key!r}. {suggest(key, cls.model_fields)}", key)
        if fields.get("seeds_from") is not None and fields.keys() & {"seeds", "max_seeds"}:
            raise SpecError("With seeds_from, the selection gives the seeds, and no others play.")
        try:
            return cls(**fields)
        except ValidationError as error:
            raise _explain(error.errors()[0]) from None

    @property
    def filming(self) -> Quota | Literal["all", "none"]:
        return parse_film(self.film)

    def to_stored(self) -> dict[str, Any]:
        """Without the group and the config, which are the run's."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"group", "config"})

    def list_runs(self) -> list[Run]:
        """What the job tells of its run: the spec itself, and then the user's config."""
        own = Run(self.run, self.model_copy(update={"cases": []}).to_stored(), group=self.group)
        config = fit_fields(self.config, limits.MAX_CONFIG_BYTES)
        return [own, Run(self.run, config)] if config else [own]

    def without_cases(self) -> Self:
        """For a process that plays some of them. It loads the policy in the first's environment."""
        first = self.cases[0].env_args if self.cases else {}
        return self.model_copy(update={"cases": [], "env_args": self.env_args | first})

    def list_seeds(self) -> list[int]:
        return parse_seeds(",".join(case.seeds for case in self.cases) or self.seeds)

    def list_options(self) -> list[dict[str, Any]]:
        """The reset options of each point of the sweep."""
        points = itertools.product(*self.sweep.values())
        return [self.reset_options | dict(zip(self.sweep, point, strict=True)) for point in points]

    def count_episodes(self) -> int:
        """For each checkpoint."""
        points = 1 if self.cases else math.prod(map(len, self.sweep.values()))
        return len(self.list_seeds()) * points

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        policies = [self.policy != "random", self.actions is not None, self.checkpoints is not None]
        most = max(len(parse_seeds(self.seeds)), self.max_seeds or 0)
        for is_wrong, message in [
            (bool(self.env) == bool(self.factory), "Give either an environment or a factory."),
            (sum(policies) > 1, "Give only one of policy, actions and checkpoints."),
            (
                self.checkpoints and self.checkpoint is not None,
                "With checkpoints, each file's name gives its checkpoint.",
            ),
            (
                (self.label_params or self.cases) and not self.seeds_from,
                "Give seeds_from too, which label_params and cases belong to.",
            ),
            (self.watch and not self.checkpoints, "To watch, name the folder with checkpoints."),
            (
                self.load and not (policies[0] or policies[2]),
                "To load, name a file as the policy, or a folder as checkpoints.",
            ),
            (
                self.max_seeds and not isinstance(self.filming, Quota),
                "max_seeds needs quotas to fill, such as film success=5.",
            ),
            (
                most * math.prod(map(len, self.sweep.values())) > limits.MAX_EPISODES_PER_JOB,
                f"The sweep has more than {limits.MAX_EPISODES_PER_JOB:,} episodes.",
            ),
        ]:
            if is_wrong:
                raise InputError(message)
        return self


class ParentEpisode(BaseModel):
    """What a takeover needs of an episode, besides its recipe and trace."""

    episode: Episode
    """Its outcome is the one by its rule, whatever a person said."""
    job: dict[str, Any] = {}
    """The spec of the job that played it, if that ran on this library."""
    folder: str = ""
    """That job's."""
    is_rule_changed: bool = False
    """That job's success function may no longer be the one that judged it."""


KEYS = [name for name in JobSpec.model_fields if name != "cases"]
"""Those that have a flag."""


def _explain(problem: Any) -> SpecError:
    place = problem["loc"]
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return SpecError(str(cause), *place)
    if problem["type"] == "missing":
        return SpecError("Name the run, with --run or the key run.")
    where, wanted = ".".join(map(str, place)), problem["msg"].split(",")[0]
    wanted = _WANTED.get(problem["type"].split("_")[0], wanted.replace("Input", "It") + ".")
    return SpecError(f"{where} is {str(problem['input'])[:80]!r}. {wanted}", *place)
