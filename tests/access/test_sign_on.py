"""Single sign-on, against a provider on loopback."""

import base64
import dataclasses
import html
import json
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio.to_thread
import pytest
from joserfc import jwt
from joserfc.jwk import OctKey

from rollreel import limits
from rollreel.app import create_app
from rollreel.app.sign_on.settings import GOOGLE, SignOn
from rollreel.cli import doctor
from rollreel.errors import AccessError, InputError, NotFoundError
from rollreel.library import tables
from rollreel.library.access.accounts import (
    add_account,
    get_account,
    get_invitation,
    invite_first_admin,
    list_accounts,
)
from rollreel.library.access.identities import list_identities
from rollreel.library.library import Library
from rollreel.library.maintenance.backup import restore_backup, write_backup
from rollreel.settings import Settings
from tests.support.accounts import PASSWORD, bearing, make_secret, sign_in, signed_in, visit
from tests.support.commands import call
from tests.support.openid import ADA, CLIENT_SECRET, configure, key, providing

pytestmark = pytest.mark.slow
NAME = ADA["email"]


@pytest.fixture
def provider():
    with providing() as provider:
        yield provider


@pytest.fixture
def start(app, library, provider, monkeypatch):
    """Starts a server with these settings. `app` makes Argon2 cheap."""

    def start(library=library, issuer=provider.issuer, **settings):
        configure(monkeypatch, issuer, **settings)
        return create_app(library)

    return start


def set_out(client, provider, path="/sign-on", **claims):
    """As far as the address to which the provider sends the browser back."""
    response = client.get(path)
    assert response.status_code == 303, problem(response)
    return provider.authorize(response.headers["location"], **claims)


def sign_on(client, provider, **claims):
    return client.get(set_out(client, provider, **claims))


def connect(client, provider, **claims):
    leaving = client.post("/account/sign-on/connect", data={"current": PASSWORD})
    return provider.authorize(leaving.headers["refresh"].partition("url=")[2], **claims)


def problem(response):
    return html.unescape(re.search(r'role="alert">.*?<span>(.*?)</span>', response.text, re.S)[1])


def who(client, prefix=""):
    return client.get(f"{prefix}/api/author").json().get("name")


def people(library):
    return [(each.name, each.role) for each in list_accounts(library)]


def test_a_person_joins_and_stays_the_same_under_a_new_address(
    each_database, library, start, provider
):
    server = start(role="member")
    first, second = visit(server), visit(server)
    assert sign_on(first, provider).headers["location"] == "/"
    assert (who(first), people(library)) == (NAME, [(NAME, "member")])
    assert who(bearing(server, make_secret(first, "/account/tokens", name="mine"))) == NAME
    call("user", "role", NAME, "viewer")
    sign_on(second, provider, email="lovelace@example.org")
    assert (who(second), people(library)) == (NAME, [(NAME, "viewer")])
    assert "lovelace@example.org" in second.get("/account").text
    # Somebody else is given her old address.
    assert "exists already" in problem(sign_on(heir := visit(server), provider, sub="u-2"))
    assert who(heir) is None


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"nonce": "another"}, "wrong nonce"),
        ({"nonce": None}, "wrong nonce"),
        ({"aud": "another"}, "another audience"),
        ({"aud": "another", "azp": "reel"}, "another audience"),
        ({"aud": ["reel", "another"], "azp": "another"}, "another audience"),
        ({"iss": "https://login.example.net"}, "another issuer"),
        ({"exp": int(time.time()) - 600}, "has expired"),
        ({"iat": int(time.time()) + 86400}, "not valid yet"),
        ({"sub": ""}, "no valid sub"),
        ({"email_verified": False}, f"{NAME} is not verified"),
        ({"email_verified": "false"}, f"{NAME} is not verified"),
        ({"email_verified": None}, "does not say whether"),
        ({"email": None}, "no email address"),
        ({"email": "ada@example.net"}, "ada@example.net is not allowed"),
    ],
)
def test_a_wrong_token_is_refused_by_name(library, start, provider, caplog, claims, cause):
    client = visit(start())
    response = sign_on(client, provider, **claims)
    assert response.status_code == 403
    assert cause in problem(response) and cause in caplog.text
    assert (who(client), people(library)) == (None, [])


