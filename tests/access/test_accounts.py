from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from rollreel import limits
from rollreel.app import create_app
from rollreel.library import tables
from rollreel.library.access.accounts import (
    add_account,
    get_account,
    invite_first_admin,
    list_accounts,
    list_invitations,
)
from rollreel.library.access.credentials import list_sign_ins, list_tokens
from rollreel.library.library import Library
from tests.support.accounts import PASSWORD, bearing, make_secret, sign_in, signed_in, visit
from tests.support.stock import episode, stock

PAST = datetime.now(UTC) - timedelta(hours=1)


def change(library, table, **values):
    with library.database.write() as connection:
        connection.execute(table.update().values(**values))


def is_in(client):
    return client.get("/api/runs").status_code == 200


@pytest.mark.slow
def test_a_link_leads_through_the_form_and_back_but_never_elsewhere(app, library):
    add_account(library, "Viewer", "viewer", PASSWORD)
    client = visit(app)
    form = client.get("/?run=a%26b", headers={"Accept": "text/html"}).headers["location"]
    assert sign_in(client, " viewer ", path=form).headers["location"] == "/?run=a%26b"
    for target in "https://example.org", "//example.org", "/\\example.org", "/\t/example.org":
        assert client.get("/sign-in", params={"next": target}).headers["location"] == "/"


def test_a_sign_in_ends_expires_and_falls_with_the_password(each_database, app, library):
    first, second = signed_in(app, "member", "member"), signed_in(app, "member")
    newest = list_sign_ins(library, get_account(library, "member").id)[0]
    stranger = signed_in(app, "other", "admin")
    assert stranger.post(f"/account/sign-ins/{newest.id}/end").status_code == 404
    first.post(f"/account/sign-ins/{newest.id}/end")
    assert (is_in(first), is_in(second)) == (True, False)

    sign_in(second, "member")
    copy = visit(app, cookies=dict(second.cookies))
    assert is_in(copy)
    second.post("/sign-out")
    assert not is_in(copy)

    sign_in(second, "member")
    fields = {"current": "wrong", "password": "another password"}
    assert first.post("/account/password", data=fields).status_code == 403
    first.post("/account/password", data=fields | {"current": PASSWORD})
    assert (is_in(first), is_in(second)) == (True, False)
    assert sign_in(second, "member").status_code == 403
    change(library, tables.sign_ins, expires_at=PAST)
    assert not is_in(first)


@pytest.mark.slow
@pytest.mark.parametrize("root", ["http://lab:8000", "https://example.org/reel"])
def test_cookies_fit_the_address(root, monkeypatch):
    monkeypatch.setenv("ROLLREEL_PUBLIC_URL", root)
    with Library() as library:
        add_account(library, "member", "member", PASSWORD)
        client = visit(create_app(library, exposed=True), base_url=root)
        cookies = sign_in(client, "member").headers.get_list("set-cookie")
        assert is_in(client)
    is_https = root.startswith("https")
    assert len(cookies) == 2
    for cookie in cookies:
        attributes = set(cookie.split("; "))
        assert {"HttpOnly", "SameSite=lax", "Path=/reel" if is_https else "Path=/"} <= attributes
        assert ("Secure" in attributes) == is_https


def test_guessing_is_limited_across_restarts_and_locks_nobody_out(each_database, app, library):
    signed_in(app, "member", "member")
    guesser = visit(app, "192.0.2.9")
    for _ in range(limits.MAX_WRONG_PASSWORDS):
        assert sign_in(guesser, "member", "guess").status_code == 403
    guesser = visit(create_app(library, exposed=True), "192.0.2.9")
    assert sign_in(guesser, "member").status_code == 429
    assert sign_in(visit(app, "192.0.2.2"), "member").status_code == 303
    change(library, tables.password_attempts, created_at=PAST)
    assert sign_in(guesser, "member").status_code == 303


@pytest.mark.parametrize("varied", ["name", "address"])
def test_a_known_browser_gets_in_while_strangers_are_stopped(app, monkeypatch, varied):
    monkeypatch.setattr(limits, "MAX_WRONG_PASSWORDS_IN_ALL", 3)
    known, other = signed_in(app, "member", "member"), signed_in(app, "other", "member")
    for at in range(3):
        name, address = (f"n{at}", "192.0.2.1") if varied == "name" else ("member", f"::{at}")
        sign_in(visit(app, address), name, "guess")
    assert sign_in(visit(app), "member").status_code == 429
    assert sign_in(other, "member").status_code == 429
    assert sign_in(known, "member").status_code == 303


