"""The public functions on a library: episodes, runs, summaries, comparisons, metrics and clips."""

import dataclasses
import functools
import itertools
import shutil
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, SupportsIndex, cast, overload

from rollreel import limits
from rollreel.backend import Backend, open_backend
from rollreel.clips.exporting import Export
from rollreel.clips.sources import (
    DEFAULT_MEGABYTES,
    ClipRequest,
    Format,
    Layout,
    read_parts,
)
from rollreel.core.files import atomic_write
from rollreel.core.parsing import Steps
from rollreel.core.trace import Trace
from rollreel.core.values import as_number, finite
from rollreel.errors import InputError, NotFoundError, StorageError
from rollreel.library import records
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.stats.run_lists import RunRow
from rollreel.library.stats.summaries import Group
from rollreel.library.stats.verdicts import DiffResult
from rollreel.recording.safety import RollreelWarning
from rollreel.video.notebook import figure

Values = str | int | Iterable[str | int] | None
Texts = str | Iterable[str] | None

_SHOWN, _SHOWN_WIDTH = 12, 300

Named = str | EpisodeRecord
_SUFFIXES = (".mp4", ".gif", ".png")


class FoundEpisode(EpisodeRecord):
    """A dataclass, so `pandas.DataFrame(episodes)` works. The trace is read when asked for."""

    _backend: Backend

    @functools.cached_property
    def trace(self) -> Trace:
        """Its `rewards`, `actions`, `signals` and `observations`, step by step."""
        return self._backend.get_trace(self.id)

    def video_path(self, view: str | None = None) -> Path:
        """The MP4 of the main view, or of the named one. Copy the file to keep it."""
        return self._backend.media_path(self.id, "video", view)

    def _repr_html_(self) -> str:
        return self._figure(limits.MAX_NOTEBOOK_BYTES)

    def _figure(self, most_bytes: int, width: int | None = None) -> str:
        lines = [records.caption(self), self.id]
        if self.video.state == "renderable":
            return figure(None, [*lines, "Not filmed yet; rollreel.export_clip films it."], width)
        try:
            if (path := self.video_path()).stat().st_size > most_bytes:
                path = self._backend.media_path(self.id, "poster")
                lines.append("Too large to play here; rollreel.export_clip cuts a part.")
        except NotFoundError as error:
            return figure(None, [*lines, str(error)], width)
        return figure(path, lines, width)


