import html
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from urllib.parse import quote

import pytest

from rollreel import limits
from rollreel.library.review import marks
from tests.support.stock import episode, stock

ODD = "<script>x()</script> \"'&; 100%_ =1+1 模型"


def by(name):
    return {"Rollreel-Author": quote(name)}


@pytest.fixture
def client(client):
    client.headers.update(by("reviewer 1"))
    return client


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def seeds(client, *where):
    found = answer(client.get("/api/episodes", params={"where": where, "sort": "seed"}))
    return [int(each["seed"]) for each in found["episodes"]]


def at_once(act, count=6):
    """What `act(n)` returns in each of several threads that start together."""
    barrier = Barrier(count)

    def run(n):
        barrier.wait()
        return act(n)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.slow
def test_marks_and_notes_are_filters(each_database, client, library):
    apis = [f"/api/episodes/{e.id}" for e in stock(library, [episode(seed=n) for n in range(4)])]
    client.post(f"{apis[0]}/marks", json={"starred": True, "add_tags": [" odd  gait ", "b"]})
    client.post(f"{apis[1]}/marks", json={"reviewed": True, "outcome": "failure"})
    again = client.post(f"{apis[1]}/marks", json={"reviewed": True}, headers=by("reviewer 2"))
    assert answer(again)["reviewed_by"] == "reviewer 1"
    note = {"text": "Große ÉTAPE: 100% off", "first_step": 3}
    first = answer(client.post(f"{apis[2]}/notes", json=note), 201)
    client.post(f"{apis[3]}/notes", json={"text": "100 steps"})
    assert seeds(client, "starred=true") == seeds(client, "tag=odd gait") == [0]
    assert seeds(client, "reviewed=false") == seeds(client, "corrected!=true") == [0, 2, 3]
    assert seeds(client, "note=GROSSE étape") == seeds(client, "note=100%") == [2]
    assert (seeds(client, "note=_"), seeds(client, "note=null")) == ([], [0, 1])
    assert 'data-step="3"' in client.get(f"/e/{first['episode']}?where=note=off").text
    assert seeds(client, "unresolved=true") == [2, 3]
    for resolved, left in (True, [3]), (False, [2, 3]):
        client.put(f"/api/notes/{first['id']}/resolution", json={"resolved": resolved})
        assert seeds(client, "unresolved=true") == left
    client.patch(f"/api/notes/{first['id']}", json={"text": "Tipped", "version": 1})
    assert (seeds(client, "note=off"), seeds(client, "note=tip")) == ([], [2])
    assert client.delete(f"/api/notes/{first['id']}?version=1").status_code == 409
    assert client.delete(f"/api/notes/{first['id']}?version=2").status_code == 204
    assert seeds(client, "note!=null") == [3]


def test_a_correction_counts_in_rates_and_keeps_the_original(each_database, client, library):
    wrong, _ = stock(library, [episode(outcome="success", reason="landed") for _ in range(2)])
    address = f"/api/episodes/{wrong.id}/marks"
    for _ in range(2):
        fixed = answer(client.post(address, json={"outcome": "failure", "reason": "tipped"}))
    assert [(each["was_reason"], each["author"]) for each in fixed["corrections"]] == [
        ("landed", "reviewer 1")
    ]
    stock(library, [wrong])  # its bundle, stored again
    counts = answer(client.get("/api/episodes"))["counts"]
    assert counts == {"success": 1, "failure": 1, "unknown": 0}
    undone = answer(client.post(address, json={"outcome": "success"}))
    assert (undone["reason"], len(undone["corrections"])) == ("landed", 2)


def test_bulk_actions_reach_all_of_a_selection_that_they_change(
    each_database, client, library, monkeypatch
):
    monkeypatch.setattr(marks, "BATCH_SIZE", 2)
    stored = stock(library, [episode(seed=n, outcome="failure") for n in range(7)])
    ids = [each.id for each in stored[:5]]
    lost = client.post("/api/marks", json={"episodes": [*ids, "a" * 12], "starred": True})
    assert (lost.status_code, seeds(client, "starred=true")) == (404, [])
    client.post("/api/marks", json={"episodes": ids, "add_tags": ["todo"]})
    change = {"remove_tags": ["todo"], "starred": True, "reviewed": True, "outcome": "success"}
    selection = "tag=todo&outcome=failure&where=reviewed%3Dfalse&limit=1"
    done = client.post("/api/marks", json={"selection": selection, **change})
    assert answer(done) == {"episodes": 5}
    marked = seeds(client, "starred=true", "reviewed=true", "outcome=success", "tag=null")
    assert (marked, seeds(client, "corrected=false")) == ([0, 1, 2, 3, 4], [5, 6])


