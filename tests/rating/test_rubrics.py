"""Rubrics, and the metrics and outcomes that they give."""

import pytest

from rollreel.app import create_app
from rollreel.library.access.accounts import get_account, remove_account
from rollreel.library.episodes import get_episode
from rollreel.library.jobs import list_open
from rollreel.library.library import Library
from rollreel.library.maintenance.backup import restore_backup, write_backup
from tests.support.accounts import signed_in
from tests.support.rating import RUBRIC, person, rate_all, recognise, start
from tests.support.stock import episode, stock


@pytest.fixture
def known(library):
    stored = stock(library, [episode(seed=n, outcome="unknown") for n in range(4)], film=True)
    return recognise(library, stored)


def as_ann(shown):
    stage = ["none", "reach", "place", "place"][shown.seed]
    return {"lifted": shown.seed > 1, "smooth": shown.seed + 1, "gait": "walks", "stage": stage}


def as_bo(shown):
    """Differs on seed 3, and cannot tell how smooth seed 0 is."""
    own = {3: {"lifted": "no", "smooth": 1, "gait": "hops", "stage": "grasp"}, 0: {"smooth": None}}
    return as_ann(shown) | own.get(shown.seed, {})


@pytest.fixture
def rated(app, known):
    review = start(
        person(app, "boss"), title="=Cubes", selection="run=a", questions=RUBRIC, raters=2
    )
    rate_all(person(app, "ann"), review, known, as_ann)
    rate_all(person(app, "=bo"), review, known, as_bo)
    return review


def read_scores(results):
    return {s["metric"]: s["value"] for each in results["questions"] for s in each["scores"]}


def find_seeds(client, where):
    found = client.get("/api/episodes", params={"where": where}).json()["episodes"]
    return sorted(int(each["seed"]) for each in found)


def test_scores_are_means_over_items_and_become_metrics(each_database, app, rated):
    boss = person(app, "boss")
    results = boss.get(rated).json()
    assert read_scores(results) == {
        "review.lifted": (0 + 0 + 1 + 0.5) / 4,
        "review.smooth": (1 + 2 + 3 + 2.5) / 4,
        "review.gait.walks": 3.5 / 4,
        "review.gait.hops": 0.5 / 4,
        "review.gait.falls_over": 0,
        "review.stage": (0 + 1 + 3 + 2.5) / 4,
        "review.stage.reach": 3 / 4,
        "review.stage.grasp": 2 / 4,
        "review.stage.place": 1.5 / 4,
    }
    # Five noes and three yeses, of which one of each meet: 1 - 7 * 2 / (2 * 5 * 3).
    assert results["questions"][0]["alpha"] == pytest.approx(8 / 15)
    assert [each["unknown"] for each in results["questions"]] == [0, 1, 0, 0]
    assert results["items"][0]["episodes"][0]["seed"] == "3"
    assert find_seeds(boss, "review.smooth>2") == [2, 3]
    assert find_seeds(boss, "review.smooth + review.stage.grasp > 3.6") == [2]
    [group] = boss.get("/api/summary", params={"measure": "review.smooth"}).json()["groups"]
    assert group["value"] == 2.125
    assert ",'=bo,smooth,1," in boss.get(f"{rated}/answers.csv").text


def test_no_metric_shows_an_answer_while_raters_are_still_asked(app, library, known):
    review = start(boss := person(app, "boss"), selection="", questions=RUBRIC, raters=2)
    rate_all(ann := person(app, "ann"), review, known, as_ann)

    def list_smoothness():
        return [get_episode(library, e.id).metrics.get("review.smooth") for e in known.values()]

    assert list_smoothness() == [None] * 4
    assert "or the review is closed" in " ".join(boss.get(review).json()["notes"])
    boss.patch(review, json={"closed": True})
    assert list_smoothness() == [1, 2, 3, 4]
    late = {"item": ann.get(review).json()["items"][0]["id"], "answers": as_ann(episode(seed=0))}
    assert person(app, "bo").post(f"{review}/answers", json=late).status_code == 409
    boss.patch(review, json={"closed": False})
    assert list_smoothness() == [None] * 4


