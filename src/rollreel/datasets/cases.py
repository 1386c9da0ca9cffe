"""What `record --seeds-from` plays: a selection's seeds, each with its task and parameters.

A diff pairs episodes by those three. A stored parameter does not say how it was set, so the recipe
tells the environment's arguments, and the replay log the options of `reset`. The environment itself
is always the one that the command names.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from rollreel import limits
from rollreel.app.gallery.filters import State
from rollreel.backend import Backend
from rollreel.core.redaction import redact
from rollreel.core.units import counted
from rollreel.core.values import as_json
from rollreel.datasets.setups import Setup, find_setup, is_harmless
from rollreel.errors import InputError, NotFoundError
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.recording.recipes import env_params
from rollreel.rollout.spec import Case, JobSpec

Values = dict[str, Any]

_LABELS = ("task", "instruction", "phase")
_ADDRESS = re.compile(r"(?:https?://[^?]*|[^?=]*)\?(?P<query>[^#]*)(?:#.*)?", re.DOTALL)
_OTHER_PAGE = re.compile(r"[^?=]*/(?:e|embed|runs)/[^/?]+\?")
_ABSENT = object()


def parse_selection(text: str) -> Query:
    """From the gallery's address, or the part of it after `?`."""
    address = _ADDRESS.fullmatch(text := text.strip())
    is_gallery = not (_OTHER_PAGE.match(text) if address else text.startswith(("http:", "https:")))
    pairs = parse_qsl(address["query"] if address else text, keep_blank_values=True)
    if not (is_gallery and (state := State.parse(pairs)).is_filtered):
        raise InputError(
            f"{text[:80]!r} is no selection. Give one such as 'run=ppo&outcome=failure', or the "
            "gallery's address."
        )
    return state.query.replace(sort="date")


def read_cases(backend: Backend, spec: JobSpec) -> tuple[list[Case], list[str]]:
    """With remarks on what is not played."""
    query = parse_selection(spec.seeds_from or "")
    counts = backend.count_selection(query)
    remarks = counts.remarks
    if not counts.total:
        raise InputError(" ".join(["No episode is in that selection.", *remarks]))
    if counts.total > limits.MAX_SELECTED_SEEDS:
        raise InputError(
            f"The selection has more than {limits.MAX_SELECTED_SEEDS:,} episodes. Narrow it."
        )
    reader, unseeded, seeded = _Reader(backend, spec), 0, 0
    for episode in backend.find_all(query):
        if episode.seed is None:
            unseeded += 1
        else:
            seeded += 1
            reader.read(episode)
    if not seeded:
        raise InputError("No episode of the selection has a seed, so none can be played again.")
    cases = reader.finish()
    if unseeded:
        remarks.append(f"Left out for lack of a seed: {counted(unseeded, 'episode')}.")
    if repeats := seeded - sum(case.seeds.count(",") + 1 for case in cases):
        remarks.append(
            f"Each seed, task and parameters play once: {counted(repeats, 'repeat')} left out."
        )
    return cases, remarks


