"""Searches of steps in the pages, the verdicts and the reports."""

import html
import re
from urllib.parse import urlencode

import pytest

import rollreel
from rollreel.library import matches, step_cache
from tests.support.commands import call
from tests.support.stock import announce, film_later
from tests.support.tilting import TILTS, stock_tilting

BROWSER = {"Accept": "text/html"}
ONCE = [(40, 50)]


def words(response):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", response.text)).split())


def evaluate(library, run, checkpoint, outcome, searched, unsearched=0, **fields):
    own = {"run": run, "checkpoint": checkpoint, "phase": "eval", "outcome": outcome} | fields
    stock_tilting(library, ONCE, range(searched), **own)
    stock_tilting(library, None, range(searched, searched + unsearched), **own)


@pytest.mark.parametrize(
    ("typed", "before", "fault"),
    [
        ("ever(tlit > 0.5)", "ever(", "tlit"),
        ("seed  >= 0,  max( tlit )  == 3", "seed  >= 0,  max( ", "tlit"),
        (
            "ever(tilt > 0) and seed = 0 and ever(t > 1)",
            "ever(tilt > 0) and seed = 0 and ever(",
            "t",
        ),
        ("ever(tilt > 0.5", "ever(tilt > 0.5", ""),
        ("seed = 0, retrun < 100", "seed = 0, ", "retrun < 100"),
    ],
)
def test_a_mistake_is_marked_in_what_was_typed(client, library, typed, before, fault):
    stock_tilting(library, ONCE)
    page = client.get("/filter", params={"where": typed})
    assert page.status_code == 400
    marked = re.search('id="place"><span>(.*)</span><mark>(.*)</mark>', page.text)
    assert tuple(map(html.unescape, marked.groups())) == (before, fault)
    assert f'name="where" value="{html.escape(typed)}"' in page.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "where",
    [
        TILTS,
        "max(tilt) > 0.5",
        "length / 2 > 3",
        "config.lr * 2 > 0",
        "config.lr > 5 or ever(tilt)",
        "length >= 5 and ever(tilt)",
        'reason = "a, b" or count(tilt > 0) > 3',
    ],
)
def test_every_page_and_link_keeps_an_expression(client, library, where):
    for run in "ab":
        announce(library, run, run, lr=0.1)
        evaluate(library, run, 1, "failure", 2)
    asked = urlencode({"where": where})
    gallery = client.get(f"/?{asked}")
    assert (gallery.status_code, gallery.text.count('class="card"')) == (200, 4)
    assert f'aria-label="Edit {html.escape(where)}"' in gallery.text.replace("&#34;", "&quot;")
    link = html.unescape(re.search(r'data-latest="([^"]+)"', gallery.text)[1])
    assert client.get(link).text.count('class="card"') == 4
    carried = re.search('name="where" value="(.+)"', client.get(f"/menus/more?{asked}").text)
    assert (
        client.get("/api/episodes", params={"where": html.unescape(carried[1])}).json()["total"]
        == 4
    )
    for path in "/menus/sort?", "/menus/run?", "/modes?", "/diff?a=a&b=b&", "/groups?":
        assert client.get(path + asked).status_code == 200, path
    view = {"name": "mine", "parameters": asked}
    saved = client.post("/api/views", json=view, headers={"Rollreel-Author": "ada"})
    assert client.get(f"/?{saved.json()['parameters']}").text.count('class="card"') == 4


def test_nothing_builds_the_cache_unasked(client, library):
    stock_tilting(library, ONCE, metrics={"fuel-left": 1.0})
    names = client.get("/names").json()
    assert {"tilt", "step", "reward", "action"} <= {*names["inside"]["at each step"]}
    assert "`fuel-left`" in names["outside"]["metric"]
    assert "ever(" in names["outside"]["function"]
    for address in "/", "/?where=max(tilt)>0.5":
        assert 'class="card"' in client.get(address, headers=BROWSER).text
    assert not (library.settings.home / "steps").exists()


