"""`rollreel record` and `render`. A flag is named after its key in a spec."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from rollreel.backend import open_backend
from rollreel.cli.output import say, show
from rollreel.core.processes import loading_modules
from rollreel.core.units import counted
from rollreel.errors import InputError
from rollreel.rollout.literals import parse_pair, parse_value, parse_values
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.library.library import Library
    from rollreel.library.query import Query
    from rollreel.library.records import EpisodeRecord, Video
    from rollreel.rollout.spec import JobSpec


_SHOWN_CAUSES = 10
_WITHOUT_CAUSE = {
    "none": "it was stored without what a replay needs.",
    "renderable": "the replay did not get to it.",
    "rendering": "a worker has been asked to film it; see `rollreel jobs`.",
}


def _flag(spelling: str, help: str, *other_names: str) -> Any:
    name, _, metavar = spelling.partition(" ")
    return Option(name, *other_names, metavar=metavar or None, help=help, show_default=False)


Text = str | None
Texts = list[str] | None
Switch = bool | None
Jobs = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="Processes; one a core.")]


def record(
    source: Annotated[
        Text, Argument(metavar="ENV|SPEC.yaml", help="A Gymnasium id, MODULE:ID, or a spec file.")
    ] = None,
    run: Annotated[Text, _flag("--run NAME", "The run that the episodes join.")] = None,
    group: Annotated[Text, _flag("--group NAME", "The group that the run joins.")] = None,
    config: Annotated[Texts, _flag("--config K=V", "* A value of the run's config.")] = None,
    task: Annotated[Text, _flag("--task NAME", "A label; by default the environment.")] = None,
    seeds: Annotated[Text, _flag("--seeds RANGES", "Such as 0-99,200; by default 0-9.")] = None,
    seeds_from: Annotated[
        Text, _flag("--seeds-from SELECTION", "Play those again: 'run=ppo&outcome=failure'.")
    ] = None,
    label_params: Annotated[
        Text, _flag("--label-params A,B", "Its parameters that need no setting.")
    ] = None,
    policy: Annotated[
        Text, _flag("--policy P", "random, MODULE:NAME, FILE.py:NAME, MODEL.zip.")
    ] = None,
    success: Annotated[
        Text, _flag("--success RULE", "'return>=200', an info key, MODULE:NAME.")
    ] = None,
    film: Annotated[Text, _flag("--film WHAT", "all, none, or success=5,failure=20.")] = None,
    max_seeds: Annotated[
        Text, _flag("--max-seeds N", "Draw up to N seeds to fill those quotas.")
    ] = None,
    # The environment
    env: Annotated[Text, _flag("--env ENV", "Another environment than the spec's.")] = None,
    factory: Annotated[
        Text, _flag("--factory MODULE:NAME", "A function that makes the environment.")
    ] = None,
    env_args: Annotated[Texts, _flag("--env-arg K=V", "* An argument of the environment.")] = None,
    wrappers: Annotated[Texts, _flag("--wrapper 'NAME(K=V)'", "* A wrapper around it.")] = None,
    reset_options: Annotated[Texts, _flag("--reset-option K=V", "* An option of reset.")] = None,
    sweep: Annotated[
        Texts, _flag("--sweep K=V1,V2", "* Play each seed with each reset option.")
    ] = None,
    initial_state: Annotated[
        Text, _flag("--initial-state STATE", "The simulator's state after the reset.")
    ] = None,
    max_steps: Annotated[Text, _flag("--max-steps N", "Replaces the time limit.")] = None,
    max_seconds: Annotated[Text, _flag("--max-seconds S", "The same in seconds.")] = None,
    step_timeout: Annotated[
        Text, _flag("--step-timeout S", "When a step counts as hung; by default 60.")
    ] = None,
    # The policy
    checkpoint: Annotated[Text, _flag("--checkpoint N", "The policy's training progress.")] = None,
    checkpoints: Annotated[Text, _flag("--checkpoints DIR", "Evaluate each file there.")] = None,
    watch: Annotated[Switch, _flag("--watch/--no-watch", "Wait for more, until Ctrl-C.")] = None,
    load: Annotated[Text, _flag("--load MODULE:NAME", "A function that loads a file.")] = None,
    algorithm: Annotated[Text, _flag("--algorithm NAME", "The SB3 class of a zip.")] = None,
    vecnormalize: Annotated[
        Text, _flag("--vecnormalize FILE", "Its VecNormalize statistics.")
    ] = None,
    untrained: Annotated[
        Switch, _flag("--untrained/--trained", "Play the model with fresh weights.")
    ] = None,
    deterministic: Annotated[
        Switch, _flag("--deterministic/--sampled", "By default deterministic actions.")
    ] = None,
    actions: Annotated[
        Text, _flag("--actions LIST|FILE", "Play 0,1,1, or a log in .npz or .json.")
    ] = None,
    action_repeat: Annotated[
        Text, _flag("--action-repeat N", "Hold each action for N steps.", "--frame-skip")
    ] = None,
    action_noise: Annotated[Text, _flag("--action-noise X", "Disturb the actions.")] = None,
    # What is stored
    info_keys: Annotated[Text, _flag("--info-keys A,B", "Values of info to keep.")] = None,
    action_names: Annotated[Text, _flag("--action-names A,B", "Labels for the player.")] = None,
    observation_names: Annotated[
        Text, _flag("--observation-names A,B", "Labels for the player.")
    ] = None,
    fps: Annotated[Text, _flag("--fps F", "By default the environment's own rate.")] = None,
    stride: Annotated[Text, _flag("--stride N", "Film every Nth step.")] = None,
    size: Annotated[Text, _flag("--size PIXELS", "The video's longest side at most.")] = None,
    jobs: Jobs = None,
    detach: Annotated[bool, _flag("--detach", "Leave the job to a running worker.")] = False,
) -> None:
    """Play a policy on many seeds, and store and film the episodes.

    Flags override the keys of a spec file. Those marked * can be repeated.
    """
    given = dict(locals())

    # NumPy's idle threads would spin on the cores that the children need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with loading_modules():
        from rollreel.rollout.spec import KEYS
        from rollreel.rollout.spec_sources import make_spec
        from rollreel.worker.launching import head_start, usable_cores

    flags = _read_flags({key: given[key] for key in KEYS})
    is_file = source is not None and source.lower().endswith((".yaml", ".yml", ".json"))
    if source and not is_file and flags.setdefault("env", source) != source:
        raise InputError("Name the environment once: as the argument, or with --env.")
    spec = make_spec(flags, Path(source) if source and is_file else None)
    spec = spec if spec.seeds_from is None else _with_cases(spec)
    may_grow = spec.checkpoints or spec.max_seeds
    processes = jobs or usable_cores()
    processes = 1 if detach else processes if may_grow else min(processes, spec.count_episodes())
    settings = Settings.from_env()
    # With a server, the children get a home that does not exist yet.
    with head_start(settings.home, 0 if settings.server else processes):
        raise typer.Exit(_record(spec, processes, detach=detach))


def _record(spec: "JobSpec", processes: int, *, detach: bool) -> int:
    with loading_modules():
        from rollreel.cli.job_output import follow, show_results
        from rollreel.rollout.jobs import queue_job
        from rollreel.worker.process import this_runtime
        from rollreel.worker.runner import JobRunner

    with _open_library(spec, detach=detach) as library:
        with JobRunner(library, processes) as runner:
            runner.check(spec)
            if detach:
                job = queue_job(library, spec, this_runtime())
                what = counted(job.total, "episode") + (" a checkpoint" if spec.checkpoints else "")
                say(f"Queued {what} for `rollreel serve` or `rollreel worker`.")
                show(job.id)
                return 0
            with follow(library, spec.run, spec if spec.watch else None) as on_progress:
                job = runner.record(spec, on_progress)
        return show_results(library, job, spec)


def _with_cases(spec: "JobSpec") -> "JobSpec":
    from rollreel.cli.reading import prepare_search
    from rollreel.datasets.cases import parse_selection, read_cases

    with open_backend() as backend:
        prepare_search(backend, parse_selection(spec.seeds_from or ""))
        cases, remarks = read_cases(backend, spec)
    for remark in remarks:
        say(remark, style="yellow")
    return spec.model_copy(update={"cases": cases})


@contextlib.contextmanager
def _open_library(spec: "JobSpec", *, detach: bool) -> Iterator["Library"]:
    if detach and Settings.from_env().server:
        raise InputError(
            "--detach does not work with ROLLREEL_SERVER, since a server runs no code that is "
            "named over HTTP. Leave it out, or queue the job on a machine of the server's."
        )
    from rollreel.library.library import Library

    # A queued job must be in the real library, where workers look for it.
    with open_backend() as backend, Library() if detach else backend.open_job_library() as library:
        yield library


def _read_flags(given: dict[str, Any]) -> dict[str, Any]:
    flags = {key: value for key, value in given.items() if value not in (None, [], ())}
    for key, read in (
        ("config", parse_value),
        ("env_args", parse_value),
        ("reset_options", parse_value),
        ("sweep", parse_values),
    ):
        if key in flags:
            flags[key] = dict(parse_pair(text, read) for text in flags[key])
    if "initial_state" in flags:
        flags["initial_state"] = parse_value(flags["initial_state"])
    return flags


def render(
    ids: Annotated[
        Texts, Argument(metavar="ID...", help="As `rollreel episodes` lists them.")
    ] = None,
    observations: Annotated[
        bool, _flag("--observations", "Film nothing, and bring a selection's observations back.")
    ] = False,
    run: Annotated[Texts, _flag("--run NAME", "* Only this run.")] = None,
    env: Annotated[Texts, _flag("--env ENV", "* Only this environment.")] = None,
    task: Annotated[Texts, _flag("--task NAME", "* Only this task.")] = None,
    phase: Annotated[Texts, _flag("--phase PHASE", "train or eval.")] = None,
    outcome: Annotated[Texts, _flag("--outcome OUTCOME", "success, failure or unknown.")] = None,
    where: Annotated[Texts, _flag("--where COND", "* A condition, or a search.")] = None,
    jobs: Jobs = None,
) -> None:
    """Replay stored episodes, to film them or for their observations.

    Flags marked * can be repeated.
    """
    from rollreel.cli.job_output import INTERRUPTED, follow
    from rollreel.library.query import Query

    query = Query.of(run=run, env=env, task=task, phase=phase, outcome=outcome, where=where)
    if observations and not ids:
        raise typer.Exit(_observe(query, jobs))
    if observations or query != Query() or not ids:
        raise InputError(
            "Give the ids of episodes to film them, or else --observations with a selection such "
            "as --run NAME or --where id=ID."
        )
    ids = list(dict.fromkeys(ids))
    with open_backend() as backend:
        has_ended = backend.film(ids, jobs, lambda library: follow(library, "filming"))
        status = _tell(
            list(map(backend.get_episode, ids)), lambda id: backend.media_path(id, "video")
        )
    raise typer.Exit(status if has_ended else INTERRUPTED)


def _observe(query: "Query", processes: int | None) -> int:
    from rollreel.cli.job_output import INTERRUPTED, follow
    from rollreel.cli.reading import prepare_search

    with open_backend() as backend:
        prepare_search(backend, query)
        backend.count_selection(query)
        done = backend.observe(query, processes, lambda library: follow(library, "replaying"))
    show(f"Brought back the observations of {counted(done.restored, 'episode')}.")
    for error in done.errors:
        say(f"Error: {error}", style="red")
    causes = list(done.left.causes.items())
    for cause, count in causes[:_SHOWN_CAUSES]:
        say(f"{counted(count, 'episode')} left: {cause}", style="yellow")
    if rest := sum(count for _, count in causes[_SHOWN_CAUSES:]):
        say(f"{counted(rest, 'episode')} left for other causes.", style="yellow")
    for id in done.left.failed_jobs[:_SHOWN_CAUSES]:
        say(f"A failed replay is tried again only by a retry of its job, {id}.", style="dim")
    return INTERRUPTED if done.was_cancelled else 1 if causes else 0


def _tell(episodes: "list[EpisodeRecord]", find_video: Callable[[str], Path]) -> int:
    status = 0
    for episode in episodes:
        if episode.video.state == "ready":
            show(f"{episode.id}  {find_video(episode.id)}")
        else:
            say(f"Error: {episode.id} is not filmed: {_explain(episode.video)}", style="red")
            status = 1
    return status


def _explain(video: "Video") -> str:
    return video.cause or _WITHOUT_CAUSE.get(video.state, "its replay failed.")