def test_only_the_provider_s_present_key_signs(library, start, provider):
    def unsigned(claims):
        parts = (json.dumps(each).encode() for each in ({"alg": "none"}, claims))
        return "".join(base64.urlsafe_b64encode(each).decode().rstrip("=") + "." for each in parts)

    def with_public_key(claims):
        secret = OctKey.import_key(provider.published.as_dict()["n"])
        return jwt.encode({"alg": "HS256", "kid": "first"}, claims, secret)

    client = visit(start())
    for provider.signing in key("other"), key("next", "second"):
        assert "signature" in problem(sign_on(client, provider))
    for provider.sign in unsigned, with_public_key, lambda _: "no token":
        assert "signature" in problem(sign_on(client, provider))
    assert people(library) == []
    del provider.sign
    provider.published = provider.signing
    assert sign_on(client, provider).status_code == 303


def test_a_state_works_once_in_its_own_browser_and_not_for_long(
    each_database, library, start, provider, monkeypatch
):
    server = start()
    client, other = visit(server), visit(server)
    back = set_out(client, provider)
    assert "state is wrong" in problem(client.get(back + "x"))
    assert "state is wrong" in problem(client.get(back.partition("&state")[0]))
    assert "state is not this browser's" in problem(other.get(back))
    set_out(other, provider)
    assert "state is not this browser's" in problem(other.get(back))
    assert people(library) == []
    copy = visit(server, cookies=dict(client.cookies))
    assert client.get(back).status_code == 303
    assert "was used already" in problem(copy.get(back))
    monkeypatch.setattr(limits, "SIGN_ON_MINUTES", -1)
    assert "minutes old" in problem(sign_on(other, provider))
    assert (who(client), who(copy), who(other)) == (NAME, None, None)


def test_a_stale_state_asks_nobody_to_sign_in_who_is_signed_in(start, provider, monkeypatch):
    client = visit(server := start())
    client.get(back := set_out(client, provider))
    assert client.get(back).headers["location"] == "/"

    bo = signed_in(server, "bo", "member")
    monkeypatch.setattr(limits, "SIGN_ON_MINUTES", -1)
    late = bo.get(connect(bo, provider, sub="bo"))
    assert "minutes old" in problem(late)
    assert "Your password, to connect" in late.text


def test_a_code_is_worth_nothing_in_another_browser(start, provider):
    server = start()
    client, other = visit(server), visit(server)
    code = set_out(client, provider).partition("&")[0]
    response = other.get(f"{code}&{set_out(other, provider).partition('&')[2]}")
    assert "refused the sign-on (invalid_grant)" in problem(response)


def test_two_tabs_return_to_their_pages_through_another_server(start, provider):
    client = visit(start())
    wanted = {"/runs?sort=-date": "/runs?sort=-date", "//example.net": "/", "/" + "a" * 5000: "/"}
    tabs = {set_out(client, provider, f"/sign-on?next={each}"): each for each in wanted}
    with Library() as again:
        later = visit(start(again), cookies=dict(client.cookies))
        assert {page: later.get(back).headers["location"] for back, page in tabs.items()} == wanted


def test_under_a_proxy_s_path_it_leads_to_the_page_first_asked_for(
    library, start, provider, monkeypatch
):
    monkeypatch.setenv("ROLLREEL_PUBLIC_URL", public := "https://lab.example.org/reel")
    with Library() as behind:
        client = visit(start(behind), base_url="https://lab.example.org")
        wanted = "/reel/?where=return%3C5&run=a%26b"
        form = client.get(wanted, headers={"Accept": "text/html"}, follow_redirects=True)
        link = html.unescape(re.search(r'id="sign-on".*? href="(.*?)"', form.text)[1])
        assert link.startswith(f"{public}/sign-on?")
        refusal = client.get(set_out(client, provider, link, email_verified=False))
        again = html.unescape(re.search(r'id="sign-on".*? href="(.*?)"', refusal.text)[1])
        assert "prompt=login" in client.get(again).headers["location"]
        action = html.unescape(re.search(r'<form class="door.*? action="(.*?)"', refusal.text)[1])
        add_account(library, "bo", "admin", PASSWORD)
        other = visit(client.app, base_url="https://lab.example.org")
        assert sign_in(other, "bo", path=action).headers["location"] == wanted
        back = set_out(client, provider, again)
        assert back.startswith(f"{public}/sign-on/callback?")
        assert client.get(back).headers["location"] == wanted
        assert who(client, "/reel") == NAME
        assert all(each.secure and each.path == "/reel" for each in client.cookies.jar)