def test_whoever_cannot_tell_leaves_the_item_to_another(app, known):
    review = start(person(app, "boss"), selection="seed=1", questions=RUBRIC[:1], raters=1)
    assert len(rate_all(person(app, "ann"), review, known, lambda _: {"lifted": None})) == 1
    assert len(rate_all(person(app, "bo"), review, known, lambda _: {"lifted": True})) == 1
    assert read_scores(person(app, "boss").get(review).json()) == {"review.lifted": 1}


def test_settled_and_unanimous_answers_set_outcomes(each_database, app, library, known, rated):
    boss = person(app, "boss")

    def set_outcomes():
        boss.post(f"{rated}/outcomes", json={"question": "stage"})
        records = [get_episode(library, each.id) for each in known.values()]
        return [(each.outcome, each.reason) for each in records]

    agreed = [("failure", "reached no stage"), ("failure", "reached reach"), ("success", None)]
    assert set_outcomes() == [*agreed, ("unknown", None)]
    settlement = {"item": boss.get(rated).json()["items"][0]["id"], "question": "stage"}
    boss.post(f"{rated}/settlements", json=settlement | {"option": "place"})
    assert set_outcomes() == [*agreed, ("success", None)]
    assert boss.get("/api/summary").json()["groups"][0]["value"] == 0.5
    assert find_seeds(boss, "review.stage=3") == [2, 3]
    boss.post(f"{rated}/settlements", json=settlement | {"option": None})
    assert find_seeds(boss, "review.stage=3") == [2]
    assert boss.post(f"{rated}/outcomes", json={"question": "smooth"}).status_code == 400


def test_another_stage_of_a_failure_can_be_set_again(app, library, known):
    review = start(ann := person(app, "ann"), selection="seed=1", questions=RUBRIC[3:], raters=1)
    rate_all(ann, review, known, lambda _: {"stage": "reach"})
    ann.post(f"{review}/outcomes", json={"question": "stage"})
    assert "Set 1 outcome" not in ann.get(review.removeprefix("/api")).text
    item = ann.get(review).json()["items"][0]["id"]
    ann.post(f"{review}/settlements", json={"item": item, "question": "stage", "option": "grasp"})
    assert "Set 1 outcome" in ann.get(review.removeprefix("/api")).text


def test_scores_say_which_of_their_episodes_count_in_no_rate(each_database, app, library):
    stock(library, [episode(phase=each) for each in ("eval", "train", "train")], film=True)
    boss = person(app, "boss")
    notes = boss.get(start(boss, selection="", questions=RUBRIC)).json()["notes"]
    assert "The scores include 2 episodes that rates and summaries leave out (training)." in notes


def test_a_metric_has_one_scale_in_all_reviews(app, known):
    start(boss := person(app, "boss"), selection="seed=0", questions=RUBRIC[1:2])
    wider = {"selection": "seed=1", "questions": [RUBRIC[1] | {"points": 10}]}
    assert "With other options" in boss.post("/api/reviews", json=wider).json()["detail"]
    start(boss, selection="seed=1", questions=RUBRIC[1:2])


def test_the_sample_follows_its_seed_and_is_filmed_and_pinned(app, library):
    recipe = {"python": "python", "folder": "."}
    stored = stock(library, [episode(seed=n, recipe=recipe) for n in range(40)])
    boss = person(app, "boss")

    def draw(seed, name):
        start(boss, selection="run=a", questions=[{"text": name}], size=5, seed=seed)
        return {each.id for each in stored if get_episode(library, each.id).pinned}

    assert len(first := draw(1, "one")) == 5
    assert {id for job in list_open(library) for id in job.episodes} == first
    assert draw(1, "two") == first
    assert draw(2, "three") > first
    page = boss.get(f"/reviews/{boss.get('/api/reviews').json()[0]['id']}/rate").text
    assert "No worker is running" in page


