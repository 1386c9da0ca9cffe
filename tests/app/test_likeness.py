import html
import re

import numpy as np
import pytest

import rollreel
from rollreel import limits
from rollreel.library.episodes import get_trace
from rollreel.library.likeness import prepare_likeness
from rollreel.library.maintenance.runs import delete_run
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id
from rollreel.library.stats.modes import prepare_modes
from rollreel.library.tables import traces
from rollreel.library.tallies import keeping_tally
from tests.app.test_modes import failures, members, store
from tests.support.commands import call
from tests.support.stock import episode, stock
from tests.support.stumbles import store_walks


def cards(page):
    return re.findall(r'class="card" href="/e/(\w+)', page.text)


def link(page, label):
    tags = (each for each in re.findall(r"<a [^>]*>", page.text) if f'aria-label="{label}' in each)
    return next((html.unescape(re.search('href="(.*?)"', each)[1]) for each in tags), None)


def listed(client, asked):
    return [each["id"] for each in client.get(f"/api/episodes?{asked}").json()["episodes"]]


def plant(library, seed=0, **options):
    faulty = store_walks(library, 20, True, seed, **options)
    return faulty, store_walks(library, 34, False, seed, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "kept"),
    [
        *((seed, "observations") for seed in range(5)),
        pytest.param(0, "video", marks=pytest.mark.slow),
    ],
)
def test_a_stumble_on_the_way_is_a_mode_and_fills_the_first_page(library, client, seed, kept):
    faulty, others = plant(library, seed, kept=kept)
    found = client.get("/api/modes").json()
    assert members(found) == [set(others), set(faulty)]
    assert "height" in found["modes"][1]["summary"]
    for example in faulty[:3]:
        first = cards(client.get(f"/?like={example}"))
        assert (first[0], len(first)) == (example, 12)
        assert set(first) < set(faulty)


def test_a_modes_words_are_true_of_its_episodes(library, client):
    lows = [
        np.median([get_trace(library, id).observations[:, 1].min() for id in ids])
        for ids in plant(library)
    ]
    mode = client.get("/api/modes").json()["modes"][1]
    assert mode["summary"].startswith("Has lower minimum height (")
    assert [mode["traits"][0][side] for side in ("median", "others")] == pytest.approx(lows)


def test_text_signals_and_tasks_tell_episodes_apart(library, client):
    for task, count, middle in ("a", 8, "hold"), ("a", 5, "slip"):
        store(library, failures(count, 1, task=task), signals={"grip": [middle, "open"]})
    summary = client.get("/api/modes").json()["modes"][1]["summary"]
    assert re.fullmatch(r"Has ever grip = (slip at 1|hold at 0) \(against [01]\)\.", summary)
    lifts, pushes = (stock(library, failures(6, 5, run="b", task=t)) for t in ("lift", "push"))
    assert set(listed(client, f"run=b&like={lifts[0].id}")[6:]) == {each.id for each in pushes}
    assert client.get("/api/modes?run=b").json()["modes"][0]["summary"].startswith("Most ")


def test_failures_that_lack_what_tells_the_modes_apart_are_in_none(library, client):
    faulty, others = plant(library)
    blind = store_walks(library, 5, True, 1, "ends") + store_walks(library, 4, False, 2, "nothing")
    found = client.get("/api/modes").json()
    assert (members(found), found["apart"]) == ([set(others), set(faulty)], sorted(blind))
    assert "9 failures could not be compared" in client.get("/modes").text


