"""From the address of a page to a figure of what that page shows now."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import parse_qsl, urlencode, urlsplit

from rollreel import limits
from rollreel.app.charts import is_noisy, list_lines
from rollreel.app.downloads import describe_table, tabulate_groups
from rollreel.app.gallery.filters import Parameter, State
from rollreel.app.reports.figures import (
    CitedCurves,
    CitedEpisode,
    CitedGroups,
    CitedPoint,
    CitedVideo,
    Figure,
)
from rollreel.clips.reels import spell_match, surround_match
from rollreel.core import units
from rollreel.core.parsing import Steps
from rollreel.core.units import name_some
from rollreel.errors import InputError, NotFoundError
from rollreel.library.access.shares import nearest_filmed
from rollreel.library.episodes import find_page, get_episode, get_episodes
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.query import FACETS, Query
from rollreel.library.rating.results import read_results, tabulate_scores
from rollreel.library.records import EpisodeRecord, caption, joined, spell_unsearched
from rollreel.library.runs import get_run_id
from rollreel.library.stats import verdicts
from rollreel.library.stats.diffs import Diff, find_diff, names_groups
from rollreel.library.stats.experiments import ExperimentQuery, build_experiment
from rollreel.library.stats.modes import find_modes
from rollreel.library.stats.overviews import Choice, build_overview
from rollreel.library.stats.sides import Pair
from rollreel.library.stats.summaries import score_groups, score_selection
from rollreel.library.stats.totals import count_outcomes
from rollreel.library.stats.why import find_why
from rollreel.library.takeovers import list_rescues

SHOWN_EPISODES = 6
SHOWN_CHARTS = 4
SHOWN_PAIRS = 2
SHOWN_TASKS = 20
LISTED_SEEDS = 50


class Address:
    def __init__(self, path: str) -> None:
        page, _, query = path.partition("?")
        self.path, self.page = path, page
        self.parameters: list[Parameter] = parse_qsl(query, errors="replace")
        self.id = page.rpartition("/")[2]

    def all(self, name: str) -> list[str]:
        return list(dict.fromkeys(value for key, value in self.parameters if key == name))

    def one(self, name: str) -> str:
        return dict(self.parameters).get(name, "")


def find_path(link: str, roots: Sequence[str]) -> str | None:
    """The path below the server's root, if the link leads to a page that can be cited."""
    link = _unalias(link.partition("#")[0])
    prefixes = [each for root in roots for each in (_unalias(root), urlsplit(root).path)]
    paths = (link.removeprefix(prefix) for prefix in prefixes)
    return next((path for path in paths if _find_freezer(path)), None)


def freeze(library: Library, path: str) -> Figure:
    """A link that is wrong gives a figure that says why, so that the text can still be saved."""
    try:
        if not (freezer := _find_freezer(path)):
            raise InputError("This page cannot be cited.")
        return freezer(library, Address(path))
    except (InputError, NotFoundError) as error:
        return Figure("problem", path, str(error))


def _clip(library: Library, address: Address) -> Figure:
    record = get_episode(library, address.id)
    steps = _read_steps(address, [record])
    step = Steps.parse(address.one("step") or "0")
    if step.last and not steps:
        step.check_within(*_extent(record))
    path = address.path.replace("/embed/", "/e/", 1)
    video = CitedVideo(path, [_member(record, steps)], step=0 if steps else step.first)
    extent = f"steps {steps}" if steps else video.step > 0 and f"at step {video.step}"
    findings = [rescue.summary for rescue in list_rescues(library, record.id)]
    return Figure("clip", path, joined(record.env or "Episode", extent), findings, videos=[video])


def _comparison(library: Library, address: Address) -> Figure:
    if not 2 <= len(ids := address.all("e")) <= limits.MAX_COMPARED:
        raise InputError(f"A comparison has 2 to {limits.MAX_COMPARED} episodes; got {len(ids)}.")
    records = [get_episode(library, id) for id in ids]
    steps = _read_steps(address, records)
    video = CitedVideo(address.path, [_member(record, steps) for record in records])
    title = joined("Side by side", f"steps {steps}" if steps else None)
    parents = dict.fromkeys(record.parent.id for record in records if record.parent)
    rescues = (rescue for id in parents for rescue in list_rescues(library, id))
    findings = [rescue.summary for rescue in rescues if set(rescue.branches) <= set(ids)]
    return Figure("comparison", address.path, title, findings, videos=[video])


def _selection(library: Library, address: Address) -> Figure:
    query = State.parse(address.parameters).query
    shown = find_page(library, query.replace(limit=SHOWN_EPISODES)).episodes
    own = score_selection(library, query)
    scores = [("Selected", own)]
    if query.outcome:
        scores.append(("With all outcomes", score_selection(library, query.replace(outcome=()))))
    for each in score_groups(library, query, ["env"])[:SHOWN_TASKS] if own.is_mixed else ():
        scores.append((each.key["env"] or "No environment", each.score))
    total, unsearched = count_outcomes(library, query).total, count_unsearched(library, query)
    findings = [f"The first {len(shown)} of {total:,} are shown."] * (total > len(shown))
    return Figure(
        "selection",
        address.path,
        _describe("Episodes", query),
        findings + [spell_unsearched(unsearched)] * bool(unsearched),
        scores,
        videos=[_around_match(record) for record in shown],
    )


