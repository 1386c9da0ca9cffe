"""Blind comparisons, through the API."""

import csv
import io
import itertools
import os

import pytest

from rollreel.library.episodes import get_episode, media_path
from rollreel.library.maintenance.runs import delete_run, rename_run
from rollreel.library.runs import get_run_id
from tests.support.rating import person, prefer, rate_all, recognise, start, stock_sides
from tests.support.stock import announce, episode, stock

SIDES = {"a": "older", "b": "newer"}


def read_csv(client, address):
    return list(csv.DictReader(io.StringIO(client.get(address).text)))


@pytest.mark.slow
def test_raters_who_prefer_one_side_make_it_the_winner(each_database, app, library):
    known = recognise(library, stock_sides(library, range(9)))
    boss = person(app, "boss")
    review = start(boss, title="Gait", size=8, raters=2, **SIDES)
    seen = [rate_all(person(app, name), review, known, prefer("newer")) for name in ("ann", "bo")]

    assert all(left.seed == right.seed for left, right in itertools.chain(*seen))
    assert len({left.seed for left, _ in seen[0]}) == 8
    assert person(app, "cy").get(f"{review}/next").json() == {"item": None, "videos": []}
    results = boss.get(review).json()
    assert (results["verdict"], results["findings"][0]) == ("b", "Raters prefer newer")
    assert results["by_rater"] == {"ann": 8, "bo": 8}
    # The item is the unit: eight pairs, and not sixteen answers.
    assert results["preference"]["p_value"] == pytest.approx(2 / 2**8)
    assert results["preference"]["interval"] == pytest.approx([0.025 ** (1 / 8), 1])
    runs = {each.id: each.run for each in known.values()}
    pairs = read_csv(boss, f"{review}/items.csv")
    assert [(runs[row["chosen"]], runs[row["rejected"]]) for row in pairs] == [
        ("newer", "older")
    ] * 8
    assert {row["answer"] for row in read_csv(boss, f"{review}/answers.csv")} == {"b"}
    assert sum(get_episode(library, id).pinned for id in runs) == 16


@pytest.mark.slow
def test_left_and_right_are_drawn_for_each_rater(app, library):
    known = recognise(library, stock_sides(library, [0]))
    review = start(person(app, "boss"), raters=30, **SIDES)
    seen = [rate_all(person(app, f"r{n}"), review, known, lambda *_: "left") for n in range(30)]
    assert {left.run for [(left, _)] in seen} == {"older", "newer"}
    answers = read_csv(person(app, "boss"), f"{review}/answers.csv")
    assert all(row["answer"] == row["on_left"] for row in answers)


def test_nothing_that_a_rater_receives_tells_the_episode(each_media, app, library):
    facts = {"outcome": "failure", "reason": "toppled", "return_": 8765.25, "checkpoint": 4321000}
    stored = stock_sides(library, [987654321], file="ep_success_False.mp4", **facts)
    os.utime(media_path(library, stored[0].id, "video"), (1e9, 1e9))
    review, ann = start(person(app, "boss"), title="older or newer", **SIDES), person(app, "ann")

    received = [turn := ann.get(f"{review}/next"), ann.get(review)]
    videos = [ann.get(each) for each in turn.json()["videos"]]
    received += [ann.get(each, headers={"Range": "bytes=4-9"}) for each in turn.json()["videos"]]
    received += [ann.get(review.removeprefix("/api") + end) for end in ("", "/rate")]
    for key in [each.key for each in library.media.list()]:
        library.media.delete(key)
    received += [ann.get(each) for each in turn.json()["videos"]]
    received += [ann.post(f"{review}/answers", json={"item": turn.json()["item"], "choice": "tie"})]

    assert [each.status_code for each in received] == [200, 200, 206, 206, 200, 200, 404, 404, 200]
    secrets = ["older", "newer", "failure", "success", "toppled", "8765", "4321", "987654321"]
    for response in received + videos:
        told = f"{response.url} {response.headers}".encode() + response.content
        assert [s for s in secrets + [e.id for e in stored] if s.encode() in told] == []
    first, second = ({**each.headers, "etag": "", "content-length": ""} for each in videos)
    assert first == second


