import html
import io
import re
import zipfile

import pytest

from rollreel.core.episode import Run
from rollreel.library.runs import get_run_id
from tests.support.bundles import bundle, record
from tests.support.stock import episode, stock

URL = "https://tracker.example/runs/1?a=b&c=d"
LINKED = {"name": "W&B", "run": "calm-sea-1", "id": "1", "url": URL}


def page_with(client, library, *announcements, config=None):
    for trackers in announcements:
        run = Run("a", config or {}, {"python": "3.11", "trackers": trackers})
        assert client.post("/api/uploads", content=bundle(record(run))).json()["refused"] == []
    page = client.get(f"/runs/{get_run_id(library, 'a')}")
    assert page.status_code == 200
    return page.text


def items(page):
    found = re.search(r'<ul class="trackers.*?</ul>', page, re.DOTALL)
    return re.findall(r"<li>(.*?)</li>", found[0], re.DOTALL) if found else []


def words(item):
    return " ".join(html.unescape(re.sub("<.*?>", "", item)).split())


def test_each_tracker_is_shown_once_and_the_latest_first(client, library):
    local = {
        "name": "Trackio",
        "run": "r",
        "id": "2",
        "url": None,
        "project": "p",
        "location": "/t",
    }
    announcements = [LINKED | {"run": "old-name"}], [local, LINKED]
    page = page_with(client, library, *announcements, config={"trackers": "the user's own"})
    unlinked, linked = items(page)
    assert words(unlinked) == "Trackio: r · id 2 · project p · in /t"
    assert words(linked) == "W&B: calm-sea-1"
    assert f'href="{html.escape(URL)}"' in linked
    assert 'rel="noreferrer"' in linked
    assert re.findall("<dt>trackers</dt><dd>(.*?)<", page) == ["the user&#39;s own"] * 2


def test_a_sweep_s_trackers_are_counted(client, library):
    page = page_with(client, library, [LINKED | {"id": str(id)} for id in range(50)])
    assert items(page)[6:] == ["and 44 more, which the JSON lists"]


@pytest.mark.slow
def test_any_json_leaves_the_page_whole(client, library):
    odd = [None, True, 7, 1.5, "", [], {}, [["x"]], {"items": 1}]
    nameless = [[LINKED | {key: value}] for key in ("name", "run") for value in odd]
    assert items(page_with(client, library, *odd, "text", LINKED, odd, *nameless)) == []
    keys = "id", "url", "project", "location", "get", "items"
    page = page_with(client, library, [LINKED | dict.fromkeys(keys, value) for value in odd])
    assert [*map(words, items(page))] == ["W&B: calm-sea-1"]


@pytest.mark.parametrize("url", ["javascript:go('https://')", "//host/", "/runs", "data:,http://"])
def test_only_http_is_linked_and_text_stays_text(client, library, url):
    markup = '"><b>x'
    fields = dict.fromkeys(("name", "run", "project", "location"), markup)
    both = [fields | {"id": "<b>", "url": url}, fields | {"url": f"https://host/{markup}"}]
    page = page_with(client, library, both)
    assert ["<a " in item for item in items(page)] == [False, True]
    assert "<b>" not in "".join(items(page))


def test_what_is_shared_or_exported_names_no_tracker(client, library):
    [one] = stock(library, [episode(seed=0, checkpoint=0, outcome="failure")], film=True)
    assert "calm-sea-1" in page_with(client, library, [LINKED])
    client.headers["Rollreel-Author"] = "first"
    text = f"/runs/{get_run_id(library, 'a')}\n\n/e/{one.id}"
    report = client.post("/api/reports", json={"title": "t", "text": text}).json()["id"]
    folder = zipfile.ZipFile(io.BytesIO(client.get(f"/api/reports/{report}/report.zip").content))
    shared = {"report": report}, {"episode": one.id}
    links = [client.post("/api/shares", json=each).json()["url"] for each in shared]
    pages = [client.get(link) for link in [*links, f"/api/reports/{report}/report.html"]]
    assert [page.status_code for page in pages] == [200] * 3
    assert "Run a" in pages[0].text
    for content in [*(page.content for page in pages), *map(folder.read, folder.namelist())]:
        assert not re.search(rb"calm-sea|tracker\.example", content)