def _run(library: Library, address: Address) -> Figure:
    id = get_run_id(library, address.one("run")) if address.page == "/runs" else address.id
    env, task, phase, measure = map(address.one, ("env", "task", "phase", "measure"))
    choice = Choice(tuple(address.all("overlay")), env, task, phase, measure)
    run = build_overview(library, id, choice)
    scores = [("Whole run", run.score)]
    if run.result.counts != run.score.counts:
        scores.append((f"Last evaluation, {run.evaluated}".removesuffix(", "), run.result))
    scores += [
        (each.key["task"] or "No task", each.score) for each in run.task_results[:SHOWN_TASKS]
    ]
    runs = {
        name: [CitedPoint(point.first, point.last, point.score) for point in points]
        for name, points in run.curves.items()
    }
    smooth = address.one("smooth")
    is_smooth = smooth == "1" if smooth else is_noisy(run.curves[run.name], run.axis)
    title = joined(f"Run {run.name}", *(run.query.task or run.query.env or run.envs[:5]))
    curves = CitedCurves(run.axis, runs, is_smooth, run.measure.metric) if run.has_curves else None
    return Figure("run", address.path, title, scores=scores, curves=curves)


def _diff(library: Library, address: Address) -> Figure:
    if not address.one("a"):
        raise InputError("A diff names its sides, as in /diff?a=RUN&b=RUN.")
    sides = address.one("a"), address.one("b") or None
    if names_groups(library, *sides):
        choice = ExperimentQuery.parse([*address.parameters, *(("side", s or "") for s in sides)])
        return _groups(library, Address(f"/groups?{urlencode(choice.parameters())}"))
    diff = find_diff(library, *sides, address.all("where"), address.one("measure"))
    named = zip(verdicts.name_changes(diff), (diff.worse, diff.better), strict=True)
    changes = list(named) if diff.shared else []
    shown = [(change, pair) for change, pairs in changes for pair in pairs][:SHOWN_PAIRS]
    scores = [(side.name, side.score) for side in (diff.a, diff.b)]
    for each in diff.tasks[:SHOWN_TASKS] if len(diff.tasks) > 1 else ():
        name = each.result.task or "No task"
        scores += [(f"{name}, before", each.a), (f"{name}, after", each.b)]
    return Figure(
        "diff",
        address.path,
        f"{verdicts.headline(diff)} from {diff.a.name} to {diff.b.name}",
        [*verdicts.explain(diff), *(_list_seeds(diff, *each) for each in changes), *diff.notes],
        scores,
        videos=[_before_and_after(library, pair, change) for change, pair in shown],
    )


def _groups(library: Library, address: Address) -> Figure:
    found = build_experiment(library, ExperimentQuery.parse(address.parameters))
    findings = [
        " ".join([f"{verdicts.headline(diff, named=True)}.", *verdicts.explain(diff), *diff.notes])
        for diff in found.diffs
    ]
    charts = [
        CitedGroups(
            row.title, list_lines(curves), found.measure.name, found.axis.by, len(row.tasks)
        )
        for row, curves in found.curves[: 1 if found.overall else SHOWN_CHARTS]
    ]
    return Figure(
        "groups",
        address.path,
        f"Groups: {name_some(group.label for group in found.groups)}",
        [f"{describe_table(found)}.", *findings, *found.notes, *found.curve_notes],
        table=tabulate_groups(found),
        groups=charts,
    )


def _modes(library: Library, address: Address) -> Figure:
    query = State.parse([each for each in address.parameters if each[0] != "mode"]).query
    found = find_modes(library, query)
    ranked = list(enumerate(found.modes, 1))
    videos = []
    for rank, mode in [r for r in ranked if address.one("mode") in r[1].episodes] or ranked:
        size = f"{mode.size:,} of {units.counted(found.examined, 'failure')}"
        label = f"Mode {rank}, {size}. {mode.summary}" if len(ranked) > 1 else "A typical failure"
        videos.append(_whole(get_episode(library, mode.typical), label))
    finding = {
        "too_few": "They are too few to group.",
        "no_structure": "They form no distinct modes.",
    }.get(found.verdict, "Each clip is typical of its mode.")
    count = units.counted(found.failures, "failure") + (f" in {found.env}" if found.env else "")
    title = _describe("Failure modes", query)
    findings = [f"{count}. {finding}"]
    if found.apart:
        findings.append(f"{len(found.apart):,} could not be compared, and are in no mode.")
    findings += [f"Among the failures, {spell_unsearched(found.unsearched)}"] * bool(
        found.unsearched
    )
    return Figure("modes", address.path, title, findings, videos=videos)


