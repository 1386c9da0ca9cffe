"""Every route, as every kind of visitor."""

import re

import pytest

from rollreel.app import create_app
from rollreel.app.access.middleware import AuthMiddleware
from rollreel.app.access.rules import RULES
from rollreel.app.routes import shares
from rollreel.library.access.accounts import add_account, get_account
from rollreel.library.access.credentials import create_token
from rollreel.library.access.shares import share_clip
from tests.support.accounts import PASSWORD, bearing, signed_in, visit
from tests.support.stock import episode, stock

# Spelled out again here, so that opening a route takes two changes.
OPEN = {"/static", "/healthz", "/readyz", "/sign-in", "/join/{secret}"}
VIEWERS_WRITE = ("/api/render", "/api/episodes/{id}/render", "/account", "/sign-out")
BROWSERS_ONLY = ("/account", "/people", "/sign-out")
ALLOWED = {
    "nobody": {"public"},
    "share link": {"public"},
    "upload-only token": {"public", "uploader"},
    "viewer": {"public", "viewer"},
    "viewer token": {"public", "viewer"},
    "member": {"public", "viewer", "uploader", "member"},
    "member token": {"public", "viewer", "uploader", "member"},
    "admin": {"public", "viewer", "uploader", "member", "admin"},
    "admin token": {"public", "viewer", "uploader", "member", "admin"},
}


def routes_of(app):
    [gate] = [each for each in app.user_middleware if each.cls is AuthMiddleware]
    return {
        (method, route.path)
        for route in gate.kwargs["routes"]
        for method in getattr(route, "methods", ["GET"])
    }


def declared(routes):
    return {(method.replace("HEAD", "GET"), path) for method, path in routes}


def fill(path, episode_id, secret):
    path = path.replace("/static", "/static/icon.svg")
    known = {"id": episode_id, "secret": secret, "format": "mp4", "medium": "video"}
    return re.sub(r"\{(\w+)[^}]*\}", lambda found: known.get(found[1], "x"), path)


def client_for(who, app, share):
    library, role = app.state.library, who.split()[0]
    if who == "nobody":
        return visit(app)
    if who == "share link":
        client = bearing(app, share)
        assert client.get(f"/s/{share}").status_code == 200
        return client
    if who == role:
        return signed_in(app, "tester", role)
    add_account(library, "tester", "admin" if role == "upload-only" else role, PASSWORD)
    owner = get_account(library, "tester")
    return bearing(app, create_token(library, owner, "t", upload_only=role == "upload-only"))


def test_each_route_has_a_rule_and_each_rule_a_route(app):
    assert declared(routes_of(app)) == set(RULES)
    documented = {(m.upper(), path) for path, ways in app.openapi()["paths"].items() for m in ways}
    assert documented <= set(RULES)


def test_few_routes_are_open_and_viewers_change_nothing():
    assert {path for (_, path), rule in RULES.items() if rule == "public"} == OPEN
    for (method, path), rule in RULES.items():
        assert (rule == "shared") == path.startswith("/s/{secret}")
        if method != "GET" and rule in ("viewer", "shared"):
            assert path.startswith(VIEWERS_WRITE)


@pytest.mark.parametrize("who", ALLOWED)
def test_every_route_holds_its_rule(app, library, who):
    [one] = stock(library, [episode()], film=True)
    share = share_clip(library, one.id, None, "tester")
    client = client_for(who, app, share)
    for method, path in sorted(routes_of(app), key=lambda route: (route[1] == "/sign-out", route)):
        rule = RULES[method.replace("HEAD", "GET"), path]
        secret = share if who == "share link" else "rr_" + "a" * 32
        status = client.request(method, fill(path, one.id, secret)).status_code
        if rule == "shared":
            opens = who == "share link" and "scenes" not in path
            assert status == (200 if opens else 404), (method, path)
        elif rule not in ALLOWED[who] or ("token" in who and path.startswith(BROWSERS_ONLY)):
            assert status == (401 if who in ("nobody", "share link") else 403), (method, path)
        elif path == "/account/password":
            assert status == 403  # for the password, which was not given
        else:
            assert status not in (401, 403, 405, 500), (method, path)


def test_a_new_route_is_closed_and_noticed(library, monkeypatch):
    monkeypatch.setattr(shares.pages, "routes", list(shares.pages.routes))
    shares.pages.get("/new")(lambda: "open")
    app = create_app(library, exposed=True)
    assert declared(routes_of(app)) - set(RULES) == {("GET", "/shares/new")}
    assert visit(app).get("/shares/new").status_code == 401
    assert "no rule" in signed_in(app, "admin", "admin").get("/shares/new").text


def test_a_stranger_s_body_is_never_read(app):
    def body():
        pytest.fail("the body was read")
        yield

    assert visit(app).post("/api/marks", content=body()).status_code == 401