def test_invitations_work_once_and_survive_a_mistake(each_database, app, library):
    stale, first = invite_first_admin(library), invite_first_admin(library)
    admin = visit(app)
    assert admin.get(f"/join/{stale}").status_code == 404
    sign_in(admin, "admin", path=f"/join/{first}")
    assert invite_first_admin(library) is None

    def invite():
        return "/join/" + make_secret(admin, "/people/invitations", role="viewer")

    link, guest = invite(), visit(app)
    assert sign_in(guest, "ADMIN", path=link).status_code == 409
    assert sign_in(guest, "guest", "short", path=link).status_code == 400
    guest.post(link, data={"name": "guest", "password": PASSWORD, "role": "admin"})
    assert is_in(guest)
    assert sign_in(visit(app), "again", path=link).status_code == 404
    assert [(a.name, a.role) for a in list_accounts(library)] == [
        ("admin", "admin"),
        ("guest", "viewer"),
    ]
    withdrawn = invite()
    admin.post(f"/people/invitations/{list_invitations(library)[0].id}/withdraw")
    assert guest.get(withdrawn).status_code == 404
    expired = invite()
    change(library, tables.invitations, expires_at=PAST)
    assert guest.get(expired).status_code == 404


def test_the_first_link_dies_when_an_admin_comes_another_way(app, library):
    link = f"/join/{invite_first_admin(library)}"
    add_account(library, "admin", "admin", PASSWORD)
    assert visit(app).get(link).status_code == 404


def test_tokens_follow_their_account(each_database, app, library):
    [one] = stock(library, [episode()])
    admin, member = signed_in(app, "admin", "admin"), signed_in(app, "member", "member")
    made = [make_secret(member, "/account/tokens", name=name) for name in ("kept", "lost")]
    kept, lost = (bearing(app, each) for each in made)
    assert "rr_" not in member.get("/account").text

    def note():
        claim = {"Rollreel-Author": "admin"}
        return kept.post(f"/api/episodes/{one.id}/notes", json={"text": "x"}, headers=claim)

    assert note().json()["author"] == "member"
    revoke = f"/account/tokens/{list_tokens(library)[0].id}/revoke"
    assert admin.post(revoke).status_code == 404
    member.post(revoke)
    assert (is_in(kept), is_in(lost)) == (True, False)
    person = f"/people/{get_account(library, 'member').id}"
    admin.post(f"{person}/role", data={"role": "viewer"})
    assert note().status_code == 403
    admin.post(f"{person}/remove")
    assert (is_in(kept), is_in(member)) == (False, False)


def test_the_last_admin_stays(app, library):
    admin = signed_in(app, "admin", "admin")
    person = f"/people/{get_account(library, 'admin').id}"
    assert admin.post(f"{person}/role", data={"role": "member"}).status_code == 409
    assert admin.post(f"{person}/remove").status_code == 409


def test_the_database_holds_no_secret(app, library):
    admin = signed_in(app, "admin", "admin")
    sign_in(visit(app), PASSWORD, "typed in the wrong field")
    secrets = [
        PASSWORD,
        *admin.cookies.values(),
        make_secret(admin, "/account/tokens", name="t"),
        make_secret(admin, "/people/invitations", role="admin"),
    ]
    with library.database.read() as connection:
        rows = [connection.execute(sa.select(t)).all() for t in tables.metadata.sorted_tables]
    dump = str([tuple(row) for each in rows for row in each])
    assert "$argon2id$" in dump
    assert [secret for secret in secrets if secret in dump] == []


def test_another_site_cannot_use_a_sign_in(app):
    admin = signed_in(app, "admin", "admin")
    foreign = {"Origin": "http://example.org"}
    assert admin.post("/account/tokens", data={"name": "t"}, headers=foreign).status_code == 403


@pytest.mark.slow
def test_no_form_gives_a_500(each_database, app):
    admin = signed_in(app, "admin", "admin")
    paths = ["/sign-in", "/account/tokens", "/people/invitations", "/people/%00/role", "/join/%00"]
    fields = st.dictionaries(st.sampled_from(["name", "password", "role", "rights"]), st.text())

    @settings(max_examples=60)
    @given(st.sampled_from(paths), fields, st.binary())
    def check(path, data, raw):
        assert admin.post(path, data=data).status_code < 500
        assert admin.post(path, content=b"name=" + raw).status_code < 500

    check()
    assert admin.post("/sign-in", content=b"x" * (limits.MAX_FORM_BYTES + 1)).status_code == 413
