import re

import numpy as np
import pytest

import rollreel
from rollreel import limits
from rollreel.core.bundle import BundleWriter
from rollreel.core.trace import Trace
from rollreel.library.ingest import store_spool
from tests.support.faulty_landers import FAULTS
from tests.support.stock import episode, stock


def failures(count, length, **fields):
    return [episode(outcome="failure", length=length, **fields) for _ in range(count)]


def ids(episodes):
    return {each.id for each in episodes}


def members(found):
    return [set(mode["episodes"]) for mode in found["modes"]]


def store(library, episodes, **trace):
    """With no fields of a trace, they have none, like imported videos."""
    parts = [Trace(rewards=np.ones(1), actions=[0], **trace).to_bytes()] if trace else []
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        for each in episodes:
            bundle.append(each, parts)
        bundle.close()
    store_spool(library)
    return episodes


@pytest.mark.slow
def test_three_planted_lander_faults_are_separated(client):
    planted = [
        set(rollreel.evaluate("LunarLander-v3", fault, "a", seeds=30, film="none").episode_ids)
        for fault in FAULTS
    ]
    found = client.get("/api/modes").json()
    groups = members(found)
    assert found["examined"] == 90
    assert 3 <= len(groups) <= 5  # purity alone would reward ever more groups
    assert sum(max(len(group & fault) for fault in planted) for group in groups) / 90 >= 0.9
    hovering = found["modes"][groups.index(planted[2])]
    assert hovering["reasons"] == {"timeout": 30}
    assert "higher y (" in hovering["summary"]


def test_each_environment_is_grouped_alone(each_database, library, client):
    short, long = stock(library, failures(9, 5)), stock(library, failures(6, 50))
    unnamed = stock(library, failures(10, 5, env=None))
    stock(library, [*failures(3, 5, env="<b>"), episode(outcome="success"), episode()])
    found = client.get("/api/modes").json()
    assert members(found) == [ids(short), ids(long)]
    assert found["modes"][0]["summary"] == (
        "Ends with lower length (5 against 50). "
        "Has higher share of action = 0 in the last fifth (1 against 0.5)."
    )
    assert [tuple(each.values()) for each in found["envs"]] == [
        ("Painted-v0", 15),
        (None, 10),
        ("<b>", 3),
    ]
    assert members(client.get("/api/modes?where=env=null").json()) == [ids(unnamed)]
    assert "No distinct modes" in client.get("/modes?where=env=null").text
    few = client.get("/modes?env=<b>").text
    assert "Too few failures" in few
    assert "in &lt;b&gt;" in few
    assert "No failures" in client.get("/modes?outcome=success").text
    assert client.get("/modes?where=oops>1").status_code == 400


def observed(value, **more):
    return {"last_observation": np.array([np.nan, value]), **more}


@pytest.mark.parametrize(
    ("name", "trace"),
    [
        ("tilt", lambda value: observed(value, labels={"observation": ["x", "tilt"]})),
        ("observation 1", lambda value: observed(value, labels={"observation": ["x"]})),
        ("grip", lambda value: {"signals": {"grip": np.array([value, np.nan]), "word": ["a"]}}),
        (
            "red/observation 1",
            lambda value: {"agents": {"red": Trace(rewards=[], actions=[], **observed(value))}},
        ),
        ("distance", lambda value: {}),
    ],
)
def test_whatever_numbers_there_are_describe_a_mode(library, client, name, trace):
    for count, value in (8, 1.0), (5, 3.0):
        metrics = {} if trace(value) else {"distance": value}
        store(library, failures(count, 1, metrics=metrics), **trace(value))
    modes = client.get("/api/modes").json()["modes"]
    assert modes[1]["traits"] == [{"name": name, "median": 3, "others": 1}]


def test_past_the_limit_a_selection_is_sampled_the_same_way_each_time(library, client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_GROUPED_FAILURES", 10)
    stock(library, failures(30, 5))
    found = client.get("/api/modes").json()
    assert (found["failures"], found["examined"]) == (30, 10)
    assert client.get("/api/modes?sort=return").json() == found
    assert "sample of 10 of the 30" in client.get("/modes").text


def test_a_modes_pages_hold_all_its_episodes(library, client):
    many = stock(library, failures(60, 5))
    stock(library, failures(5, 50))
    pages = [client.get(f"/modes?mode={many[7].id}&page={page}").text for page in (1, 2)]
    assert sorted(re.findall(r'href="/e/(\w+)', "".join(pages))) == sorted(ids(many))
    assert "not among these failures" in client.get("/modes?mode=gone").text


def test_tagging_takes_the_group_as_it_was_seen(each_database, library, client):
    short = stock(library, failures(9, 5))
    stock(library, failures(6, 50))
    seen = client.get("/api/modes").json()["modes"][0]["episodes"]

    def tag(name):
        return client.post("/api/modes/tag", json={"tag": name, "episodes": seen})

    assert tag("early").json() == {"tag": "early", "tagged": 9, "changed": False}
    stock(library, failures(1, 5))
    assert tag("late").json() == {"tag": "late", "tagged": 9, "changed": True}
    tagged = client.get("/api/episodes?tag=late").json()["episodes"]
    assert {each["id"] for each in tagged} == ids(short)
    assert tag(" ").status_code == 400