def test_results_wait_for_the_readers_own_answers(app, library):
    known = recognise(library, stock_sides(library, range(6)))
    boss, ann = person(app, "boss"), person(app, "ann")
    review = start(boss, **SIDES)
    rate_all(ann, review, known, prefer("older"), most=5)

    assert boss.get(review).json()["preference"]["a"] == 5
    hidden = ann.get(review).json()
    assert (hidden["withheld"], hidden["answers"], hidden["waiting"]) == (True, 5, 1)
    assert (hidden["items"], hidden["sample"], hidden["preference"]) == ([], None, None)
    assert ann.get(f"{review}/answers.csv").status_code == 409
    assert len(ann.get(review, params={"reveal": True}).json()["items"]) == 5

    rate_all(ann, review, known, prefer("older"))
    boss.patch(review, json={"closed": True})
    results = boss.get(review).json()
    assert (results["preference"]["a"], results["verdict"]) == (6, "cannot_tell")
    assert "They count 1 answer by a rater who had seen the results." in results["notes"]


@pytest.mark.parametrize(("pairs", "early"), [(10, "cannot_tell"), (11, "b")])
@pytest.mark.slow
def test_only_a_clear_lead_wins_before_the_review_is_over(app, library, pairs, early):
    known = recognise(library, stock_sides(library, range(pairs)))
    review = start(boss := person(app, "boss"), **SIDES)
    rate_all(person(app, "ann"), review, known, prefer("newer"))
    assert boss.get(review).json()["verdict"] == early
    boss.patch(review, json={"closed": True})
    assert boss.get(review).json()["verdict"] == "b"


def test_an_answer_counts_once_and_can_be_changed(each_database, app, library):
    stock_sides(library, [0])
    review = start(person(app, "boss"), **SIDES)
    item = person(app, "Ann").get(f"{review}/next").json()["item"]
    for name, choice in ("Ann", "left"), ("Ann", "left"), ("ann", "tie"):
        person(app, name).post(f"{review}/answers", json={"item": item, "choice": choice})
    results = person(app, "boss").get(review).json()
    assert (results["by_rater"], results["preference"]["ties"]) == ({"Ann": 1}, 1)


def test_settling_decides_a_pair_but_makes_no_winner(app, library):
    known = recognise(library, stock_sides(library, range(6)))
    review = start(boss := person(app, "boss"), raters=2, **SIDES)
    rate_all(person(app, "ann"), review, known, prefer("newer"))
    rate_all(
        person(app, "bo"),
        review,
        known,
        lambda a, b: prefer("newer" if a.seed != 4 else "older")(a, b),
    )

    first = boss.get(review).json()["items"][0]
    assert first["episodes"][0]["seed"] == "4"
    boss.post(f"{review}/settlements", json={"item": first["id"], "option": "b"})
    results = boss.get(review).json()
    assert (results["preference"]["b"], results["verdict"]) == (6, "cannot_tell")
    assert (results["questions"][0]["disputed"], results["questions"][0]["settled"]) == (0, 1)


