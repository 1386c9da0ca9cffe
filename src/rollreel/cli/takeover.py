"""`rollreel branch` and `rescue`."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlencode

import typer
from typer import Argument, Option

from rollreel.cli.output import say, show
from rollreel.errors import InputError
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.library.jobs import Job, Runtime
    from rollreel.library.library import Library
    from rollreel.library.records import EpisodeRecord
    from rollreel.library.takeovers import Request
    from rollreel.worker.runner import JobRunner


class Format(StrEnum):
    text = "text"
    json = "json"


Evaluated = Annotated[
    str | None, Option("--with", metavar="RUN[@CHECKPOINT]", help="A policy that a job evaluated.")
]
Policy = Annotated[str | None, Option(metavar="P", help="Or any other, as `record` takes it.")]
Load = Annotated[str | None, Option(metavar="MODULE:NAME", help="A function that loads its file.")]
Statistics = Annotated[str | None, Option(metavar="FILE", help="Its VecNormalize statistics.")]
Wrappers = Annotated[
    list[str] | None,
    Option("--wrapper", metavar="'NAME(K=V)'", help="Its wrappers; by default the episode's."),
]
Deterministic = Annotated[
    bool | None, Option("--deterministic/--sampled", help="By default as in the episode's job.")
]


def branch(
    place: Annotated[str, Argument(metavar="ID:STEP", help="An episode, and a step of it.")],
    evaluated: Evaluated = None,
    policy: Policy = None,
    load: Load = None,
    vecnormalize: Statistics = None,
    wrappers: Wrappers = None,
    deterministic: Deterministic = None,
) -> None:
    """Let another policy go on from a step, and print the new episode's id."""
    flags = dict(locals())

    from rollreel.library.episodes import get_episode
    from rollreel.library.library import address_of
    from rollreel.library.records import result
    from rollreel.library.takeovers import find_branch

    parent, _, step = place.partition(":")
    if not (step.isascii() and step.isdigit() and len(step) < 12):
        raise InputError(f"Give an episode and a step, as in {parent[:20] or 'ID'}:85.")
    with _taking_over(parent, int(step), flags) as (library, runner, job):
        id = find_branch(library, job) or ""
        runner.film([id])
        made = get_episode(library, id)
        for warning in filter(None, [*made.warnings, made.video.cause]):
            say(f"Warning: {warning}", style="yellow")
        address = f"{address_of(library)}/compare?e={parent}&e={id}&step={step}"
        say(f"{result(made)}\n{address}", style="dim")
        show(id)
        if made.error:
            say(f"Error: {made.error}", style="red")
            raise typer.Exit(1)


def rescue(
    id: Annotated[str, Argument(metavar="ID", help="As `rollreel episodes` lists it.")],
    evaluated: Evaluated = None,
    policy: Policy = None,
    load: Load = None,
    vecnormalize: Statistics = None,
    wrappers: Wrappers = None,
    deterministic: Deterministic = None,
    format: Annotated[Format, Option()] = Format.text,
) -> None:
    """Find the last step from which another policy saves an episode."""
    flags = dict(locals())

    from rollreel.library.episodes import get_episodes
    from rollreel.library.library import address_of
    from rollreel.library.takeovers import list_rescues, list_turning_point

    with _taking_over(id, None, flags) as (library, _, job):
        found = next(each for each in list_rescues(library, id) if each.policy == job.spec["name"])
        branches = get_episodes(library, found.branches)
        for warning in dict.fromkeys(text for each in branches for text in each.warnings):
            say(f"Warning: {warning}", style="yellow")
        if format == Format.json:
            return print(json.dumps(dataclasses.asdict(found)))
        show(found.summary)
        for kind in "rescued", "lost", "undecided":
            if steps := getattr(found, kind):
                show(f"  {kind:9} {', '.join(map(str, steps))}")
        show(f"  {address_of(library)}/compare?{urlencode(list_turning_point(id, found))}")
    return None


@contextlib.contextmanager
def _taking_over(
    id: str, step: int | None, flags: dict[str, Any]
) -> Iterator[tuple["Library", "JobRunner", "Job"]]:
    """Yields once the job is done."""
    from rollreel.cli.job_output import INTERRUPTED, follow
    from rollreel.library.episodes import get_episode
    from rollreel.library.ingest import catch_up
    from rollreel.library.library import Library
    from rollreel.library.takeovers import check_takeover
    from rollreel.worker.runner import JobRunner

    if server := Settings.from_env().server:
        raise InputError(
            f"A takeover runs on the server's machines. Ask for it at {server}/e/{id[:20]}#why, or "
            "run this command there, without ROLLREEL_SERVER."
        )
    with Library.existing() as library:
        catch_up(library)
        episode = get_episode(library, id)
        check_takeover(library, episode, step)
        request, runtime = _read_request(library, episode, step, flags)
        with JobRunner(library, 1) as runner:
            with follow(library, request.name) as on_progress:
                job = runner.take_over(request, runtime, on_progress)
            if job.state == "cancelled":
                raise typer.Exit(INTERRUPTED)
            if job.error:
                raise InputError(job.error)
            yield library, runner, job


def _read_request(
    library: "Library", episode: "EpisodeRecord", step: int | None, flags: dict[str, Any]
) -> tuple["Request", "Runtime"]:
    from rollreel.core.values import clean_text
    from rollreel.library.takeovers import Request, find_offer, find_own_job, request_offer
    from rollreel.rollout.spec import KEYS, JobSpec
    from rollreel.rollout.usercode import is_reference
    from rollreel.worker.process import this_runtime

    given = {key: flags[key] for key in KEYS if flags.get(key) not in (None, [], ())}
    if flags["evaluated"] and not given:
        offer = find_offer(library, episode, flags["evaluated"])
        return request_offer(episode, step, offer), offer.job.runtime
    if flags["evaluated"] or not (policy := given.get("policy")):
        raise InputError(
            "Give either --with RUN[@CHECKPOINT], which is set up as its job was, or --policy P."
        )
    theirs = job.spec if (job := find_own_job(library, episode)) else {}
    inherited = ["deterministic", "step_timeout"]
    if not (is_reference(policy) or policy == "random" or Path(policy).suffix == ".zip"):
        inherited += ["load"]
    if policy == theirs.get("policy"):
        inherited += ["load", "algorithm", "vecnormalize", "untrained"]
    fields = {key: theirs[key] for key in inherited if key in theirs} | given
    spec = JobSpec.parse(fields | {"run": episode.run, "env": episode.env})
    return Request(episode.id, step, clean_text(policy), spec.to_stored()), this_runtime()