def test_a_person_who_says_no_is_told_so_as_text(start, provider):
    client = visit(start())
    back = re.sub(
        "code=\\w+", "error=access_denied&error_description=<b>No", set_out(client, provider)
    )
    response = client.get(back)
    assert "did not sign you on (access_denied: <b>No)" in problem(response)
    assert "<b>No" not in response.text


def test_nobody_joins_or_comes_back_unless_the_operator_says_so(library, start, provider):
    assert "not allowed" in problem(sign_on(visit(start(allow="")), provider))
    assert people(library) == []
    sign_on(visit(start()), provider)
    assert people(library) == [(NAME, "viewer")]
    assert "not allowed" in problem(sign_on(visit(start(allow="bo@example.org")), provider))


@pytest.mark.parametrize(
    ("address", "is_allowed"),
    [
        ("Ada@KTH.Example", True),
        ("ada@lab.example", True),
        ("BO@other.example", True),
        ("ada@other.example", False),
        ("bo+x@other.example", False),
        ("ada@notkth.example", False),
        ("ada@sub.kth.example", False),
        ("ada@kth.example.net", False),
        ("ada@kth.example.", False),
        ("ada@\N{KELVIN SIGN}th.example", False),
        ("ada@l\N{CYRILLIC SMALL LETTER A}b.example", False),
        ("ada@kth.example@example.net", False),
        ("ada@example.net@kth.example", False),
        ("a\N{RIGHT-TO-LEFT OVERRIDE}da@kth.example", False),
        ("kth.example", False),
        ("*", False),
        (["ada@kth.example"], False),
    ],
)
def test_the_list_ignores_case_and_nothing_else(monkeypatch, address, is_allowed):
    configure(monkeypatch, "https://id.example", allow="Kth.example, @lab.example Bo@Other.example")
    check, claims = SignOn.from_env().check_address, ADA | {"email": address}
    if is_allowed:
        assert check(claims) == address.lower()
    else:
        with pytest.raises(AccessError):
            check(claims)


def test_at_google_a_domain_means_its_workspace(monkeypatch):
    configure(monkeypatch, GOOGLE, allow="example.org,bo@example.org")
    check = SignOn.from_env().check_address  # which asks nobody
    assert check(ADA | {"hd": "example.org"}) == NAME
    assert check(ADA | {"email": "bo@example.org"}) == "bo@example.org"
    with pytest.raises(AccessError, match="private Google account"):
        check(ADA)


def test_entra_vouches_in_its_own_way_or_the_operator_does(start, provider):
    client = visit(start())
    assert sign_on(client, provider, email_verified=None, xms_edov=True).status_code == 303
    assert "not verified" in problem(sign_on(client, provider, email_verified=None, xms_edov=False))
    client = visit(start(trust_email="on", allow="*"))
    assert sign_on(client, provider, email_verified=None, email="a@b.example").status_code == 303
    assert "not verified" in problem(sign_on(client, provider, email_verified=False))


def test_an_address_may_come_from_userinfo_about_the_same_person(start, provider):
    client = visit(start())
    provider.userinfo = ADA | {"sub": "u-2"}
    assert "sub does not match" in problem(sign_on(client, provider, email=None))
    provider.userinfo = {"email_verified": True}  # of no address
    assert "does not say" in problem(sign_on(client, provider, email_verified=None))
    provider.userinfo = ADA
    sign_on(client, provider, email=None, email_verified=None)
    assert who(client) == NAME


def test_providers_differ_in_their_slash_and_in_how_a_client_proves_itself(start, provider):
    provider.metadata["issuer"] += "/"
    provider.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    assert sign_on(visit(start()), provider).status_code == 303
    provider.secret = None
    public = start(issuer=provider.issuer + "/", client_secret="")
    assert sign_on(visit(public), provider).status_code == 303


def test_a_name_takes_no_account_over_but_its_owner_connects_it(
    each_database, library, start, provider
):
    server = start()
    owner, newcomer = signed_in(server, "Ada@Example.org", "admin"), visit(server)
    assert "sign-on takes none over" in problem(sign_on(newcomer, provider))
    assert (who(newcomer), list_identities(library)) == (None, [])
    for verb in "connect", "disconnect":
        wrong = owner.post(f"/account/sign-on/{verb}", data={"current": "not the password"})
        assert "password is wrong" in problem(wrong)
    assert "not allowed" in problem(owner.get(connect(owner, provider, email="ada@example.net")))
    assert owner.get(connect(owner, provider)).headers["location"] == "/account"
    sign_on(newcomer, provider)
    assert who(newcomer) == who(signed_in(server, NAME)) == "Ada@Example.org"
    assert people(library) == [("Ada@Example.org", "admin")]
    owner.post("/account/sign-on/disconnect", data={"current": PASSWORD})
    assert sign_on(visit(server), provider).status_code == 409


