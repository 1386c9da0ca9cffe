"""`rollreel export`."""

import contextlib
import enum
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rollreel.backend import open_backend
from rollreel.cli.flags import Envs, Outcomes, Phases, Runs, Tasks
from rollreel.cli.output import say, show, stderr
from rollreel.cli.reading import Values, prepare_search
from rollreel.cli.record import Jobs
from rollreel.core.units import counted


class DatasetFormat(enum.StrEnum):
    parquet = "parquet"
    lerobot = "lerobot"
    minari = "minari"


def export(
    output: Annotated[
        Path, Option("--output", "-o", metavar="PATH", help="A folder, or one FILE.parquet.")
    ],
    format: Annotated[DatasetFormat, Option(help="What to write.")] = DatasetFormat.parquet,
    run: Runs = None,
    env: Envs = None,
    task: Tasks = None,
    phase: Phases = None,
    outcome: Outcomes = None,
    where: Annotated[Values, Option(help="A condition: 'return>200'. Repeatable.")] = None,
    sort: Annotated[str, Option(help="A field or metric; -return is the highest first.")] = "date",
    limit: Annotated[int | None, Option(min=1, help="By default all.")] = None,
    jobs: Jobs = None,
) -> None:
    """Export episodes as a dataset. Those that need a replay for it get one first."""
    from rollreel.cli.job_output import follow
    from rollreel.datasets.exporting import export_dataset
    from rollreel.library.library import Library
    from rollreel.library.query import Query

    query = Query.of(
        run=run, env=env, task=task, phase=phase, outcome=outcome, where=where, sort=sort
    )
    status = stderr.status("Exporting")

    @contextlib.contextmanager
    def follow_replays(library: Library) -> Iterator[Any]:
        status.stop()  # a terminal has room for one live display
        with follow(library, "replaying") as on_progress:
            yield on_progress
        status.start()

    with open_backend() as backend:
        prepare_search(backend, query)
        with status:
            exported = export_dataset(
                backend,
                query,
                format,
                output,
                limit=limit,
                processes=jobs,
                follow=follow_replays,
                on_progress=lambda done, total: status.update(f"Exporting: {done:,} of {total:,}"),
            )
    for remark in exported.remarks:
        say(remark, style="yellow")
    say(f"Exported {counted(exported.episodes, 'episode')}.")
    show(str(exported.path))