def test_a_long_first_search_shows_progress(client, library, monkeypatch):
    monkeypatch.setattr(step_cache, "_BLOCK", 2)
    monkeypatch.setattr(matches.prepare_search, "__defaults__", (0,))
    stock_tilting(library, ONCE, range(5))
    pages = [client.get("/", params={"where": TILTS}, headers=BROWSER) for _ in range(3)]
    assert [page.headers.get("Refresh") for page in pages] == ["0", "0", None]
    assert "1 of 5 episodes" in words(pages[0])
    assert pages[2].text.count('class="card"') == 5
    library.searcher.clear()
    listed = call("summary", "--where", TILTS, "--format", "csv")
    assert re.findall(r"\d of 5", listed.stderr) == ["1 of 5", "3 of 5"]
    assert listed.stdout.splitlines()[1].startswith("5,")


@pytest.mark.slow
def test_the_unsearched_are_counted_beside_every_number(each_database, client, library):
    evaluate(library, "a", 1, "failure", 12, 3)
    evaluate(library, "b", 1, "success", 0, 4)
    asked = urlencode({"where": TILTS})
    assert "7 episodes were not searched" in words(client.get(f"/?{asked}"))
    assert "4 episodes were not searched" in words(client.get(f"/?run=b&{asked}"))
    assert "3 episodes were not searched" in words(client.get(f"/modes?{asked}"))
    assert client.get(f"/api/modes?{asked}").json()["unsearched"] == 3
    found = [(e.episodes, e.unsearched, e.note) for e in rollreel.summarise(by="run", where=TILTS)]
    assert found == [(12, 3, "3 unsearched"), (0, 4, "4 unsearched")]
    text = f"/?{asked}\n\n/modes?{asked}\n\n/diff?a=a&b=b&{asked}"
    made = client.post(
        "/api/reports", json={"title": "T", "text": text}, headers={"Rollreel-Author": "ada"}
    )
    report = words(client.get(f"/reports/{made.json()['id']}"))
    for said in "12 (7 unsearched)", "7 episodes were not", "3 episodes were not", "Cannot tell":
        assert said in report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("searched", "verdict"),
    [(20, "regression"), (18, "regression"), (17, "cannot_tell"), (0, "cannot_tell")],
)
def test_a_verdict_needs_nine_tenths_searched(client, library, searched, verdict):
    for run, outcome, own in ("a", "success", 20), ("b", "failure", searched):
        evaluate(library, run, 1, "success", 20)  # which must not stand in for the last
        evaluate(library, run, 2, outcome, own, 20 - own)
    for sides in ("a", "b"), ("b", None):
        found = rollreel.compare(*sides, where=TILTS)
        assert (found.verdict, found.b.checkpoint) == (verdict, 2)
        assert found.b.totals.unsearched == 20 - searched
        assert (f"{20 - searched} unsearched" in str(found)) == (searched < 20)
    assert client.get("/diff", params={"a": "a", "b": "b", "where": TILTS}).status_code == 200


def test_a_fall_may_hide_at_an_unsearched_checkpoint(library):
    for checkpoint in 1, 3, 4:
        evaluate(library, "a", checkpoint, "success", 20)
    evaluate(library, "a", 2, "failure", 0, 20)
    found = rollreel.compare("a", where=TILTS)
    assert found.verdict == "cannot_tell"
    assert "20 episodes were not searched" in str(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("searched", "verdict"), [(10, "regression"), (5, "cannot_tell"), (0, "cannot_tell")]
)
def test_a_group_with_an_unsearched_run_has_no_verdict(client, library, searched, verdict):
    for group, outcome in ("a", "success"), ("b", "failure"):
        for run in (f"{group}{n}" for n in range(4)):
            announce(library, run, group)
            own = searched if run == "b0" else 10
            evaluate(library, run, 1, outcome, own, 10 - own)
    found = rollreel.compare("group=a", "group=b", where=TILTS)
    assert (found.verdict, found.b.totals.unsearched) == (verdict, 10 - searched)
    page = words(client.get("/groups", params={"where": TILTS}))
    assert ("unsearched in b0" in page) == (searched < 10)


@pytest.mark.slow
def test_a_cited_search_shows_its_matches_with_half_a_second_around(client, library):
    made = stock_tilting(library, ONCE) + stock_tilting(library, [(95, 99)])
    film_later(library, made)
    cited = {"title": "T", "link": f"/?{urlencode({'where': TILTS})}"}
    report = client.post("/api/reports", json=cited, headers={"Rollreel-Author": "ada"}).json()
    page = client.get(f"/reports/{report['id']}").text
    assert f"/e/{made[0].id}?steps=25-65" in page
    assert f"/e/{made[1].id}?steps=80-100" in page
    assert "Matches at steps 40–50" in page