def test_a_review_overwrites_no_metric_and_takes_its_own_along(app, library, known, rated):
    boss, again = person(app, "boss"), {"selection": "run=a", "questions": RUBRIC[1:2]}
    assert "review.smooth already" in boss.post("/api/reviews", json=again).json()["detail"]
    assert boss.delete(rated).status_code == 204
    assert [get_episode(library, each.id).metrics for each in known.values()] == [{}] * 4
    assert "review.smooth" not in boss.get("/api/episodes.csv").text
    start(boss, **again)
    assert boss.post("/api/reviews", json=again).status_code == 409


def test_a_report_freezes_the_results(app, rated):
    boss = person(app, "boss")
    text = f"http://localhost{rated.removeprefix('/api')}"
    report = boss.post("/api/reports", json={"title": "Cubes", "text": text}).json()["id"]
    boss.delete(rated)
    page = boss.get(f"/reports/{report}").text
    for part in "Review: =Cubes", "8 answers by 2 raters", "alpha is 0.53, over 4 items", "38%":
        assert part in page


def test_reviews_are_in_backups(app, library, rated, tmp_path, monkeypatch):
    write_backup(library, tmp_path / "backup.zip")
    monkeypatch.setenv("ROLLREEL_HOME", str(tmp_path / "restored"))
    with Library() as restored:
        restore_backup(restored, tmp_path / "backup.zip")
        after = person(create_app(restored), "boss").get(rated).json()
    assert (after, after["answers"]) == (person(app, "boss").get(rated).json(), 8)


def test_members_rate_and_a_removed_ones_answers_stay(library, known):
    app = create_app(library, exposed=True)
    roles = {"root": "admin", "boss": "member", "ann": "member", "guest": "viewer"}
    _, boss, ann, guest = (signed_in(app, name, role) for name, role in roles.items())
    review = start(boss, selection="", questions=RUBRIC)
    rate_all(ann, review, known, as_ann)
    assert ann.delete(review).status_code == guest.get(f"{review}/next").status_code == 403
    remove_account(library, get_account(library, "ann").id)
    assert guest.get(review).json()["by_rater"] == {"ann": 4}
    assert "ann" in guest.get(review.removeprefix("/api")).text


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ([], "1 to 10 questions"),
        ([{"text": "Good?"}, {"text": "good"}], "both be named 'good'"),
        ([{"text": "?"}], "needs a letter or a digit"),
        ([{"text": "Q", "kind": "scale", "points": 11}], "2 to 10 points"),
        ([{"text": "Q", "options": ["a", "b"]}], "only a choice and stages"),
        ([{"text": "Q", "kind": "choice", "options": ["a"]}], "2 to 9 options"),
        ([{"text": "Q", "kind": "choice", "options": ["Hop", "hop "]}], "both be named 'hop'"),
        ([{"text": "Q", "kind": "stage", "options": ["None", "reach"]}], "Raters always have it"),
    ],
)
def test_a_faulty_rubric_says_why(app, questions, cause):
    body = {"selection": "", "questions": questions}
    assert cause in person(app, "boss").post("/api/reviews", json=body).json()["detail"]


def test_a_faulty_answer_says_why_and_is_not_kept(app, known):
    review = start(ann := person(app, "ann"), selection="", questions=RUBRIC[:2])
    item = ann.get(f"{review}/next").json()["item"]
    for said, cause in [
        ({"answers": {"lifted": "yes"}}, "exactly these"),
        ({"answers": {"lifted": "yes", "smooth": 6}}, "one of 1, 2, 3, 4, 5"),
        ({"choice": "left"}, "exactly these"),
        ({}, "Give a choice"),
    ]:
        assert cause in ann.post(f"{review}/answers", json={"item": item} | said).json()["detail"]
    assert ann.get(review).json()["answers"] == 0