def test_pairs_share_a_task_and_where_they_can_a_seed(app, library):
    cases = {
        "older": [("lift", 1), ("lift", 2), ("push", 1), ("wave", 1)],
        "newer": [("lift", 2), ("lift", 3), ("push", None)],
    }
    stored = [
        episode(run=r, task=t, seed=s, length=2 + n)
        for n, (r, t, s) in enumerate((r, *c) for r in cases for c in cases[r])
    ]
    known = recognise(library, stock(library, stored, film=True))
    stock(library, [episode(run="newer", task="lift", seed=1)])
    boss = person(app, "boss")

    def draw(size):
        review = start(boss, size=size, **SIDES)
        seen = rate_all(boss, review, known, lambda *_: "tie")
        ordered = (sorted(pair, key=lambda each: each.run != "older") for pair in seen)
        return {(a.task, a.seed, b.task, b.seed) for a, b in ordered}, boss.get(review).json()

    assert draw(1)[0] == {("lift", 2, "lift", 2)}
    pairs, results = draw(20)
    assert pairs == {("lift", 2, "lift", 2), ("lift", 1, "lift", 3), ("push", 1, "push", None)}
    notes = " ".join(results["notes"])
    assert "Of 4 episodes in newer, 1 could not be drawn" in notes
    assert "In 2 of 3 pairs, only the task is shared." in notes
    assert "1 task that only one side has" in notes


def test_pairs_share_an_instruction_and_one_that_differs_names_no_side(app, library):
    told = {"older": [*"abcdef", "lift the cup"], "newer": [*"abcdef", "Cup: lift"]}
    cases = enumerate((run, each) for run in told for each in told[run])
    stored = [episode(run=run, instruction=each, length=1 + n) for n, (run, each) in cases]
    known = recognise(library, stock(library, stored, film=True))
    review = start(ann := person(app, "ann"), **SIDES)
    seen = rate_all(ann, review, known, lambda *_: "tie")
    assert sum(left.instruction == right.instruction for left, right in seen) == 6

    last = {"item": ann.get(review).json()["items"][-1]["id"]}
    for name in "ann", "bo", "cy", "di":
        page = person(app, name).get(f"{review.removeprefix('/api')}/rate", params=last)
        assert "“Cup: lift” or “lift the cup”" in page.text


def test_groups_are_sides_too(app, library):
    for run in "older", "newer":
        announce(library, run, group=f"{run} setting")
    stock_sides(library, range(2))
    boss = person(app, "boss")
    results = boss.get(start(boss, a="group=older setting", b="group=newer setting")).json()
    assert results["size"] == 2
    assert "Other training seeds may differ" in " ".join(results["notes"])


def test_a_deleted_run_leaves_the_results_readable(each_database, app, library):
    known = recognise(library, stock_sides(library, range(7)))
    review = start(boss := person(app, "boss"), raters=1, **SIDES)
    rate_all(ann := person(app, "ann"), review, known, prefer("older"), most=6)
    delete_run(library, get_run_id(library, "older"))
    rename_run(library, get_run_id(library, "newer"), "renamed")

    assert ann.get(f"{review}/next").json()["item"] is None
    results = boss.get(review).json()
    assert results["verdict"] == "a"
    assert "Nobody else can rate 1 pair" in " ".join(results["notes"])
    rows = read_csv(boss, f"{review}/items.csv")
    assert {(row["run_a"], row["run_b"]) for row in rows} == {("older", "renamed")}
    page = review.removeprefix("/api")
    assert "deleted" in boss.get(page).text
    assert (
        "This video is gone"
        in ann.get(f"{page}/rate", params={"item": results["items"][0]["id"]}).text
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"a": "older", "b": "older"}, "Name a second side"),
        ({"a": "older", "b": "older@all"}, "share 1 episode"),
        ({"a": "older", "b": "neewer"}, "Did you mean 'newer'"),
        ({"a": "older", "b": "blank"}, "have no video"),
        ({"a": "older", "b": "other"}, "no task in common"),
        ({"a": "older"}, "the sides a and b"),
        (SIDES | {"size": 0}, "size"),
        (SIDES | {"size": 1001}, "1000"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(app, library, fields, cause):
    stock_sides(library, [0])
    stock(library, [episode(run="blank")])
    stock(library, [episode(run="other", task="wave")], film=True)
    boss = person(app, "boss")
    assert cause in boss.post("/api/reviews", json=fields).json()["detail"]
    assert boss.get("/api/reviews").json() == []
