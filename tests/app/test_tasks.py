import html
import json
import re

import pytest

import rollreel
from rollreel.errors import InputError
from rollreel.uploads import check_episode
from tests.app.test_pages import NAMES, shown, text
from tests.support.stock import episode, stock


def uploaded(**fields):
    return check_episode(json.loads(json.dumps(vars(episode(**fields)))))


def several(successes=0, failures=0, **fields):
    outcomes = ["success"] * successes + ["failure"] * failures
    return [episode(outcome=outcome, **fields) for outcome in outcomes]


@pytest.mark.slow
def test_they_show_wherever_an_episode_does(client, library):
    named = [episode(task=f"{name}-t", instruction=f"{name[:100]}-i") for name in NAMES]
    stored = stock(library, [*named, episode()], film=True)
    compared = "/compare?" + "&".join(f"e={each.id}" for each in stored)
    paths = "/", "/?layout=table", "/?group=task", "/?group=instruction", compared
    lists = [*(client.get(path).text for path in paths), rollreel.find_episodes()._repr_html_()]
    for each in named:
        for page in *lists, client.get(f"/e/{each.id}").text:
            assert each.task in text(page) and each.instruction in text(page)
            assert "<script>" not in page


def test_an_instruction_is_found_by_a_part_and_opened_whole(client, library, each_database):
    texts = "Lift the BOWL", "Lift the BOWL, slowly", "100% of it", "Öffne die Tür (links)", None
    ids = [each.id for each in stock(library, [episode(instruction=each) for each in texts])]

    def found(**parameters):
        return sorted(map(ids.index, shown(client.get("/", params=parameters).text)))

    assert found(where="instruction=bowl") == found(instruction="bowl") == [0, 1]
    assert found(where="instruction!=bowl") == [2, 3, 4]
    assert found(instruction="%") == [2]
    assert found(instruction="öffne die TÜR (") == [3]
    page = client.get("/?group=instruction").text
    assert sorted(shown(page)) == sorted(ids)
    links = re.findall(r'<h2>\s*<a href="([^"]*)"', page)
    assert sorted(shown(client.get(html.unescape(link)).text) for link in links) == [
        [id] for id in sorted(ids)
    ]


def test_the_menus_are_offered_where_they_tell_episodes_apart(client, library):
    stock(library, [episode(), episode(run="b", task="lift"), episode(run="b", phase="train")])
    for run, is_offered in ("a", False), ("b", True):
        page = client.get(f"/?run={run}").text
        assert ("/menus/task" in page, "/menus/phase" in page) == (is_offered, is_offered)
    assert "lift 1" in text(client.get("/menus/task").text)


def test_each_environment_has_its_rate_and_histogram(client, library, each_database):
    stock(library, several(3, 1, env="CartPole-v1", return_=500))
    stock(library, several(0, 2, env="LunarLander-v3", return_=-200))
    cart, lander = client.get("/").text.split('<div class="summary">')[1:]
    assert "CartPole-v1 75% success 3 of 4 episodes" in text(cart)
    assert "LunarLander-v3 0% success 0 of 2 episodes" in text(lander)
    assert re.findall('data-low="(.*?)"', cart + lander) == ["500", "-200"]
    assert 'name="env" value="CartPole-v1"' in cart
    stock(library, [episode(env=f"Small-{n}") for n in range(3)])
    assert "The 3 of 5 environments with the most" in text(client.get("/").text)


@pytest.mark.parametrize("group", ["run", "task", "phase", "instruction", "checkpoint", "seed"])
def test_a_range_is_shown_with_its_cause(client, library, each_database, group):
    stock(library, several(4, 1, seed=1) + [episode(seed=1, ended="error") for _ in range(5)])
    page = text(client.get(f"/?group={group}&outcome=success").text)
    assert "40% to 90% success 4 of 5 episodes; 5 raised an error" in page
    assert "40% to 90% success 5 raised an error" in page
    assert "80% success" not in page


def test_episodes_outside_the_rate_are_listed_and_say_so(client, library):
    stock(library, several(1, 1) + several(0, 3, phase="train"))
    [extra] = stock(library, several(1, is_extra=True))
    page = client.get("/").text
    assert "50% success 1 of 2 episodes; 3 outside the evaluations; 1 kept only" in text(page)
    assert len(shown(page)) == 6
    assert "0% success 0 of 3 episodes" in text(client.get("/?phase=train").text)
    assert "by a quota or by openpi, so it counts in no rate" in text(
        client.get(f"/e/{extra.id}").text
    )


def test_neighbours_are_of_the_same_task(client, library):
    [failed] = stock(library, several(0, 1, task="lift", seed=1, checkpoint=1))
    stock(library, several(1, task="push", seed=1, checkpoint=2))
    page = client.get(f"/e/{failed.id}").text
    assert "Nearest success" not in page and "Other checkpoints" not in page
    [own] = stock(library, several(1, task="lift", seed=9, checkpoint=9))
    assert own.id in str(client.get(f"/e/{failed.id}/nearest-success").url)


@pytest.mark.parametrize(
    "fields",
    [
        {"task": "x" * 501},
        {"task": 3},
        {"instruction": "x" * 2001},
        {"phase": "test"},
        {"attempt": "x" * 501},
        {"is_extra": "yes"},
    ],
)
def test_an_upload_with_unfit_facts_is_refused(fields):
    with pytest.raises(InputError, match=next(iter(fields))):
        uploaded(**fields)


def test_an_uploaded_job_stays_an_evaluation():
    checked = uploaded(origin="job", task=" ")
    assert (checked.origin, checked.phase, checked.task) == ("upload", "eval", None)
