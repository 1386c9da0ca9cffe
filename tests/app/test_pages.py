import functools
import html
import re
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollreel.core import units
from rollreel.errors import InputError
from rollreel.library.episodes import find_page
from rollreel.library.fields import FIELDS, GROUPS
from rollreel.library.query import PARAMETERS, Query
from rollreel.library.stats.summaries import summarise
from rollreel.library.stats.totals import count_outcomes
from tests.support.stock import episode, stock

NAMES = ["../x", "a/b", "<script>x()</script>", "=1+1", "模型 1", "x" * 200, "a\"b', c&d#e"]


def shown(page):
    return re.findall(r'class="card" href="/e/(\w+)', page)


def link(page, label):
    found = re.search(rf'href="([^"]*)" aria-label="{label}"', page)
    return found and html.unescape(found[1])


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.mark.slow
def test_names_stay_text(client, library):
    def named(name):
        texts = dict.fromkeys(["run", "env", "reason", "error"], name)
        return episode(**texts, warnings=(name,), metrics={name: 1.0})

    stored = stock(library, map(named, NAMES), film=True)
    stock(library, [episode()])
    menus = [f"/menus/{menu}" for menu in ("run", "env", "reason", "more", "sort")]
    paths = "/", "/?layout=table", "/?group=run", "/runs", *menus
    lists = [client.get(path).text for path in paths]
    runs = re.findall(r'class="text"><a href="([^"]*)"', client.get("/runs").text)
    for name, each, run in zip(NAMES, stored, reversed(runs[1:]), strict=True):
        for page in *lists, client.get(f"/e/{each.id}").text, client.get(run).text:
            assert name in text(page)
            assert "<script>" not in page
        download = client.get(f"/api/episodes/{each.id}/video.mp4?download=1")
        pattern = r"""attachment; filename(="|\*=utf-8'')[\w-]{12,100}\.mp4"?"""
        assert re.fullmatch(pattern, unquote(download.headers["content-disposition"]))


def test_the_rate_leaves_unknowns_out_and_says_so(client, library, each_database):
    outcomes = ["success"] * 3 + ["failure"] + ["unknown"] * 2
    stock(library, [episode(outcome=outcome) for outcome in outcomes])
    page = text(client.get("/").text)
    assert "75% success 3 of 4 episodes; 2 unknown 95% interval: 30% to 95%" in page


def page_through(client, group):
    seen, address = [], f"/?group={group}&limit=2"
    while address:
        first = client.get(address).text
        for index, label in enumerate(re.findall(r'class="group [^>]*aria-label="([^"]*)"', first)):
            page = first
            while page:
                seen += shown(page.split('class="group ')[index + 1])
                following = link(page, f"Next page: {label}")
                page = following and client.get(following).text
        address = link(first, "Next groups")
    return seen


@pytest.mark.slow
def test_paging_reaches_every_episode_once(client, library, each_database):
    stored = stock(
        library,
        [
            episode(
                run="ab"[n % 2],
                seed=n % 14 or None,
                checkpoint=n % 3 or None,
                reason=["fell, twice", None][n % 2],
                outcome=["success", "failure", "unknown"][n % 3],
            )
            for n in range(30)
        ],
    )
    for group in GROUPS:
        assert sorted(page_through(client, group)) == sorted(each.id for each in stored), group


@pytest.mark.slow
def test_each_field_does_what_its_entry_says(client, library, each_database):
    stock(library, [episode(seed=1, checkpoint=2, outcome="success"), episode()])

    def works(read, **filters):
        try:
            read(library, Query.of(**filters))
        except InputError:
            return False
        return True

    for name, field in FIELDS.items():
        value = "true" if field.kind == "flag" or name in ("last_evaluation", "counted") else "null"
        value = "2" if name == "around_checkpoint" else value
        halves = (Query.of(run="a", where=f"{name}{op}{value}") for op in ("=", "!="))
        assert sum(count_outcomes(library, each).total for each in halves) == 2, name
        assert works(find_page, sort=f"-{name}") == field.is_sortable, name
        assert works(functools.partial(summarise, by=[name])) == field.is_key, name
        assert works(find_page, group=name) == field.is_group, name
    menus = re.findall(r'data-menu="/menus/(\w+)', client.get("/").text)
    assert menus == ["run", "env", "checkpoint", "reason", "tag", "more", "views", "sort"]


def test_previous_retraces_next(client, library):
    stock(library, [episode(outcome="failure") for _ in range(7)])
    pages = [client.get("/?limit=3").text]
    while following := link(pages[-1], "Next page: failure"):
        pages.append(client.get(following).text)
    assert [re.search(r"\d–\d of 7", page)[0][:3] for page in pages] == ["1–3", "4–6", "7–7"]
    assert link(pages[0], "Previous page: failure") is None
    for earlier, later in pairwise(pages):
        assert shown(client.get(link(later, "Previous page: failure")).text) == shown(earlier)


