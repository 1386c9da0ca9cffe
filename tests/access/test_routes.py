"""Every route, as every kind of visitor."""

import re

import pytest
from starlette.routing import Match

from rollreel.app import create_app
from rollreel.app.auth import AuthMiddleware
from rollreel.app.routes import Router, gallery
from rollreel.library.access.accounts import add_account, get_account
from rollreel.library.access.credentials import create_token
from rollreel.library.access.shares import share_clip
from tests.support.accounts import PASSWORD, bearing, signed_in, visit
from tests.support.stock import episode, stock

# Apart from what the routers declare, so that opening one takes two changes. HEAD follows GET.
RULES = {
    ("GET", "/static"): "public",
    ("GET", "/healthz"): "public",
    ("GET", "/readyz"): "public",
    ("GET", "/openapi.json"): "viewer",
    # Episodes and media
    ("GET", "/"): "viewer",
    ("GET", "/filter"): "viewer",
    ("GET", "/pictures"): "viewer",
    ("GET", "/pictures/{id}/plot.svg"): "viewer",
    ("GET", "/names"): "viewer",
    ("GET", "/menus/{name}"): "viewer",
    ("GET", "/e/{id}"): "viewer",
    ("GET", "/e/{id}/footage"): "viewer",
    ("GET", "/e/{id}/nearest-success"): "viewer",
    ("GET", "/embed/{id}"): "viewer",
    ("GET", "/compare"): "viewer",
    ("GET", "/compare/footage"): "viewer",
    ("GET", "/modes"): "viewer",
    ("GET", "/api/modes"): "viewer",
    ("GET", "/api/episodes"): "viewer",
    ("GET", "/api/returns.{format}"): "viewer",
    ("GET", "/api/episodes.csv"): "viewer",
    ("GET", "/api/episodes.json"): "viewer",
    ("GET", "/api/episodes/{id}"): "viewer",
    ("GET", "/api/episodes/{id}/trace"): "viewer",
    ("GET", "/api/episodes/{id}/video.mp4"): "viewer",
    ("GET", "/api/episodes/{id}/poster"): "viewer",
    ("GET", "/api/clips/clip.{format}"): "viewer",
    ("POST", "/api/episodes/{id}/render"): "viewer",
    ("POST", "/api/render"): "viewer",
    ("POST", "/api/previews"): "viewer",
    ("GET", "/e/{id}/why"): "viewer",
    ("GET", "/api/episodes/{id}/takeovers"): "viewer",
    ("POST", "/api/episodes/{id}/branch"): "member",
    ("POST", "/api/episodes/{id}/rescue"): "member",
    ("POST", "/api/observations"): "viewer",
    # Runs
    ("GET", "/runs"): "viewer",
    ("GET", "/runs/{id}"): "viewer",
    ("GET", "/diff"): "viewer",
    ("GET", "/api/runs"): "viewer",
    ("GET", "/api/runs/{id}"): "viewer",
    ("GET", "/runs/{id}/manage"): "member",
    ("PATCH", "/api/runs/{id}"): "member",
    ("GET", "/api/runs/{id}/loss"): "member",
    ("DELETE", "/api/runs/{id}"): "admin",
    ("GET", "/api/judgements"): "viewer",
    ("POST", "/api/judgements"): "member",
    ("POST", "/api/judgements/preview.html"): "member",
    ("POST", "/api/metrics"): "member",
    ("GET", "/api/diff"): "viewer",
    ("GET", "/why"): "viewer",
    ("GET", "/api/why"): "viewer",
    ("GET", "/api/summary"): "viewer",
    ("GET", "/trends"): "viewer",
    ("GET", "/groups"): "viewer",
    ("GET", "/groups/typical"): "viewer",
    ("GET", "/api/groups/chart.{format}"): "viewer",
    ("GET", "/api/groups/table.{format}"): "viewer",
    ("GET", "/api/runs/{id}/chart.{format}"): "viewer",
    ("GET", "/api/runs/{id}/table.{format}"): "viewer",
    ("GET", "/api/diff/table.{format}"): "viewer",
    # Jobs
    ("GET", "/jobs"): "viewer",
    ("GET", "/jobs/{id}"): "viewer",
    ("GET", "/api/jobs"): "viewer",
    ("GET", "/api/jobs/{id}"): "viewer",
    ("POST", "/api/jobs/{id}/cancel"): "member",
    ("POST", "/api/jobs/{id}/retry"): "member",
    ("POST", "/api/jobs/{id}/rerun"): "member",
    # Review
    ("GET", "/e/{id}/review"): "viewer",
    ("GET", "/api/author"): "viewer",
    ("PUT", "/api/author"): "member",
    ("POST", "/api/episodes/{id}/marks"): "member",
    ("POST", "/api/marks"): "member",
    ("POST", "/api/modes/tag"): "member",
    ("POST", "/api/pins"): "member",
    ("GET", "/api/episodes/{id}/notes"): "viewer",
    ("POST", "/api/episodes/{id}/notes"): "member",
    ("GET", "/api/notes/{id}"): "viewer",
    ("PATCH", "/api/notes/{id}"): "member",
    ("PUT", "/api/notes/{id}/resolution"): "member",
    ("DELETE", "/api/notes/{id}"): "member",
    ("GET", "/api/views"): "viewer",
    ("POST", "/api/views"): "member",
    ("DELETE", "/api/views/{id}"): "member",
    # Reviews
    ("GET", "/reviews"): "viewer",
    ("GET", "/reviews/new"): "member",
    ("GET", "/reviews/{id}"): "viewer",
    ("GET", "/reviews/{id}/rate"): "member",
    ("GET", "/api/reviews"): "viewer",
    ("POST", "/api/reviews"): "member",
    ("GET", "/api/reviews/{id}"): "viewer",
    ("PATCH", "/api/reviews/{id}"): "member",
    ("DELETE", "/api/reviews/{id}"): "member",
    ("GET", "/api/reviews/{id}/{table}.csv"): "viewer",
    ("GET", "/api/reviews/{id}/next"): "member",
    ("GET", "/api/reviews/{id}/items/{item}/{token}.mp4"): "member",
    ("POST", "/api/reviews/{id}/answers"): "member",
    ("POST", "/api/reviews/{id}/settlements"): "member",
    ("POST", "/api/reviews/{id}/outcomes"): "member",
    # Reports
    ("GET", "/reports"): "viewer",
    ("GET", "/reports/{id}"): "viewer",
    ("GET", "/reports/adding"): "member",
    ("GET", "/reports/new"): "member",
    ("GET", "/reports/{id}/edit"): "member",
    ("POST", "/reports/preview"): "member",
    ("GET", "/api/reports"): "viewer",
    ("GET", "/api/reports/{id}"): "viewer",
    ("GET", "/api/reports/{id}/report.{format}"): "viewer",
    ("POST", "/api/reports"): "member",
    ("PUT", "/api/reports/{id}"): "member",
    ("DELETE", "/api/reports/{id}"): "member",
    ("POST", "/api/reports/{id}/citations"): "member",
    # Remote recording and commands
    ("GET", "/api/uploads"): "uploader",
    ("POST", "/api/uploads"): "uploader",
    ("POST", "/api/uploads/keys"): "uploader",
    ("GET", "/api/uploads/count"): "uploader",
    ("GET", "/api/commands/survey"): "viewer",
    ("GET", "/api/commands/prepare"): "viewer",
    ("POST", "/api/commands/observations"): "viewer",
    ("POST", "/api/commands/unobserved"): "viewer",
    ("GET", "/api/commands/trace"): "viewer",
    ("GET", "/api/commands/recipe"): "viewer",
    ("GET", "/api/commands/diff"): "viewer",
    ("GET", "/api/commands/gaps"): "viewer",
    ("GET", "/api/commands/report.{format}"): "viewer",
    # Accounts
    ("GET", "/sign-in"): "public",
    ("POST", "/sign-in"): "public",
    ("GET", "/join/{secret}"): "public",
    ("POST", "/join/{secret}"): "public",
    ("GET", "/sign-on"): "public",
    ("GET", "/sign-on/callback"): "public",
    ("POST", "/account/sign-on/connect"): "viewer",
    ("POST", "/account/sign-on/disconnect"): "viewer",
    ("POST", "/people/removed/{id}/readmit"): "admin",
    ("POST", "/sign-out"): "viewer",
    ("GET", "/account"): "viewer",
    ("POST", "/account/password"): "viewer",
    ("POST", "/account/sign-ins/{id}/end"): "viewer",
    ("POST", "/account/tokens"): "viewer",
    ("POST", "/account/tokens/{id}/revoke"): "viewer",
    ("GET", "/people"): "admin",
    ("POST", "/people/{id}/role"): "admin",
    ("POST", "/people/{id}/remove"): "admin",
    ("POST", "/people/invitations"): "admin",
    ("POST", "/people/invitations/{id}/withdraw"): "admin",
    ("POST", "/people/tokens/{id}/revoke"): "admin",
    # Share links
    ("GET", "/shares"): "member",
    ("POST", "/shares/{id}/revoke"): "member",
    ("GET", "/api/shares"): "member",
    ("POST", "/api/shares"): "member",
    ("DELETE", "/api/shares/{id}"): "member",
    ("GET", "/s/{secret}"): "shared",
    ("GET", "/s/{secret}/clip.{format}"): "shared",
    ("GET", "/s/{secret}/scenes/{key}/{medium}"): "shared",
}
OPEN = {
    "/static",
    "/healthz",
    "/readyz",
    "/sign-in",
    "/sign-on",
    "/sign-on/callback",
    "/join/{secret}",
}
VIEWERS_WRITE = (
    "/api/render",
    "/api/previews",
    "/api/observations",
    "/api/commands/observations",
    "/api/commands/unobserved",
    "/api/episodes/{id}/render",
    "/account",
    "/sign-out",
)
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
QUICK = ("nobody", "upload-only token", "viewer", "member token")