def _why(library: Library, address: Address) -> Figure:
    if not address.one("a"):
        raise InputError("It needs a side, as in /why?a=RUN.")
    why = find_why(library, address.one("a"), address.one("b") or None, address.all("where"))
    ids = [id for each in why.partings[:LISTED_SEEDS] for id in (each.a, each.b)]
    records = {record.id: record for record in get_episodes(library, ids)}
    # Those that are filmed show at once.
    shown = sorted(
        why.partings[:LISTED_SEEDS], key=lambda e: not (records[e.a].views and records[e.b].views)
    )
    videos = [
        CitedVideo(
            "/compare?" + urlencode(each.parameters),
            [_member(records[each.a]), _member(records[each.b])],
            f"Seed {each.seed}: they part at step {each.moment:,}",
            each.moment,
        )
        for each in shown[:1]  # each is cut as soon as the report opens
    ]
    partings = [" ".join(why.spell_partings())] if why.a else []
    findings = [*why.spell_conditions(), *why.notes, *partings]
    return Figure("why", address.path, why.title, findings, videos=videos)


def _review(library: Library, address: Address) -> Figure:
    results = read_results(library, address.id)
    size = units.counted(results.size, "pair" if results.preference else "episode")
    raters = units.counted(len(results.by_rater), "rater")
    asked = [(each.question.text, each.spell_agreement()) for each in results.questions]
    findings = [
        *(f"{each.removesuffix('.')}." for each in results.findings),
        f"{units.counted(results.answers, 'answer')} by {raters}, on a sample of {size}.",
        *(f"“{text}” {agreement}" for text, agreement in asked),
        *results.notes,
    ]
    title = f"Review: {results.title}"
    return Figure("review", address.page, title, findings, table=tabulate_scores(results))


_FREEZERS: dict[str, Callable[[Library, Address], Figure]] = {
    r"/(e|embed)/[^/?]+(\?.*)?": _clip,
    r"/compare\?.*": _comparison,
    r"/(\?.*)?": _selection,
    r"/runs(/[^/?]+(\?.*)?|\?run=.*)": _run,
    r"/diff\?.*": _diff,
    r"/why\?.*": _why,
    r"/groups(\?.*)?": _groups,
    r"/modes(\?.*)?": _modes,
    r"/reviews/[^/?]+(\?.*)?": _review,
}


def _find_freezer(path: str) -> Callable[[Library, Address], Figure] | None:
    return next((each for shape, each in _FREEZERS.items() if re.fullmatch(shape, path)), None)


def _unalias(address: str) -> str:
    return re.sub(r"^http://(localhost|\[::1\])(?=[:/]|$)", "http://127.0.0.1", address)


def _read_steps(address: Address, records: list[EpisodeRecord]) -> Steps | None:
    if not address.one("steps"):
        return None
    steps = Steps.parse(address.one("steps"))
    firsts, lasts = zip(*map(_extent, records), strict=True)
    steps.check_within(min(firsts), max(lasts))
    return steps


def _extent(record: EpisodeRecord) -> tuple[int, int]:
    """Every step, with a frame or without."""
    return 0, max(record.video.last_step or 0, record.length or 0)


def _member(record: EpisodeRecord, steps: Steps | None = None) -> CitedEpisode:
    if steps:  # compared episodes differ in length, and one that has ended holds its last frame
        steps = nearest_filmed(record, steps)
    return CitedEpisode(record.id, caption(record), record.outcome, steps)


def _whole(record: EpisodeRecord, label: str = "") -> CitedVideo:
    return CitedVideo(f"/e/{record.id}", [_member(record)], label)


def _around_match(record: EpisodeRecord) -> CitedVideo:
    if not (steps := surround_match(record)):
        return _whole(record)
    path = f"/e/{record.id}?steps={steps}"
    return CitedVideo(path, [_member(record, steps)], f"Matches at {spell_match(record)}")


def _before_and_after(library: Library, pair: Pair, change: str) -> CitedVideo:
    ids = pair.a.id, pair.b.id
    members = [_member(get_episode(library, id)) for id in ids]
    path = "/compare?" + urlencode([("e", id) for id in ids])
    rescues = [rescue.summary for id in ids for rescue in list_rescues(library, id)]
    return CitedVideo(path, members, ". ".join([f"Seed {pair.seed}: {change}", *rescues[:1]]))


def _list_seeds(diff: Diff, change: str, pairs: list[Pair]) -> str:
    count = f"{change.capitalize()}, {len(pairs):,} of {units.counted(diff.shared, 'seed')}"
    return f"{count}: {verdicts.list_seeds(diff, pairs, LISTED_SEEDS)}" if pairs else count


def _describe(noun: str, query: Query) -> str:
    facets = [f"{name} {', '.join(values)}" for name in FACETS if (values := getattr(query, name))]
    return joined(noun, *facets, *map(str, query.where))
