"""`rollreel record`."""

import ast
import contextlib
import json
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rollreel import limits
from rollreel.cli.output import plural, say, show
from rollreel.errors import InputError


def record(
    env: Annotated[str, Argument(help="A Gymnasium id, or MODULE:ID.")],
    run: Annotated[str, Option(help="The name under which the episodes are stored.")],
    seeds: Annotated[str | None, Option(help="Such as 0-99,200. By default 0-9.")] = None,
    policy: Annotated[
        str | None, Option(help="random (the default), MODULE:NAME or FILE.py:NAME.")
    ] = None,
    env_arg: Annotated[
        list[str] | None, Option(metavar="K=V", help="An argument of the environment. Repeatable.")
    ] = None,
    max_steps: Annotated[
        int | None,
        Option(help=f"By default the environment's limit, or else {limits.DEFAULT_MAX_STEPS:,}."),
    ] = None,
    success: Annotated[
        str | None, Option(help="A condition ('return>=200'), an info key, or MODULE:FUNCTION.")
    ] = None,
    fps: Annotated[float | None, Option(help="By default the environment's own rate.")] = None,
    film: Annotated[str | None, Option(help="all (the default) or none.")] = None,
    checkpoint: Annotated[int | None, Option(help="The policy's training progress.")] = None,
    step_timeout: Annotated[
        float | None, Option(help="Seconds after which a step counts as hung. By default 60.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, max=1024, help="Processes. By default one a core.")
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Leave the job to a running worker.")] = False,
) -> None:
    """Play a policy on many seeds, and store the episodes with their videos."""
    from rollreel.cli.summary import follow, summarise
    from rollreel.library.library import Library
    from rollreel.rollout.spec import JobSpec
    from rollreel.worker.crew import usable_cores
    from rollreel.worker.foreground import Foreground

    flags = {
        "env": env,
        "run": run,
        "seeds": seeds,
        "policy": policy,
        "env_args": dict(map(parse_env_arg, env_arg or [])),
        "max_steps": max_steps,
        "success": success,
        "fps": fps,
        "film": film,
        "checkpoint": checkpoint,
        "step_timeout": step_timeout,
    }
    spec = JobSpec.parse({name: value for name, value in flags.items() if value is not None})
    slots = 1 if detach else min(jobs or usable_cores(), spec.count_episodes("."))
    with Library() as library, Foreground(library, slots) as foreground:
        foreground.check(spec)
        if detach:
            job = foreground.queue(spec)
            say(f"Queued {plural(job.total, 'episode')} for `rollreel serve` or `rollreel worker`.")
            return show(job.id)
        with follow(library, spec.run) as on_progress:
            job = foreground.run(spec, on_progress)
        raise typer.Exit(summarise(library, job))


def parse_env_arg(text: str) -> tuple[str, Any]:
    """`K=V`, where V is JSON, a Python literal, or else text."""
    name, is_pair, value = (part.strip() for part in text.partition("="))
    if not is_pair or not name.isidentifier():
        raise InputError(f"Cannot read --env-arg {text!r}. Write it as NAME=VALUE.")
    for read in json.loads, ast.literal_eval:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return name, json.loads(json.dumps(read(value), allow_nan=False))
    return name, {"true": True, "false": False}.get(value.lower(), value)
