import csv
import inspect
import io

import pytest

from rollreel import find_episodes, summarise
from rollreel.library.episodes import media_path
from rollreel.library.query import FACETS, PARAMETERS
from tests.support.stock import episode, stock


def test_pages_through_a_selection_with_its_counts(client, library):
    stock(library, [episode(seed=n, return_=n, outcome="failure") for n in range(5)])
    stock(library, [episode(seed=9, return_=1, outcome="success")])
    query = {"where": "return<3", "sort": "seed", "limit": 3}
    first = client.get("/api/episodes", params=query).json()
    second = client.get("/api/episodes", params=query | {"cursor": first["next"]}).json()
    assert [each["seed"] for each in first["episodes"] + second["episodes"]] == ["0", "1", "2", "9"]
    assert (first["total"], second["next"]) == (4, None)
    assert client.get("/api/episodes?limit=0").json() == {
        "episodes": [],
        "total": 6,
        "counts": {"success": 1, "failure": 5, "unknown": 0},
        "next": None,
        "unsearched": 0,
        "mixed_runs": [],
    }


@pytest.mark.parametrize("seed", [0, 2**53 + 1, 2**127])
def test_seeds_are_exact(client, library, seed):
    wanted, _ = stock(library, [episode(seed=seed), episode(seed=seed + 1)])
    (found,) = client.get(f"/api/episodes?seed={seed}").json()["episodes"]
    (row,) = csv.DictReader(io.StringIO(client.get(f"/api/episodes.csv?seed={seed}").text))
    assert (found["id"], found["seed"], row["seed"]) == (wanted.id, str(seed), str(seed))
    assert f"seed {seed}" in client.get(f"/?seed={seed}").text
    assert f"seed {seed}" in client.get(f"/e/{wanted.id}").text


def test_a_return_that_is_no_number_is_null_and_sorts_last(client, library):
    strange, _ = stock(library, [episode(return_=None), episode(return_=2.0)])
    for sort in "return", "-return":
        found = client.get(f"/api/episodes?sort={sort}").json()["episodes"]
        assert [each["return"] for each in found] == [2.0, None]
    assert client.get("/api/runs").json()["runs"][0]["mean_return"] == 2.0
    for path in "/", "/?layout=table", "/runs", f"/e/{strange.id}":
        assert client.get(path).status_code == 200


def test_exports_hold_the_whole_selection_whatever_the_page(client, library):
    stored = stock(library, [episode(metrics={"fuel": n}) for n in range(1200)])
    query = f"where=fuel>=50&limit=5&cursor={stored[100].id}"
    rows = list(csv.DictReader(io.StringIO(client.get(f"/api/episodes.csv?{query}").text)))
    records = client.get(f"/api/episodes.json?{query}").json()
    assert len(rows) == len(records) == 1150
    assert float(rows[0]["fuel"]) == 1199
    assert records[0] == client.get(f"/api/episodes/{stored[-1].id}").json()


def test_trace(client, library):
    (stored,) = stock(library, [episode(length=3)])
    trace = client.get(f"/api/episodes/{stored.id}/trace").json()
    assert (trace["rewards"], trace["actions"]) == ([1, 1, 1], [0, 1, 0])


def test_video_answers_ranges_and_is_never_compressed(client, library):
    (stored,) = stock(library, [episode()], film=True)
    address = f"/api/episodes/{stored.id}/video.mp4"
    whole = client.get(address)
    assert whole.content == media_path(library, stored.id, "video").read_bytes()
    assert "content-encoding" not in whole.headers
    assert client.get("/").headers["content-encoding"] == "gzip"
    for span, expected in ("0-1", whole.content[:2]), ("-100", whole.content[-100:]):
        part = client.get(address, headers={"Range": f"bytes={span}"})
        assert (part.status_code, part.content) == (206, expected)
    assert client.get(address, headers={"Range": "bytes=99999999-"}).status_code == 416
    assert client.head(address).headers["content-length"] == str(len(whole.content))
    assert client.head(f"/api/episodes/{stored.id}/poster").headers["content-type"] == "image/jpeg"
    assert client.get(address + "?view=main").content == whole.content
    assert "Did you mean 'main'" in client.get(address + "?view=mian").json()["detail"]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/episodes?where=retrun<1", 400, "Did you mean 'return'"),
        ("/api/episodes.csv?where=retrun<1", 400, "Did you mean 'return'"),
        ("/api/episodes?limit=1001", 400, "1,000"),
        ("/api/episodes?outcom=success", 400, "Did you mean 'outcome'"),
        ("/api/episodes/x/video.mp4?download=perhaps", 400, "download"),
        ("/api/episodes/aaaaaaaaaaaa", 404, "no episode"),
        ("/api/nothing", 404, "nothing at this address"),
    ],
)
def test_mistakes_are_explained(client, path, status, words):
    response = client.get(path)
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_a_broken_database_is_a_503(client, library):
    assert client.get("/healthz").json() == {"status": "ok"}
    with library.database.write() as connection:
        connection.exec_driver_sql("ALTER TABLE episodes RENAME TO gone")
    for path in "/healthz", "/api/episodes", "/":
        response = client.get(path)
        assert response.status_code == 503
        assert "Cannot use the database" in response.text
        assert ("html" in response.headers["content-type"]) == (path == "/")


def test_the_schema_describes_selections_and_episodes(client, library):
    (stored,) = stock(library, [episode()])
    schema = client.get("/openapi.json").json()
    listing = schema["paths"]["/api/episodes"]["get"]
    described = schema["components"]["schemas"]["EpisodeRecord"]["properties"]
    assert {each["name"] for each in listing["parameters"]} == set(PARAMETERS)
    assert set(described) == set(client.get(f"/api/episodes/{stored.id}").json())
    assert "422" not in schema["paths"]["/api/episodes/{id}"]["get"]["responses"]
    assert client.get("/docs").status_code == 404


@pytest.mark.parametrize("function", [find_episodes, summarise])
def test_each_facet_is_a_documented_parameter(function):
    parameters = inspect.signature(function).parameters
    assert set(FACETS) <= set(parameters)
    assert [name for name in parameters if f"  {name}: " not in function.__doc__] == []
