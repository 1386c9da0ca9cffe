import html
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from rollreel.app import templating
from rollreel.app.charts import RATE, RETURN, draw_curve
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id
from rollreel.library.stats.curves import MAX_POINTS, trace_runs
from rollreel.library.stats.summaries import SUCCESS
from tests.support.stock import episode, stock


def evaluated(wins, run="a", seeds=20):
    """At each checkpoint, that many of the first seeds succeed."""
    return [
        episode(
            run=run,
            checkpoint=1000 * at,
            seed=seed,
            outcome="success" if seed < won else "failure",
            return_=float(seed * won),
        )
        for at, won in enumerate(wins)
        for seed in range(seeds)
    ]


def detail(client, library, **parameters):
    return client.get(f"/api/runs/{get_run_id(library, 'a')}", params=parameters).json()


def test_points_equal_scipys_intervals_and_numpys_spreads(each_database, client, library):
    stock(library, [*evaluated([0, 7, 20]), *evaluated([3], "b"), episode()])
    curves = detail(client, library, overlay="b")["curves"]
    for point, won in zip(curves["a"] + curves["b"], [0, 7, 20, 3], strict=True):
        totals, returns = point["totals"], np.arange(20) * won
        interval = binomtest(won, 20).proportion_ci(method="wilson")
        assert totals["interval"] == pytest.approx(list(interval))
        expected = {"mean": returns.mean(), "std": returns.std(), "count": 20}
        assert totals["returns"] == pytest.approx(expected)
    assert "1 episode without a checkpoint" in client.get("/runs?run=a").text


@pytest.mark.slow
@pytest.mark.parametrize("step", [None, 977])
def test_a_training_run_is_binned_and_marks_open_their_episodes(
    each_database, client, library, step
):
    def trained(at):
        facts = {"checkpoint": step and at * step, "created_at": 1.8e9 + at // 3 / 7}
        reason = None if at % 5 == 0 else f'why, "{at % 9}"'
        outcome = ("success", "failure")[at % 2]
        return episode(outcome=outcome, reason=reason, origin="loop", **facts)

    stock(library, map(trained, range(200)))
    points = detail(client, library)["curves"]["a"]
    assert 15 < len(points) <= MAX_POINTS
    assert sum(point["totals"]["lengths"]["count"] for point in points) == 200
    page = client.get("/runs?run=a").text
    assert "pool five points" in page
    marks = re.findall(r'href="/\?([^"]*)" aria-label="([^"]*)"><title>.*?</title><(\w+)', page)
    bars = [mark for mark in marks if mark[2] == "rect"]
    assert sum(int(re.search(r": (\d+) of", label)[1]) for _, label, _ in bars) == 200
    for selection, label, shape in marks[::7]:
        size = re.search(r": (\d+) of" if shape == "rect" else r"(\d+)( episodes?)?$", label)[1]
        found = client.get(f"/api/episodes?limit=0&{html.unescape(selection)}").json()
        assert found["total"] == int(size), label


def test_the_grid_is_paged_and_cells_open_their_episodes(each_database, client, library):
    stored = stock(library, evaluated([121, 122], seeds=123))
    stock(library, [episode(checkpoint=0, seed=120, outcome="failure")])
    page = client.get(f"/runs/{get_run_id(library, 'a')}?page=99").text
    last = {(each.checkpoint, each.seed): f"/e/{each.id}" for each in stored}
    assert re.findall(r'class="cell (\w+)" href="([^"]*)"', page) == [
        ("mixed", "/?run=a&amp;seed=120&amp;checkpoint=0"),
        ("failure", last[0, 121]),
        ("failure", last[0, 122]),
        ("success", last[1000, 120]),
        ("success", last[1000, 121]),
        ("failure", last[1000, 122]),
    ]


def test_the_clearest_fall_is_offered_though_the_run_recovered(client, library):
    stock(library, evaluated([19, 15, 20, 4, 19, 18]))
    assert detail(client, library)["latest_diff"] == {"a": "a@2000", "b": "a@3000"}


@pytest.mark.parametrize("value", [None, 0.0, 1e-300, -1e100, 1e308])
def test_odd_runs_and_addresses_get_a_page(client, library, value):
    stock(library, [episode(return_=value, checkpoint=2**62 + at, length=None) for at in (0, 1)])
    path = client.get("/runs?run=a").url.path
    statuses = {"": 200, "?env=none": 200, "?overlay=z": 200, "?page=0": 400, "x": 404}
    assert {end: client.get(path + end).status_code for end in statuses} == statuses


def test_a_curve_is_drawn_without_a_request_and_smoothing_pools_episodes(library):
    stock(library, evaluated([0, 20, 10, 0, 20] * 2))
    axis, runs, _ = trace_runs(library, {"a": Query(run=("a",))}, SUCCESS)
    (series,) = draw_curve(RATE, runs, axis, smooth=True).series
    assert [dot.y for dot in series.dots] == [100, 0, 50, 100, 0] * 2
    assert [top for _, top in series.line][2:-2] == [50] * 6
    draw = templating._templates.get_template("charts/draw.html").module
    svg = draw.curve(draw_curve(RETURN, runs, axis))
    assert (svg.count("<circle"), svg.count("href")) == (10, 0)


def test_a_metric_is_drawn_for_each_task_and_a_fixed_baseline_lies_flat(client, library):
    for task, fuel in ("lift", 1.0), ("push", 5.0):
        own = [episode(task=task, checkpoint=at, metrics={"fuel": fuel * at}) for at in (1, 2)]
        stock(library, own)
    stock(library, [episode(run="b", outcome="success")])
    found = detail(client, library, measure="fuel", by="task", overlay="b")
    assert {
        task: [point["totals"]["metric"]["mean"] for point in curves["a"]]
        for task, curves in found["task_curves"].items()
    } == {"lift": [1, 2], "push": [5, 10]}
    assert [(point["first"], point["last"]) for point in found["curves"]["b"]] == [(1, 2)]


def test_the_list_follows_changes_that_leave_a_runs_totals_as_they_were(
    each_database, client, library
):
    def result():
        [run] = client.get("/api/runs").json()["runs"]
        return run["evaluated"], run["result"]["counts"]["success"]

    stored = stock(library, [replace(each, return_=1.0) for each in evaluated([1, 1], seeds=3)])
    assert result() == ("1k", 1)
    for each, outcome in (stored[1], "success"), (stored[3], "failure"):
        marks = {"json": {"outcome": outcome}, "headers": {"Rollreel-Author": "ada"}}
        client.post(f"/api/episodes/{each.id}/marks", **marks).raise_for_status()
    assert result() == ("1k", 0)
    stock(library, [episode(checkpoint=2000, seed=seed, outcome="success") for seed in range(3)])
    assert result() == ("2k", 3)
