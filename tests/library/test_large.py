"""What changes its method on a large library gives the same answers."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollreel.analysis.rates import Counts
from rollreel.library import selection
from rollreel.library.episodes import count_before, find_all, find_page
from rollreel.library.query import Query
from rollreel.library.review.marks import Change, mark_selection
from rollreel.library.stats import facets
from rollreel.library.stats.run_lists import list_runs
from rollreel.library.stats.totals import count_groups, count_outcomes
from tests.support.stock import episode, stock

pytestmark = pytest.mark.usefixtures("each_database")


def varied(count):
    draw = random.Random(0)
    return [
        episode(
            run=draw.choice("ab"),
            outcome=draw.choice(["success", "failure"]),
            reason=draw.choice(["fell", None]),
            return_=draw.uniform(0, 100),
            metrics={"fuel": draw.randrange(5)} if draw.random() < 0.8 else {},
            params={"wind": draw.choice([2, "2", "west"])},
            tags=("slow",) if draw.random() < 0.3 else (),
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("few", [0, 1000])
def test_many_matches_and_few_select_alike(library, monkeypatch, few):
    monkeypatch.setattr(selection, "_FEW", few)
    stored = stock(library, varied(60))
    for where, holds in {
        "fuel>2": lambda each: each.metrics.get("fuel", 0) > 2,
        "fuel!=1": lambda each: each.metrics.get("fuel") != 1,
        "wind=2": lambda each: each.params["wind"] != "west",
        "min(reward)>0": lambda each: True,
        "max(reward)!=1": lambda each: False,
        "tag=slow": lambda each: each.tags,
    }.items():
        found = {each.id for each in find_all(library, Query.of(where=where))}
        assert found == {each.id for each in stored if holds(each)}
        assert count_outcomes(library, Query.of(where=where)).total == len(found)


@pytest.mark.parametrize("runs", [None, ["a", "b"]])
def test_pages_by_a_metric_across_runs(library, runs):
    stored = stock(library, varied(30))
    valued = sorted((each for each in stored if each.metrics), key=lambda e: e.metrics["fuel"])
    wanted = [each.id for each in valued + [each for each in stored if not each.metrics]]
    query = Query.of(run=runs, sort="fuel", limit=4)
    for at, id in enumerate(wanted):
        page = find_page(library, query.replace(cursor=id))
        assert [each.id for each in page.episodes] == wanted[at + 1 : at + 5]
        assert count_before(library, query, id) == at


def test_tallies_count_as_the_rows_do_while_writers_race(library):
    episodes = varied(200)

    def write(index):
        stock(library, episodes[index * 40 : index * 40 + 80])
        outcome = ["success", "failure"][index % 2]
        mark_selection(library, Query.of(where=f"fuel={index}"), Change(outcome=outcome), "a")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    scanned = Query.of(where="return>=0")
    assert count_outcomes(library, Query()).total == 200
    for field in "run", "outcome", "reason", "env":
        assert count_groups(library, Query(), field) == count_groups(library, scanned, field)
    for run in list_runs(library):
        returns = [each.return_ for each in episodes if each.run == run.name]
        assert run.result.returns.mean == pytest.approx(sum(returns) / len(returns))


def test_a_large_histogram_is_a_fixed_sample_and_says_so(library, monkeypatch):
    monkeypatch.setattr(facets, "MOST_READ", 500)
    monkeypatch.setattr(facets, "SAMPLE_SIZE", 200)
    stock(library, varied(1000))
    first, again = (facets.count_returns(library, Query(), 1000) for _ in range(2))
    assert first == again
    assert first.is_sampled
    assert 100 < sum(each.counts.total for bins in first.bins.values() for each in bins) < 300
    assert count_outcomes(library, Query(run=("none",))) == Counts()


@pytest.mark.parametrize(
    ("other", "mixed"),
    [
        ({"outcome": "success"}, set()),
        ({"run": "b"}, {"run"}),
        ({"checkpoint": 2}, {"checkpoint"}),
        ({"checkpoint": None}, {"checkpoint"}),
        ({"env": None, "return_": 1e200}, {"env"}),
    ],
)
def test_a_histogram_tells_what_differs_between_its_episodes(library, other, mixed):
    stock(library, [episode(checkpoint=1), episode(**{"checkpoint": 1} | other)])
    returns = facets.count_returns(library, Query(), 2)
    assert (returns.mixed, returns.bins) == (mixed, {})


def test_runs_of_every_kind_get_their_own_last_evaluation_at_once(library):
    played = {
        "early": [{"checkpoint": 1}, {"checkpoint": 2}],
        "late": [{"checkpoint": 2}, {"checkpoint": 3}],
        "trained on": [{"checkpoint": 1}, {"checkpoint": 2}, {"checkpoint": 9, "phase": "train"}],
        "extra": [{"checkpoint": 1}, {"checkpoint": 2}, {"checkpoint": 9, "is_extra": True}],
        "unplaced": [{"checkpoint": 1}, {"checkpoint": None}],
        "tasks": [{"checkpoint": 1}, {"checkpoint": 2}, {"checkpoint": 3, "task": "lift"}],
    }
    stock(library, (episode(run=run, **each) for run in played for each in played[run]))
    assert {run.name: (run.evaluated, run.result.counts.total) for run in list_runs(library)} == {
        "early": ("2", 1),
        "late": ("3", 1),
        "trained on": ("2", 1),
        "extra": ("2", 1),
        "unplaced": ("", 1),
        "tasks": ("2–3", 2),
    }
