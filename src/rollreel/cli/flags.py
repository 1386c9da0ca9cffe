"""The flags by which several commands select episodes."""

from typing import Annotated

from typer import Option

Runs = Annotated[list[str] | None, Option(help="Only this run. Repeatable.")]
Envs = Annotated[list[str] | None, Option(help="Only this environment. Repeatable.")]
Tasks = Annotated[list[str] | None, Option(help="Only this task. Repeatable.")]
Phases = Annotated[list[str] | None, Option(help="train or eval.")]
Outcomes = Annotated[list[str] | None, Option(help="success, failure or unknown.")]