@pytest.mark.slow
def test_every_way_in_has_one_order_with_the_incomparable_last(each_database, library, client):
    foreign = store_walks(library, 3, True, 1, env="Other-v0")
    faulty, others = plant(library)
    bare = store_walks(library, 2, True, 2, "nothing")
    order = listed(client, f"like={faulty[0]}")
    assert (set(order[:54]), order[54:]) == ({*faulty, *others}, (foreign + bare)[::-1])

    page, paged = client.get(f"/?like={faulty[0]}"), []
    words = " ".join(page.text.split())
    assert "2 episodes with nothing in common, and 3 episodes of another environment" in words
    store_walks(library, 5, True, 3, run="late")
    while following := link(page, "Next page"):
        paged, page = paged + cards(page), client.get(following)
    assert paged + cards(page) == order
    assert cards(client.get(link(page, "Previous page"))) == order[36:48]
    player = client.get(html.unescape(re.search(r'class="card" href="(.*?)"', page.text)[1]))
    assert "49 of 59" in player.text
    assert link(player, "Next episode").startswith(f"/e/{order[49]}?")

    now = listed(client, f"like={faulty[0]}")
    assert [each.id for each in rollreel.find_episodes(like=faulty[0])] == now
    printed = call("episodes", "--like", faulty[0], "--format", "csv").stdout
    assert [line.partition(",")[0] for line in printed.splitlines()[1:]] == now
    long = {each.id for each in rollreel.find_episodes(where="length>60")}
    assert listed(client, f"like={faulty[0]}&where=length>60") == [e for e in now if e in long]


def test_a_list_keeps_its_order_when_an_episode_gains_observations(library, client):
    faulty, _ = plant(library)
    (late,) = store_walks(library, 1, True, 1, "ends")
    asked = f"like={faulty[0]}&as_of=55-0"
    before = listed(client, asked)
    stock(library, [episode()])
    with keeping_tally(library.database) as (connection, tally):
        tally.about_to_change([55])
        twin = get_trace(library, faulty[0]).to_bytes()
        connection.execute(traces.update().where(traces.c.episode == 55).values(data=twin))
    assert listed(client, asked) == before
    assert before.index(late) > 1 == listed(client, f"like={faulty[0]}").index(late)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_episodes_with_little_or_nothing_recorded_are_still_listed(library, client):
    (blank,) = store(library, [episode(length=None, env=None)])
    assert listed(client, f"like={blank.id}") == [blank.id]
    stored = [*stock(library, [episode(length=0, env=None)]), blank]
    stored += store(library, failures(12, None, env=None))
    for example in stored[:3]:
        page = client.get(f"/?like={example.id}&group=outcome")
        assert example.id in cards(page)
        assert f"like={example.id}&amp;layout=table" not in page.text  # the grouping is kept
    assert client.get("/api/modes").json()["modes"][0]["size"] == 12


def test_a_wrong_example_or_too_long_a_list_is_refused(library, client, monkeypatch):
    (one, *_), _ = stock(library, failures(3, 5)), stock(library, failures(3, 5, run="b"))
    for path in "/api/episodes", "/", "/api/episodes.csv":
        answer = client.get(f"{path}?like=<b>")
        assert (answer.status_code, "there is no" in answer.text) == (400, True)
    monkeypatch.setattr(limits, "MAX_LIKENED_EPISODES", 3)
    assert "At most 3 episodes" in client.get(f"/?like={one.id}").text
    assert cards(client.get(f"/?like={one.id}&run=a"))[0] == one.id


@pytest.mark.slow
def test_the_cache_fills_in_pieces_survives_damage_and_goes_with_the_run(library, client):
    faulty, _ = plant(library)
    folder, query = library.settings.home / "descriptions", Query(like=faulty[0])
    assert prepare_modes(library, Query(), 0) == (1, 54)
    calls = next(n for n in range(60) if prepare_likeness(library, query, 0) == (0, 0))
    assert calls > 40
    order = listed(client, query)
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:999])
    library.descriptions.forget([])
    assert listed(client, query) == order
    delete_run(library, get_run_id(library, "a"))
    assert not list(folder.iterdir())


def test_a_modes_cards_show_the_match(library, client):
    faulty, _ = plant(library)
    asked = "where=ever(height<0.35)"
    matches = [
        dict(re.findall(r'data-moment="(\w+)" data-steps="(.+?)"', client.get(path).text))
        for path in (f"/modes?{asked}&mode={faulty[0]}", f"/?{asked}")
    ]
    assert matches[0]
    assert matches[0].items() <= matches[1].items()
