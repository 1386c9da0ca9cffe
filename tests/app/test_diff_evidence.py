"""What a diff makes of missing episodes, errors, environments and settings, and how it says so."""

import pytest

from tests.support.stock import episode, stock

RAISED = {"ended": "error"}
WON, LOST = {"outcome": "success"}, {"outcome": "failure"}


@pytest.fixture
def diff(client, library):
    def compare(a, b, **options):
        stock(library, [episode(run=run, **e) for run, side in (("a", a), ("b", b)) for e in side])
        params = {"a": "a", "b": "b", **options}
        assert client.get("/diff", params=params).status_code == 200
        return client.get("/api/diff", params=params).json()

    return compare


def seeded(rows, **facts):
    return [{"seed": seed, **facts, **row} for seed, row in enumerate(rows)]


def tasks(names, rows):
    return [each for name in names for each in seeded(rows, task=name)]


def test_an_evaluation_that_died_names_the_tasks_that_it_lacks(diff):
    found = diff(tasks(["lift", "push", "open"], [WON] * 9), tasks(["lift"], [WON] * 9))
    assert found["verdict"] == "cannot_tell"
    assert found["evidence"][0] == "The candidate has no episodes of open, push."


def test_small_tasks_are_counted(diff):
    side = tasks("xy", [WON] * 5) + tasks("z", [WON] * 9)
    found = diff(side, side)
    assert found["verdict"] == "no_change"
    assert found["evidence"][-1].startswith("2 of the 3 tasks each have too few episodes")


def test_missing_returns_are_named(diff):
    rows = [{"return_": 1.0}] * 20
    found = diff(seeded(rows), seeded(rows[:8] + [{}] * 12))
    assert found["verdict"] == "cannot_tell"
    assert "Episodes with no return to compare: 0 before, 12 after." in found["notes"]


def test_windows_are_no_missing_episodes(diff):
    side = seeded([WON] * 9)
    assert diff(side, side + [{"is_window": True}] * 9)["verdict"] == "no_change"


def test_seeds_that_raised_broke(diff):
    found = diff(seeded([WON] * 30), seeded([RAISED] * 3 + [LOST] * 3 + [WON] * 24))
    assert (found["verdict"], found["broke"]) == ("regression", list("012345"))
    assert found["evidence"][0].startswith("Success −20 points")


def test_interrupted_episodes_could_hide_a_loss(diff):
    found = diff(seeded([WON] * 100), seeded([{"ended": "interrupted"}] * 10 + [WON] * 90))
    # Bonett and Price for 10 of 100 pairs: 10/102 + 1.96 * sqrt((12/102 - (10/102)**2) / 102)
    assert found["evidence"][1] == "A loss of up to 16 points could have been missed."


@pytest.mark.parametrize(("others", "lead"), [("", "Return +5"), ("y", "x: return +5")])
def test_an_improvement_leads_with_what_rose(diff, others, lead):
    def side(x, y):
        own = tasks("x", [WON | {"return_": x}] * 12)
        return own + tasks(others, [WON | {"return_": y * (-1) ** n} for n in range(90)])

    found = diff(side(1.0, 1.0), side(6.0, -1.0))
    assert (found["verdict"], found["evidence"][0][: len(lead)]) == ("improvement", lead)


def test_an_outlier_that_lifts_the_mean_is_told_apart_from_the_fall(diff):
    found = diff(
        seeded([{"return_": 1.0}] * 20), seeded([{"return_": 0.0}] * 19 + [{"return_": 100.0}])
    )
    assert found["verdict"] == "regression"
    assert found["evidence"][0].startswith("Return mostly fell, though its mean changed by +4")


@pytest.mark.parametrize("measure", ["success", "return"])
def test_returns_are_compared_within_each_environment(diff, measure):
    def side(sign):
        sizes = {"Big-v0": 100.0, "Small-v0": 1.0}
        return [
            each
            for env, size in sizes.items()
            for each in seeded([WON] * 10, task="reach", env=env, return_=sign * size)
        ]

    found = diff(side(1), side(-1), measure=measure)
    changes = {each["env"]: each["change"] for each in found["tests"] if each["env"]}
    assert (found["verdict"], found["pairs"]) == ("regression", 20)
    assert changes == {"Big-v0": -200, "Small-v0": -2}


def test_a_task_that_moved_to_another_environment_is_compared_by_success(diff):
    a, b = (seeded([row] * 9, task="x", env=env) for row, env in ((WON, "X-v0"), (LOST, "X-v1")))
    found = diff(a, b)
    assert (found["verdict"], len(found["broke"])) == ("regression", 9)


def test_unseeded_episodes_are_compared_within_their_settings(diff):
    easy, hard = WON | {"params": {"level": "easy"}}, LOST | {"params": {"level": "hard"}}
    found = diff([easy] * 25 + [hard] * 5, [easy] * 5 + [hard] * 25)
    assert (found["verdict"], found["change"]) == ("no_change", 0)


def test_a_run_whose_last_step_cannot_be_told_leads_with_why(client, library):
    for checkpoint, last in enumerate([WON, WON, {}]):
        rows = seeded([WON] * 10 + [last] * 10, checkpoint=checkpoint)
        stock(library, [episode(**row) for row in rows])
    cause, search, *_ = client.get("/api/diff?a=a").json()["evidence"]
    assert cause == "10 of the candidate's 20 episodes have no outcome."
    assert search.startswith("No fall anywhere")