@pytest.mark.slow
def test_people_writing_at_once_lose_nothing(each_database, client, library):
    api = f"/api/episodes/{stock(library, [episode() for _ in range(20)])[0].id}"
    shared = answer(client.post(f"{api}/notes", json={"text": "first"}), 201)

    def edit(n):
        fields = {"text": f"edit {n}", "version": 1}
        return client.patch(f"/api/notes/{shared['id']}", json=fields).status_code

    def write(n):
        change = {"add_tags": [f"t{n}", "all"], "outcome": "failure", "reason": f"r{n}"}
        answer(client.post("/api/marks", json={"selection": "", **change}, headers=by(f"p{n}")))
        answer(client.post(f"{api}/notes", json={"text": f"note {n}"}), 201)

    edits = at_once(edit)
    at_once(write)
    views = [{"name": "v", "parameters": f"seed={n}"} for n in range(6)]
    saves = at_once(lambda n: client.post("/api/views", json=views[n]))
    assert sorted(edits) == [200] + [409] * 5
    assert sorted(each.status_code for each in saves) == [201] + [409] * 5
    texts = {note["text"] for note in answer(client.get(f"{api}/notes"))}
    assert texts == {f"edit {edits.index(200)}", *(f"note {n}" for n in range(6))}
    for each in answer(client.get("/api/episodes"))["episodes"]:
        history = each["corrections"]
        assert each["tags"] == ["all", *(f"t{n}" for n in range(6))]
        assert sorted(step["author"] for step in history) == [f"p{n}" for n in range(6)]
        reasons = [None, *(step["reason"] for step in history)]
        assert [*(step["was_reason"] for step in history), each["reason"]] == reasons


def test_notes_and_names_stay_text(each_database, client, library):
    (stored,) = stock(library, [episode()])
    api = f"/api/episodes/{stored.id}"
    plain_header = client.get("/api/author", headers={"Rollreel-Author": "Zoë".encode()})
    assert answer(plain_header) == {"name": "Zoë"}
    del client.headers["Rollreel-Author"]
    assert "Rollreel-Author" in answer(client.post(f"{api}/marks", json={}), 400)["detail"]
    client.put("/api/author", json={"name": ODD})
    change = {"add_tags": [ODD], "reviewed": True, "outcome": "failure", "reason": ODD}
    assert answer(client.post(f"{api}/marks", json=change))["tags"] == [ODD]
    note = answer(client.post(f"{api}/notes", json={"text": f"{ODD}\n\n  more"}), 201)
    assert (note["author"], note["text"]) == (ODD, f"{ODD}\n\n  more")
    answer(client.post("/api/views", json={"name": ODD, "parameters": f"tag={quote(ODD)}"}), 201)
    episode_pages = f"/e/{stored.id}", f"/e/{stored.id}/review"
    for path in "/", "/?layout=table", "/menus/tag", "/menus/views", *episode_pages:
        page = client.get(path).text
        assert "<script>x" not in page, path
        assert ODD in html.unescape(page), path


def test_bad_input_is_named_and_changes_nothing(each_database, client, library):
    (stored,) = stock(library, [episode(length=5)])
    api = f"/api/episodes/{stored.id}"
    before = answer(client.get(api))
    for address, body, cause in [
        (f"{api}/notes", {"text": " "}, "1 to 10,000"),
        (f"{api}/notes", {"text": "x" * (limits.MAX_NOTE_LENGTH + 1)}, "10,001"),
        (f"{api}/notes", {"text": "a\0"}, "not text"),
        (f"{api}/notes", {"text": "a", "first_step": 10**30}, "0 to 5"),
        (f"{api}/notes", {"text": "a", "first_step": 3, "last_step": 2}, "0 to 5"),
        (f"{api}/notes", {"text": "a", "last_step": 2}, "first"),
        (f"{api}/notes", {"text": "a", "author": "reviewer 2"}, "author"),
        (f"{api}/marks", {"starred": True, "add_tags": ["fine", ""]}, "A tag"),
        (f"{api}/marks", {"reason": "why"}, "outcome"),
        (f"{api}/marks", {"outcome": "won"}, "outcome"),
        ("/api/marks", {"starred": True}, "either"),
        ("/api/marks", {"starred": True, "selection": "failures"}, "failures"),
        ("/api/views", {"name": "v", "parameters": "where=retrn<1"}, "'return'"),
    ]:
        assert cause in answer(client.post(address, json=body), 400)["detail"], body
    for address in "/api/notes/%00?version=1", "/api/views/%00":
        assert client.delete(address).status_code == 404
    assert (answer(client.get(api)), answer(client.get("/api/views"))) == (before, [])