def test_connecting_needs_the_same_sign_in_at_the_end(library, start, provider):
    client = signed_in(start(), "ada", "admin")
    back = connect(client, provider)
    client.post("/sign-out")
    assert "nothing was connected" in problem(client.get(back))
    assert list_identities(library) == []


def test_a_second_account_made_by_mistake_gives_way_once_removed(library, start, provider):
    server = start()
    owner, client = signed_in(server, "ada", "admin"), visit(server)
    sign_on(client, provider)
    assert "another account" in problem(owner.get(connect(owner, provider)))
    call("user", "remove", NAME)
    owner.get(connect(owner, provider))
    sign_on(client, provider)
    assert who(client) == "ada"


def test_the_same_subject_at_another_issuer_is_another_person(library, start, provider):
    sign_on(visit(start()), provider)
    with providing() as other:
        server = start(issuer=other.issuer)
        assert "exists already" in problem(sign_on(visit(server), other))
        call("user", "password", NAME, "--password-stdin", input=PASSWORD)
        owner = signed_in(server, NAME)
        assert "no longer uses" in owner.get("/account").text
        owner.get(connect(owner, other))
        assert sign_on(visit(server), other).status_code == 303


def test_a_removed_person_stays_out_until_an_admin_lets_them_join(
    each_database, library, start, provider
):
    server = start()
    admin, client = signed_in(server, "root", "admin"), visit(server)
    sign_on(client, provider)
    [identity] = list_identities(library)
    assert admin.post(f"/people/removed/{identity.id}/readmit").status_code == 404
    admin.post(f"/people/{get_account(library, NAME).id}/remove")
    assert "was removed" in problem(sign_on(client, provider, email="new@example.org"))
    assert who(client) is None
    admin.post(re.search(r'action="(/people/removed/.*?)"', admin.get("/people").text)[1])
    sign_on(client, provider)
    assert who(client) == NAME


def test_an_account_that_only_signs_on_has_no_password(start, provider):
    client = visit(server := start())
    sign_on(client, provider)
    page = client.get("/account").text
    assert "has no password" in page and 'type="password"' not in page
    assert sign_in(visit(server), NAME, "").status_code == 403
    assert client.post("/account/password", data={"password": PASSWORD}).status_code == 403
    assert client.post("/account/sign-on/disconnect").status_code == 403


def test_a_first_admin_who_signs_on_ends_the_printed_link(library, start, provider):
    secret = invite_first_admin(library)
    sign_on(visit(start()), provider)
    assert get_invitation(library, secret).role == "admin"
    call("user", "role", NAME, "admin")
    with pytest.raises(NotFoundError):
        get_invitation(library, secret)


def test_a_backup_brings_back_who_is_who_and_who_was_removed(library, start, provider, tmp_path):
    client, bo = visit(start(role="member")), {"sub": "u-2", "email": "bo@example.org"}
    sign_on(client, provider)
    sign_on(client, provider, **bo)
    call("user", "remove", bo["email"])
    write_backup(library, Path("backup.zip"))
    with Library(Settings(tmp_path / "copy")) as copy:
        client = visit(start(copy, role="viewer"))
        set_out(client, provider)  # which leaves the library empty
        restore_backup(copy, Path("backup.zip"))
        assert "was removed" in problem(sign_on(client, provider, **bo))
        assert sign_on(client, provider).status_code == 303
        assert people(copy) == [(NAME, "member")]


