import dataclasses
from html.parser import HTMLParser

import pytest
from starlette.testclient import TestClient

from rollreel.app import create_app
from tests.support.stock import episode, stock

ODD_NAME = '"><script>x</script> 模型'


class Tags(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.all = []
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.all.append((tag, dict(attributes)))

    def named(self, name):
        return [attributes for tag, attributes in self.all if tag == name]

    @property
    def open_graph(self):
        return {tag["property"]: tag["content"] for tag in self.named("meta") if "property" in tag}


@pytest.fixture
def pair(library):
    facts = {"seed": 0, "checkpoint": 0, "return_": 0.0, "outcome": "failure", "reason": "fell"}
    return stock(library, [episode(run=ODD_NAME, **facts), episode()], film=True)


def test_only_the_embed_may_be_framed(client, pair):
    one, other = (each.id for each in pair)
    closed = ["/", f"/e/{one}", f"/compare?e={one}&e={other}", f"/embed/{one}/more", "/nothing"]
    for path in *closed, f"/embed/{one}", "/embed/missing":
        policy = client.get(path).headers["Content-Security-Policy"]
        assert ("frame-ancestors 'none'" in policy) == (path in closed), path
        assert "script-src 'self'" in policy


@pytest.mark.parametrize(
    ("steps", "cure"), [("4-2", "Write 2-4"), ("2-6", "within 0-5"), ("<b>", "such as 40-90")]
)
def test_a_bad_range_is_explained_and_the_episode_still_opens(client, pair, steps, cure):
    one, other = (each.id for each in pair)
    for path in f"/e/{one}?", f"/embed/{one}?", f"/compare?e={one}&e={other}&":
        response = client.get(f"{path}steps={steps}")
        assert cure in response.text
        assert 'data-steps=""' in response.text
        assert Tags(response).named("video")


def test_an_embed_says_why_it_has_no_video(client, library):
    (unfilmed,) = stock(library, [episode()])
    assert "has no video" in client.get(f"/embed/{unfilmed.id}").text
    missing = client.get("/embed/missing")
    assert missing.status_code == 404
    assert "No such episode" in missing.text


@pytest.mark.parametrize("page", ["e", "embed"])
def test_open_graph_describes_the_clip_at_the_public_address(library, pair, page):
    root, id = "https://reel.example/lab", pair[0].id
    library.settings = dataclasses.replace(library.settings, public_url=root)
    client = TestClient(create_app(library), base_url="http://localhost", root_path="/lab")
    tags = Tags(client.get(f"/lab/{page}/{id}?steps=1-3"))
    graph = tags.open_graph
    caption = f"Run {ODD_NAME} · checkpoint 0 · seed 0 · return 0 · failure (fell)"
    assert (graph["og:title"], graph["og:url"]) == (caption, f"{root}/e/{id}?steps=1-3")
    assert graph["og:description"] == "Painted-v0, steps 1-3"
    assert all("src" in script for script in tags.named("script"))
    for kind in "image", "video":
        media = client.get(graph[f"og:{kind}"])
        assert media.headers["Content-Type"].startswith(kind)


def test_pins_come_from_posts_alone_and_change_all_or_nothing(each_database, client, pair):
    def pinned():
        return [client.get(f"/api/episodes/{each.id}").json()["pinned"] for each in pair]

    one, other = (each.id for each in pair)
    client.get(f"/e/{one}?steps=1-2")
    assert client.post("/api/pins", json={"episodes": [one, "missing"]}).status_code == 404
    assert pinned() == [False, False]
    client.post("/api/pins", json={"episodes": [one, other]})
    assert pinned() == [True, True]
    client.post("/api/pins", json={"episodes": [other], "pinned": False})
    assert pinned() == [True, False]