class FoundEpisodes(list[FoundEpisode]):
    """A list whose first episodes play in a notebook, as do those of its slices."""

    unsearched = 0
    """How many episodes are not in it because they lack what an expression names."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> FoundEpisode: ...
    @overload
    def __getitem__(self, index: slice) -> "FoundEpisodes": ...
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return FoundEpisodes(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str:
        shown = self[:_SHOWN]
        share = limits.MAX_NOTEBOOK_BYTES // max(len(shown), 1)
        figures = "".join(each._figure(share, _SHOWN_WIDTH) for each in shown)
        part = f"The first {len(shown)} of " if len(shown) < len(self) else ""
        return f"<div>{figures}<p>{part}{len(self):,} episode{'s' * (len(self) != 1)}</p></div>"


def find_episodes(
    *,
    run: Values = None,
    env: Values = None,
    task: Values = None,
    instruction: Values = None,
    phase: Values = None,
    outcome: Values = None,
    reason: Values = None,
    seed: Values = None,
    checkpoint: Values = None,
    tag: Values = None,
    where: Texts = None,
    sort: str = "date",
    like: Named | None = None,
    limit: int | None = None,
) -> FoundEpisodes:
    """The stored episodes that match, by default all of them and the oldest first.

    Each filter takes one value or several, of which an episode must have one.

    Args:
        run: The name of a run.
        env: An environment's id or name.
        task: A task's label.
        instruction: A part of an instruction, in either case.
        phase: "train" or "eval".
        outcome: "success", "failure" or "unknown".
        reason: The reason for the outcome, such as "crashed".
        seed: A seed.
        checkpoint: A checkpoint.
        tag: A tag.
        where: Conditions that must all hold, such as "return<100" or "config.lr=0.001", and
            expressions over the steps, such as "ever(abs(angle) > 0.5)".
        sort: The field to sort by, such as "return". With a minus, as in "-return", the greatest
            come first.
        like: An episode or its id. It comes first, then those most like it, in place of `sort`.
        limit: The most episodes to return.

    Returns:
        A list of dataclasses, which `pandas.DataFrame` takes and a notebook plays. Each has its
        `trace` and its `video_path()`.
    """
    query = Query.of(
        run=run,
        env=env,
        task=task,
        instruction=instruction,
        phase=phase,
        outcome=outcome,
        reason=reason,
        seed=seed,
        checkpoint=checkpoint,
        tag=tag,
        where=where,
        sort=sort,
        like=like.id if isinstance(like, EpisodeRecord) else like,
    )
    backend = open_backend(keeps_connections=False)  # traces are read later, perhaps after a fork
    counts = backend.count_selection(query)
    while query.like and (progress := backend.prepare_search(query)).done < progress.total:
        pass  # in pieces, so that no request to a server times out
    found = FoundEpisodes(
        FoundEpisode(**vars(each)) for each in itertools.islice(backend.find_all(query), limit)
    )
    for each in found:
        object.__setattr__(each, "_backend", backend)
    found.unsearched = counts.unsearched
    for remark in counts.remarks:
        warnings.warn(remark, RollreelWarning, stacklevel=2)
    return found


def find_runs(*, where: Texts = None, sort: str = "-date", archived: bool = False) -> list[RunRow]:
    """The runs that match, by default all that are in use, and the latest first.

    Args:
        where: Conditions that must all hold, such as "config.lr<0.01" or "group=baseline".
        sort: "date", "name", "success", "return", "episodes", "disk", "group" or a config key such
            as "config.lr". With a minus, the greatest come first.
        archived: Whether to list the archived runs instead.

    Returns:
        A list of dataclasses, each with its `name`, `group`, flat `config`, and the `result` of its
        last evaluation.
    """
    with open_backend() as backend:
        return backend.list_runs(_as_list(where), sort, archived)


def summarise(
    *,
    by: Texts = None,
    measure: str = "success",
    run: Values = None,
    env: Values = None,
    task: Values = None,
    instruction: Values = None,
    phase: Values = None,
    outcome: Values = None,
    reason: Values = None,
    seed: Values = None,
    checkpoint: Values = None,
    tag: Values = None,
    where: Texts = None,
) -> list[Group]:
    """A success rate or a mean for each group of the episodes that match.

    Each filter takes one value or several, of which an episode must have one.

    Args:
        by: What to group by: one or more of "run", "env", "task", "phase", "instruction",
            "checkpoint", "seed", "outcome", "reason", "ended", "job", "tag", the parameters, the
            run's "group", and its config keys, such as "config.lr".
        measure: "success", "return", "length" or a metric.
        run: The name of a run.
        env: An environment's id or name.
        task: A task's label.
        instruction: A part of an instruction, in either case.
        phase: "train" or "eval".
        outcome: "success", "failure" or "unknown".
        reason: The reason for the outcome, such as "crashed".
        seed: A seed.
        checkpoint: A checkpoint.
        tag: A tag.
        where: Conditions that must all hold, such as "return<100" or "config.lr=0.001".

    Returns:
        The groups, each with its `value` and 95% interval. Returns of different environments are
        never pooled.
    """
    query = Query.of(
        run=run,
        env=env,
        task=task,
        instruction=instruction,
        phase=phase,
        outcome=outcome,
        reason=reason,
        seed=seed,
        checkpoint=checkpoint,
        tag=tag,
        where=where,
    )
    with open_backend() as backend:
        found = backend.summarise(query, _as_list(by), measure)
    if found.mixed_runs:
        warnings.warn(records.spell_mixed_runs(found.mixed_runs), RollreelWarning, stacklevel=2)
    return found.groups


def compare(
    a: str, b: str | None = None, *, where: Texts = None, measure: str = "success"
) -> DiffResult:
    """Whether side `b` is worse than side `a`.

    Args:
        a: A run such as "ppo-1", which stands for each task's last evaluation, or a part of one:
            "ppo-1@600k", "ppo-1@100k..400k" or "ppo-1@all". Or a group of runs, such as "group=ppo"
            or "config.lr=0.001", which makes the run the unit.
        b: The other side, written alike. Without it, the run `a` is searched for a fall.
        where: Conditions that the episodes of both sides must meet, such as "task=lift".
        measure: "success", "return", "length" or a metric. With a minus, as in "-length", less is
            better.

    Returns:
        The `verdict`, which is "regression", "improvement", "no_change" or "cannot_tell", with its
        `evidence`, its `tasks`, and the seeds that `broke`. Printing it gives a summary.
    """
    with open_backend() as backend:
        return DiffResult.of(backend.diff(a, b, _as_list(where), measure))


def add_metric(name: str, values: Mapping[str, Any]) -> int:
    """Give stored episodes a metric. `rollreel judge --undo` takes it back.

    Args:
        name: The metric's name. A value that an episode has under it is replaced.
        values: A number or a boolean for each episode's id, as a dict or a pandas Series. None,
            NaN and infinity stand for no value.

    Returns:
        How many values changed.
    """
    if not isinstance(name, str) or not hasattr(values, "items"):
        raise InputError('Give a name and a dict, as in add_metric("score", {episode.id: 0.5}).')
    numbers = {}
    for id, value in values.items():
        if (number := as_number(value)) is None and value is not None:
            raise InputError(f"A metric is a number, and {id!r:.60} was given {value!r:.60}.")
        numbers[str(id)] = finite(number)
    with open_backend() as backend:
        return backend.add_metric(name, numbers)


def export_clip(
    episodes: Named | Iterable[Named],
    path: str | Path | None = None,
    *,
    steps: str | int | tuple[int, int] | range | None = None,
    view: str | Iterable[str] = (),
    layout: Layout = "row",
    overlay: bool = False,
    signals: str | Iterable[str] = (),
    max_megabytes: float = DEFAULT_MEGABYTES,
    frames: int | None = None,
) -> Export:
    """Export episodes as an MP4, a GIF or a PNG, filming first any that need it.

    Args:
        episodes: One or several, each from `find_episodes`, an id, or "ID:A-B" for some steps.
        path: The .mp4, .gif or .png file to write. Without it the result is an MP4 in the library's
            cache, for a notebook to show.
        steps: "A-B" or `(A, B)` with both ends, one step, or a `range`. By default it is all.
        view: The names of the views to show. By default it is the main one.
        layout: "row" for side by side, or "sequence" for one after another.
        overlay: Whether to add the caption, outcome, step, reward and return.
        signals: The signals to chart, such as "reward".
        max_megabytes: A GIF's size budget. Its frame rate, colours and width give way until it
            fits.
        frames: Makes a PNG a strip, with this many frames from the first step to the last, and a
            row for each episode or view.

    Returns:
        The file's `path`, and the `reductions` that were needed. A notebook plays it.
    """
    target = None if path is None else Path(path).expanduser()
    named = [episodes] if isinstance(episodes, Named) else episodes
    ids = [each.id if isinstance(each, EpisodeRecord) else str(each) for each in named]
    parts = read_parts(ids, _read_steps(steps), list(dict.fromkeys(_as_list(view))))
    format = "mp4" if target is None else _read_format(target)
    charted = tuple(_as_list(signals))
    request = ClipRequest(parts, format, layout, overlay, charted, max_megabytes, frames)
    with open_backend() as backend:
        export = backend.export_clip(request)
    return export if target is None else _save(export, target)


def _as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(map(str, texts or ()))


def _read_steps(steps: object) -> Steps | None:
    match steps:
        case None:
            return None
        case range(step=1) if steps:
            return Steps.parse(f"{steps[0]}-{steps[-1]}")
        case tuple([first, last]) | list([first, last]):
            return Steps.parse(f"{first}-{last}")
    return Steps.parse(str(steps))


def _read_format(target: Path) -> Format:
    if target.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"Cannot tell a format from {target.name!r}. End it in .mp4, .gif or .png."
        )
    return cast(Format, target.suffix[1:].lower())


def _save(export: Export, target: Path) -> Export:
    """A file that is there already is replaced only by a whole one."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as draft:
            shutil.copyfile(export.path, draft)
    except OSError as error:
        raise StorageError(f"Cannot write {target}: {error.strerror}.") from error
    return dataclasses.replace(export, path=target)