def test_passwords_and_tokens_work_while_the_provider_is_down(start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = start(issuer=f"http://127.0.0.1:{closed.getsockname()[1]}")
        response = visit(server).get("/sign-on")
    assert response.status_code == 503
    assert "Cannot reach the provider" in problem(response)
    token = make_secret(signed_in(server, "bo", "admin"), "/account/tokens", name="mine")
    assert who(bearing(server, token)) == "bo"


def test_a_provider_that_hangs_holds_up_no_other_page(start, provider, monkeypatch):
    monkeypatch.setattr(limits, "PROVIDER_SECONDS", 60)
    asked, released = threading.Event(), threading.Event()
    provider.before_answer = lambda: (asked.set(), released.wait())
    with visit(start()) as client, ThreadPoolExecutor() as pool:
        client.portal.call(
            lambda: setattr(anyio.to_thread.current_default_thread_limiter(), "total_tokens", 1)
        )
        waiting = pool.submit(client.get, "/sign-on")
        try:
            assert asked.wait(60)
            assert client.get("/sign-in").status_code == 200
        finally:
            released.set()
        assert waiting.result().status_code == 303


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("openid-configuration", (404, ""), "answers 404 for /realms/lab/.well-known"),
        ("openid-configuration", (200, "<html>"), "Cannot read"),
        ("openid-configuration", (200, [1]), "Cannot read"),
        ("openid-configuration", (200, {"issuer": "https://x/{tenantid}"}), "calls itself"),
        ("token", (502, "<html>"), "answers 502"),
        ("token", (200, {"access_token": "a", "token_type": "Bearer"}), "no ID token"),
        ("keys", (200, {}), "Cannot read"),
    ],
)
def test_a_provider_that_fails_on_the_way_back_is_named(start, provider, name, answer, cause):
    client = visit(start())
    back = set_out(client, provider)
    provider.answers[name] = answer
    assert cause in problem(client.get(back))


def test_no_secret_is_shown_logged_or_stored(library, start, provider, caplog):
    caplog.set_level("INFO")
    client, provider.secret = visit(server := start()), "rotated"
    refusal = sign_on(client, provider)
    assert "client id or secret (invalid_client: Unknown: ('reel', '***'))" in problem(refusal)
    state = set_out(client, provider).partition("state=")[2]
    with library.database.read() as connection:
        rows = [connection.execute(each.select()).all() for each in tables.metadata.sorted_tables]
    shown = f"{refusal.text} {caplog.text} {server.state.sign_on} {rows}"
    assert not [each for each in (CLIENT_SECRET, state, *client.cookies.values()) if each in shown]


def test_doctor_asks_the_provider(start, provider, monkeypatch):
    def check_rendering(settings):
        return "left out"

    monkeypatch.setattr(doctor, "check_rendering", check_rendering)
    start()
    said = call("doctor").stdout
    assert f"✓ sign-on: {provider.issuer} lets example.org join as viewer" in said
    provider.metadata["token_endpoint"] = "ftp://127.0.0.1/token"
    said += call("doctor", status=1).stdout
    assert "✕ sign-on: The provider's token_endpoint is not an https address" in said
    assert CLIENT_SECRET not in said


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"issuer": ""}, "needs both"),
        ({"client_id": " "}, "needs both"),
        ({"issuer": "http://id.example"}, "https address"),
        ({"issuer": "id.example"}, "https address"),
        ({"issuer": "https://id.example:port"}, "https address"),
        ({"issuer": "https://id.example/.well-known/openid-configuration"}, "without /.well"),
        ({"allow": "*.example.org"}, "got '*.example.org'"),
        ({"allow": "ada@"}, "got 'ada@'"),
        ({"allow": "*", "issuer": GOOGLE + "/"}, "every Google account"),
        ({"role": "membre"}, "ROLLREEL_OIDC_ROLE: There is no role"),
        ({"trust_email": "maybe"}, "on or off"),
    ],
)
def test_a_wrong_setting_stops_the_server_and_no_trainer(library, monkeypatch, settings, cause):
    configure(monkeypatch, **{"issuer": "https://id.example"} | settings)
    with pytest.raises(InputError, match=re.escape(cause)):
        create_app(library)
    assert Settings.from_env() == library.settings


def test_it_is_offered_only_where_it_is_set_up_and_sign_in_is_on(app, library, start):
    assert "sign-on" not in visit(app).get("/sign-in").text
    assert "sign-on" not in signed_in(app, "bo", "admin").get("/account").text
    assert visit(app).get("/sign-on").status_code == 404
    assert visit(start()).get("/api/runs").status_code == 401
    with Library(dataclasses.replace(library.settings, auth=False)) as open_to_all:
        assert visit(start(open_to_all)).get("/sign-on").status_code == 404


def test_a_server_starts_without_authlib(library, start):
    start()
    code = (
        "import sys, rollreel.app, rollreel.library.library as library;"
        "assert rollreel.app.create_app(library.Library()).state.sign_on;"
        "assert not {'authlib', 'joserfc'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
