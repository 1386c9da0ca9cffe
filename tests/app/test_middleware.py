"""Every request here goes to the app in this process; the names are only header values."""

import dataclasses
import re
import shutil

import pytest
from starlette.testclient import TestClient

from rollreel.app import create_app, links
from tests.support.stock import episode, stock

PUBLIC = "https://reel.example/lab"


@pytest.fixture
def public(library):
    library.settings = dataclasses.replace(library.settings, public_url=PUBLIC)
    return TestClient(create_app(library), base_url="http://localhost", root_path="/lab")


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000"])
def test_answers_to_loopback_names(client, host):
    assert client.get("/", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.example", "127.0.0.1.example", "a@localhost", "[", ""]
)
def test_refuses_other_names(client, host):
    for path in "/", "/api/episodes", "/static/icon.svg":
        response = client.get(path, headers={"Host": host})
        assert response.status_code == 400
        assert "ROLLREEL_PUBLIC_URL" in response.text


def test_answers_to_the_public_name_too(public):
    assert public.get("/lab/", headers={"Host": "reel.example"}).status_code == 200
    assert public.post("/lab/", headers={"Origin": "https://reel.example"}).status_code == 405
    assert public.get("/lab/", headers={"Host": "other.example"}).status_code == 400


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
@pytest.mark.parametrize(
    ("headers", "is_refused"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, True),
        ({"Sec-Fetch-Site": "same-site"}, True),
        ({"Origin": "http://localhost:9"}, True),
        ({"Origin": "null"}, True),
        ({"Sec-Fetch-Site": "same-origin"}, False),
        ({"Origin": "http://localhost"}, False),
        ({}, False),
        ({"User-Agent": "Mozilla/5.0 WindowsPowerShell/5.1"}, False),
    ],
)
def test_refuses_cross_site_writes(client, method, headers, is_refused):
    response = client.request(method, "/api/episodes", headers=headers)
    assert response.status_code == (403 if is_refused else 405)


def test_a_link_from_another_site_opens(client):
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


@pytest.mark.parametrize("path", ["/", "/api/runs", "/nothing", "/static/js/player/clock.js"])
def test_every_response_has_the_policy(client, path):
    headers = client.get(path).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"


def test_browsers_keep_only_the_static_files_of_this_static_hash(client):
    current = re.search(r'href="(/static/\w+/icon.svg)"', client.get("/runs").text)[1]
    assert "immutable" in client.get(current).headers["cache-control"]
    for path in "/static/icon.svg", "/static/0123456789ab/icon.svg":
        first = client.get(path)
        again = client.get(path, headers={"If-None-Match": first.headers["etag"]})
        assert (first.headers["cache-control"], again.status_code) == ("no-cache", 304)
    assert client.get(current.replace("icon.svg", "%2e%2e/app/__init__.py")).status_code == 404


def test_the_static_hash_changes_with_any_static_file(tmp_path, monkeypatch):
    monkeypatch.setattr(links, "FOLDER", shutil.copytree(links.FOLDER, tmp_path / "static"))
    assert links.static_hash.__wrapped__() == links.static_hash()
    (links.FOLDER / "js/charts/plot.js").write_text("")
    assert links.static_hash.__wrapped__() != links.static_hash()


@pytest.mark.slow
def test_every_address_lies_under_the_prefix(public, library):
    stored, _ = stock(library, [episode(), episode()], film=True)
    paths = ["/", "/?layout=table&limit=1", "/runs", f"/e/{stored.id}", "/menus/run", "/nothing"]
    pages = "".join(public.get("/lab" + path).text for path in paths)
    # A citation's path is below the root, whatever that is.
    addresses = set(re.findall(r'(?<!data-cite)="(/[^"]*)"', pages))
    assert len(addresses) > 30
    for address in addresses - {"/lab", "/lab/compare"}:  # which scripts complete
        assert address.startswith("/lab/")
        assert public.get(address.replace("&amp;", "&")).status_code in (200, 405)  # or a POST
    assert f'data-public="{PUBLIC}"' in pages
    assert public.get("/lab/api/nothing").headers["content-type"] == "application/json"
