"""A list as of a snapshot is the list that was read at that time, whatever has happened since."""

import pytest

from rollreel.library import history
from rollreel.library.episodes import count_before, find_all, find_page, take_snapshot
from rollreel.library.jobs import request_replays
from rollreel.library.maintenance.pruning import PruningRule, prune
from rollreel.library.query import Query
from rollreel.library.review.marks import Change, mark_episodes, tag_episodes
from rollreel.library.review.notes import add_note, resolve_note
from rollreel.library.stats.totals import count_groups, count_outcomes
from tests.support.stock import episode, film_later, stock

QUERIES = [
    "sort=-filmed_date",
    "sort=reason&run=a",
    "outcome=failure&sort=-filmed_date",
    "reason=fell",
    "where=unresolved=true",
    "tag=slow&tag=odd",
    *(f"where={each}" for each in ("tag=null", "tag!=slow", "reason=null", "video=renderable")),
    *(f"where={each}" for each in ("reviewed=false", "starred=true", "corrected=false")),
]
RECIPE = {"python": "python", "folder": "."}


def read(library, as_of):
    found = {}
    for text in QUERIES:
        query = Query.parse(each.split("=", 1) for each in text.split("&")).replace(as_of=as_of)
        ids = [each.id for each in find_all(library, query)]
        for at in 1, len(ids) - 2:
            after = find_page(library, query.replace(cursor=ids[at], limit=2)).episodes
            assert [each.id for each in after] == ids[at + 1 : at + 3], text
            assert count_before(library, query, ids[at]) == at, text
        groups = [count_groups(library, query, field) for field in ("reason", "run")]
        found[text] = ids, count_outcomes(library, query), groups
    return found


@pytest.mark.slow
@pytest.mark.parametrize("most_listed", [pytest.param(0, marks=pytest.mark.slow), 500])
def test_lists_and_their_counts_outlast_changes(each_database, library, monkeypatch, most_listed):
    monkeypatch.setattr(history, "_MOST_LISTED", most_listed)
    made = [
        episode(
            run="ab"[at % 2],
            outcome="failure" if at % 3 else "success",
            reason=["fell", None][at % 4 // 2],
            tags=[("slow",), ("Slow",), ("odd", "slow"), (), ()][at % 5],
            recipe=RECIPE,
        )
        for at in range(16)
    ]
    ids = [each.id for each in stock(library, made)]
    film_later(library, [*made[3:6], made[14]])
    mark_episodes(library, ids[:4], Change(starred=True, reviewed=True), "Ann")
    notes = [add_note(library, id, "It tips", "Ann") for id in ids[:3]]
    snapshot, before = take_snapshot(library), read(library, None)

    resolve_note(library, notes[0].id, True, "Bo")
    add_note(library, ids[5], "Here too", "Bo")
    request_replays(library, ids[7:9])
    film_later(library, [made[0], made[8]])
    mark_episodes(library, ids[2:7], Change(starred=False, reviewed=True, add_tags=["odd"]), "Bo")
    mark_episodes(library, ids[:3], Change(remove_tags=["slow"], outcome="success"), "Bo")
    mark_episodes(library, ids[2:4], Change(outcome="failure", reason="stuck"), "Bo")
    mark_episodes(library, ids[:2], Change(reviewed=False), "Bo")
    tag_episodes(library, [ids[1], *ids[8:10]], "slow")
    (late,) = stock(library, [episode(outcome="failure", reason="fell", tags=("slow",))], film=True)
    mark_episodes(library, [late.id], Change(starred=True, outcome="success"), "Bo")
    assert read(library, snapshot) == before
    assert all(now != before[text] for text, now in read(library, None).items())

    assert prune(library, PruningRule(runs=("a", "b"))).videos
    assert read(library, snapshot) == before