def list_rules(app):
    [auth] = [each for each in app.user_middleware if each.cls is AuthMiddleware]
    return auth.kwargs["rules"]


def routes_of(app):
    """Each method and path, with the rule that its router declares."""
    return {
        (method, route.path): rule
        for route, rule in list_rules(app)
        for method in getattr(route, "methods", ["GET"])
    }


def declared(routes):
    return {(method.replace("HEAD", "GET"), path): rule for (method, path), rule in routes.items()}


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
    assert declared(routes_of(app)) == RULES
    documented = {(m.upper(), path) for path, ways in app.openapi()["paths"].items() for m in ways}
    assert documented <= set(RULES)


def test_no_route_hides_a_later_one(app):
    for method, path in routes_of(app):
        scope = {"type": "http", "method": method, "path": fill(path, "id", "secret")}
        first = next(r for r, _ in list_rules(app) if r.matches(scope)[0] is Match.FULL)
        assert first.path == path, method


def test_only_json_is_in_the_schema(app):
    others = {path for path in app.openapi()["paths"] if not path.startswith("/api/")}
    assert others == {"/healthz", "/readyz"}


def test_few_routes_are_open_and_viewers_change_nothing():
    assert {path for (_, path), rule in RULES.items() if rule == "public"} == OPEN
    for (method, path), rule in RULES.items():
        assert (rule == "shared") == path.startswith("/s/{secret}")
        if method != "GET" and rule in ("viewer", "shared"):
            assert path.startswith(VIEWERS_WRITE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "who", [who if who in QUICK else pytest.param(who, marks=pytest.mark.slow) for who in ALLOWED]
)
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
        elif path in ("/account/password", "/account/sign-on/disconnect"):
            assert status == 403  # for the password, which was not given
        else:
            assert status not in (401, 403, 405, 500), (method, path)


@pytest.mark.parametrize(("method", "rules"), [("GET", {}), ("POST", {"read": "public"})])
def test_a_route_without_a_rule_is_closed_and_noticed(library, monkeypatch, method, rules):
    router = Router(**rules)
    router.api_route("/new", methods=[method])(lambda: "open")
    monkeypatch.setattr(gallery, "added", router, raising=False)
    app = create_app(library, exposed=True)
    assert declared(routes_of(app)).keys() - set(RULES) == {(method, "/new")}
    assert visit(app).request(method, "/new").status_code == 401
    assert "no rule" in signed_in(app, "admin", "admin").request(method, "/new").text


def test_a_stranger_s_body_is_never_read(app):
    def body():
        pytest.fail("the body was read")
        yield

    assert visit(app).post("/api/marks", content=body()).status_code == 401