class _Reader:
    def __init__(self, backend: Backend, spec: JobSpec) -> None:
        self._backend, self._spec = backend, spec
        self._seeds = defaultdict[str, set[int]](set)
        """By the rest of the case, as JSON."""
        self._firsts: dict[str, tuple[Any, EpisodeRecord]] = {}
        self._arg_names, self._option_names = set[str](), set[str]()
        self._without_recipe: list[EpisodeRecord] = []

    def read(self, episode: EpisodeRecord) -> None:
        self._check_env(episode)
        if (setup := find_setup(self._backend, episode)) is None:
            self._without_recipe.append(episode)
            return
        recipe, spec = setup.recipe, self._spec
        self._check_same("factories or wrappers", (recipe.factory, recipe.wrappers), episode)
        _check_given("--initial-state", recipe.initial_state, [spec.initial_state], episode)
        # A factory may give by itself what a training script gave to `gym.make`.
        names = episode.params.keys() - (spec.label_params if spec.factory else ())
        args = {name: value for name, value in recipe.args.items() if name in names}
        options = self._read_options(episode)
        self._arg_names |= args.keys()
        self._option_names |= options.keys()
        self._add(episode, args, options, setup)

    def finish(self) -> list[Case]:
        """An episode that cannot be replayed, as after a crash, is read like the others."""
        for episode in self._without_recipe:
            args, options = (
                {name: value for name, value in episode.params.items() if name in names}
                for names in (self._arg_names, self._option_names)
            )
            self._add(episode, args, options, None)
        return [
            Case(seeds=",".join(map(str, sorted(seeds))), **json.loads(case))
            for case, seeds in self._seeds.items()
        ]

    def _read_options(self, episode: EpisodeRecord) -> Values:
        try:
            start = (self._backend.get_trace(episode.id).replay or {}).get("start")
        except NotFoundError:  # deleted just now
            return {}
        options = start.get("options") if isinstance(start, dict) else None
        if not _is_json(options) or not isinstance(options or {}, dict):
            raise InputError(
                f"The options with which episode {episode.id} was reset are not plain JSON "
                "values, so a job cannot give them."
            )
        return dict(as_json(options, limits.MAX_NESTING) or {})

    def _add(
        self, episode: EpisodeRecord, args: Values, options: Values, setup: Setup | None
    ) -> None:
        spec, params = self._spec, episode.params
        task = None if episode.task == episode.env else episode.task
        if spec.task:
            _check_given("--task", episode.task, [spec.task], episode)
        own_args = params | env_params(args)
        for name, value in env_params(spec.env_args).items():
            _check_given(f"--env-arg {name}", own_args.get(name, _ABSENT), [value], episode, name)
        given = {}
        for name, values in ({k: [v] for k, v in spec.reset_options.items()} | spec.sweep).items():
            own = (params | options).get(name, _ABSENT)
            flag = "--sweep" if name in spec.sweep else "--reset-option"
            given[name] = _check_given(f"{flag} {name}", own, values, episode, name)
        args = {name: value for name, value in args.items() if name not in spec.env_args}
        if not (setup and setup.is_trusted):
            _check_harmless("--env-arg", args, episode)
            _check_harmless("--sweep", {k: options[k] for k in options.keys() - given}, episode)
        options = options | given
        set_to = redact(env_params(spec.env_args | args) | options)
        noted = {name for name, value in params.items() if set_to.get(name, _ABSENT) != value}
        noted -= {*_LABELS, *spec.label_params}
        if noted and not (setup and setup.recipe.factory):  # else the new environment tells them
            raise _unknown_parameter(min(noted), episode)
        start = {"env_args": args, "reset_options": options}
        if episode.phase != "eval" and "task" not in spec.label_params:
            self._check_task(json.dumps(start, sort_keys=True), episode)
        kept = {name: value for name, value in params.items() if name not in noted}
        case = json.dumps(start | {"task": task, "params": kept}, sort_keys=True)
        self._seeds[case].add(int(episode.seed or 0))
        if len(self._seeds) > limits.MAX_CASES:
            raise InputError(
                f"The selection has more than {limits.MAX_CASES:,} different tasks and "
                "parameters. Narrow it."
            )

    def _check_env(self, episode: EpisodeRecord) -> None:
        if episode.env is None:
            return
        self._check_same("environments", episode.env, episode)
        named = (self._spec.env or "").rpartition(":")[2]
        if named and named not in (episode.env, episode.env.rpartition("-v")[0]):
            raise InputError(
                f"Episode {episode.id} was played in {episode.env}, not in {named}. Name that "
                f"environment, or add &env={named} to the selection."
            )

    def _check_same(self, what: str, value: Any, episode: EpisodeRecord) -> None:
        before, first = self._firsts.setdefault(what, (value, episode))
        if value != before:
            raise InputError(
                f"Episodes {first.id} and {episode.id} were played with different {what}, and a "
                "job has one. Narrow the selection by env=, task= or run=, and record each part."
            )

    def _check_task(self, start: str, episode: EpisodeRecord) -> None:
        """A training loop may have switched tasks in a way that nothing recorded."""
        task, _ = self._firsts.setdefault(start, (episode.task, episode))
        if task != episode.task:
            raise InputError(
                f"Nothing that was recorded tells how to set up the task {task!r} rather than "
                f"{episode.task!r}. Select one task at a time, and name its environment. If the "
                "seed decides the task, add --label-params task."
            )


def _check_given(
    flag: str, own: Any, given: list[Any], episode: EpisodeRecord, name: str = ""
) -> Any:
    """The value that the command gives for the episode's own. Stored secrets are hidden."""
    for value in given:
        if own in (value, redact(value, name)):
            return value
    had = "none" if own is _ABSENT or own is None else f"{redact(own, name)!r:.200}"
    raise InputError(
        f"{flag} must be as in the selection, or the episodes will not pair, and episode "
        f"{episode.id} had {had}. Give that or leave it out, or narrow the selection."
    )


def _check_harmless(flag: str, values: Values, episode: EpisodeRecord) -> None:
    for name, value in values.items():
        if not is_harmless(name, value):
            raise InputError(
                f"Episode {episode.id} says that {name[:60]!r} was {value!r:.200}. Text could name "
                "code, so it is taken only from recipes of this machine's library. If it is "
                f"right, give it yourself with {flag}."
            )


def _unknown_parameter(name: str, episode: EpisodeRecord) -> InputError:
    name = name[:60]
    return InputError(
        f"It is not known how the parameter {name!r} of episode {episode.id} was set. If it is an "
        f"argument of the environment, give --env-arg {name}=VALUE, and if an option of reset, "
        f"--sweep {name}=V1,V2. If the seed decides it, or it is only a label, give "
        f"--label-params {name}."
    )


def _is_json(value: Any) -> bool:
    """Apart from tuples and arrays, which become lists."""
    if isinstance(value, Mapping):
        return all(isinstance(key, str) and _is_json(each) for key, each in value.items())
    value = value.tolist() if hasattr(value, "tolist") else value
    return all(map(_is_json, value)) if isinstance(value, list | tuple) else as_json(value) == value