def test_cards_name_the_run_and_checkpoint_only_when_they_differ(client, library):
    stock(library, [episode(run=run, checkpoint=n) for run in ("ppo", "dqn") for n in (5, 2000)])

    def cards(query):
        return text(client.get(query).text.partition('class="cards"')[2])

    assert "ppo @2k" in cards("/")
    assert "steps checkpoint 2k" in cards("/?run=ppo")
    assert "2k" not in cards("/?run=ppo&checkpoint=2000")


@pytest.mark.parametrize("typed", ["retrun < 100", "return <", "return < lots"])
def test_a_malformed_filter_stays_in_its_box(client, library, typed):
    kept, _ = stock(library, [episode(run="a"), episode(run="b")])
    response = client.get("/", params=[("run", "a"), ("where", "length>1"), ("where", typed)])
    assert response.status_code == 400
    assert f'name="where" value="{html.escape(typed)}"' in response.text
    assert "Not applied" in response.text
    assert shown(response.text) == [kept.id]


def test_forms_become_conditions(client):
    form = "run=a&field=seed&op=>%3D&value=3&field=seed&op=<%3D&value=&field=a,b&op=<&value=1"
    target = client.get(f"/filter?{form}", follow_redirects=False).headers["location"]
    assert parse_qsl(target[2:]) == [("run", "a"), ("where", "seed>=3"), ("where", '"a,b"<1')]


def test_the_player_steps_through_the_group_of_its_card(client, library):
    stored = stock(
        library, [episode(seed=n, outcome=["success", "failure"][n % 2]) for n in range(7)]
    )
    page = client.get(f"/e/{stored[3].id}?sort=seed").text
    assert "2 of 3 failures" in text(page)
    assert link(page, "Previous episode") == f"/e/{stored[1].id}?as_of=7-0&sort=seed"
    assert link(page, "Next episode") == f"/e/{stored[5].id}?as_of=7-0&sort=seed"
    assert "4 of 7" in text(client.get(f"/e/{stored[3].id}?group=none").text)
    assert link(client.get(f"/e/{stored[3].id}?run=other").text, "Next episode") is None
    assert client.get(f"/e/{stored[3].id}?utm_source=chat").status_code == 200


def test_an_episode_without_video_says_why(client, library):
    broken, plain = stock(
        library,
        [
            episode(ended="error", error="Traceback\nValueError: no", no_video_cause="It died."),
            episode(),
        ],
    )
    page = text(client.get(f"/e/{broken.id}").text)
    assert "It died." in page
    assert "Traceback ValueError: no" in page
    assert "--success" in text(client.get(f"/e/{plain.id}").text)


@pytest.mark.parametrize("path", ["/", "/runs", "/?run=my+run"])
def test_an_empty_page_shows_the_command_that_fills_it(client, path):
    run = "'my run'" if "my" in path else "first"
    assert f"rollreel record CartPole-v1 --run {run} " in text(client.get(path).text)


@pytest.mark.parametrize(
    "returns", [[0.0], [-1e300, 1e300], [1e-300, 2e-300], [1e99, 1e99], [-5, 5]]
)
def test_any_returns_can_be_charted(client, library, returns):
    stock(library, [episode(return_=each) for each in returns])
    assert client.get("/").status_code == 200


@pytest.mark.slow
def test_no_input_gives_a_500(client, library, each_database):
    (stored,) = stock(library, [episode(seed=1, return_=1, metrics={"fuel": 1})], film=True)
    api = f"/api/episodes/{stored.id}"
    paths = ["/", "/filter", "/menus/run", "/menus/more", "/menus/x", f"/e/{stored.id}", "/e/%00"]
    paths += ["/api/episodes", "/api/episodes.csv", f"{api}/video.mp4", "/static/%00"]
    names = [*PARAMETERS, "layout", "live", "page", "step", "view", "field", "op", "value"]
    words = ["return", "seed", "date", "fuel", "checkpoint", "<", "=", "-", "1", "9" * 30, "1e999"]
    words += ["null", '"', ",", "\0", "table", "0001-01-01", stored.id]
    values = st.text(max_size=5) | st.lists(st.sampled_from(words), max_size=3).map("".join)

    @settings(max_examples=300)
    @given(st.sampled_from(paths), st.lists(st.tuples(st.sampled_from(names), values), max_size=3))
    def check(path, parameters):
        assert client.get(path, params=parameters).status_code < 500

    check()


def test_rounding_hides_nothing_that_matters():
    assert [units.percent(x) for x in (0, 0.001, 0.999, 1)] == ["0%", "<1%", ">99%", "100%"]
    assert [units.checkpoint(x) for x in (600_000, 600_001)] == ["600k", "600,001"]
    assert [units.number(x) for x in (-41.64, 0.00123, 12345.6)] == ["−41.6", "0.00123", "12,346"]
