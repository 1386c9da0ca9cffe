"""Raters who use the JSON API, and know an episode only by its painted video."""

from rollreel.library.episodes import media_path
from tests.support.accounts import visit
from tests.support.stock import episode, stock

RUBRIC = [
    {"text": "Did it lift the cube?", "name": "lifted"},
    {"text": "How smooth?", "kind": "scale", "name": "smooth"},
    {"text": "Gait", "kind": "choice", "options": ["walks", "hops", "falls over"]},
    {"text": "Stage", "kind": "stage", "options": ["reach", "grasp", "place"]},
]


def person(app, name):
    return visit(app, headers={"Rollreel-Author": name})


def stock_sides(library, seeds, film=True, **fields):
    """The runs `older` and `newer`, whose videos differ in length."""
    return stock(
        library,
        [
            episode(run=run, seed=seed, length=length, **fields)
            for run, length in [("older", 3), ("newer", 4)]
            for seed in seeds
        ],
        film=film,
    )


def start(client, **fields):
    """The review's address in the API."""
    response = client.post("/api/reviews", json=fields)
    assert response.status_code == 201, response.text
    return f"/api/reviews/{response.json()['id']}"


def recognise(library, stored):
    """The episodes by their videos' bytes."""
    return {media_path(library, each.id, "video").read_bytes(): each for each in stored}


def rate_all(client, review, known, decide, most=None):
    """`decide` gets the episodes that are shown, and gives a choice or the answers."""
    turn, seen = client.get(f"{review}/next").json(), []
    while turn["item"] and len(seen) != most:
        seen.append(shown := [known[client.get(each).content] for each in turn["videos"]])
        said = decide(*shown)
        body = {"item": turn["item"], "answers" if isinstance(said, dict) else "choice": said}
        response = client.post(f"{review}/answers", json=body)
        assert response.status_code == 200, response.text
        turn = response.json()
    return seen


def prefer(run):
    return lambda left, _: "left" if left.run == run else "right"
