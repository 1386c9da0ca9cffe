from tests.app.test_review import answer, by
from tests.support.stock import episode, stock


def test_a_write_sent_twice_happens_once(each_database, client, library):
    client.headers.update(by("ann"))
    one, other = stock(library, [episode(length=20), episode(length=20)])
    notes, note = f"/api/episodes/{one.id}/notes", "/api/notes/abcdefgh2345"
    new = {"id": "abcdefgh2345", "text": " it tips ", "first_step": 3}
    assert answer(client.post(notes, json=new), 201) == answer(client.post(notes, json=new), 201)
    answer(client.post(notes, json=new | {"text": "another"}), 409)
    answer(client.post(f"/api/episodes/{other.id}/notes", json=new), 409)
    assert "12 characters" in client.post(notes, json=new | {"id": ""}).text

    edit = {"text": "it falls", "version": 1, "first_step": 4, "last_step": 9}
    assert "0 to 20" in client.patch(note, json=edit | {"last_step": 21}).text
    assert answer(client.patch(note, json=edit)) == answer(client.patch(note, json=edit))
    answer(client.patch(note, json=edit | {"last_step": 10}), 409)
    answer(client.patch(note, json={"text": "it fell", "version": 2}))
    answer(client.post(notes, json=new), 201)
    stored = [
        (n["text"], n["version"], n["first_step"], n["last_step"]) for n in client.get(notes).json()
    ]
    assert stored == [("it fell", 3, 4, 9)]

    for _ in range(2):
        marked = answer(client.post(f"/api/episodes/{one.id}/marks", json={"outcome": "failure"}))
    assert len(marked["corrections"]) == 1
