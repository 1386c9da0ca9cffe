"""An OpenID provider on loopback that signs real tokens, checks PKCE, and can be made to err."""

import base64
import contextlib
import functools
import hashlib
import html
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID = "reel"
CLIENT_SECRET = "plain+words~and/signs"
ADA = {"sub": "u-1", "email": "ada@example.org", "email_verified": True}


@functools.cache
def key(name, kid="first"):
    return RSAKey.generate_key(2048, {"kid": kid})


class Provider:
    def __init__(self, host, port):
        self.issuer = f"http://{host}:{port}/realms/lab"
        self.published = self.signing = key("own")
        self.metadata = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "jwks_uri": f"{self.issuer}/keys",
            "id_token_signing_alg_values_supported": ["RS256", "HS256", "none"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
        }
        self.secret = CLIENT_SECRET
        self.userinfo = {}
        self.before_answer = lambda: None
        self.answers = {}
        """By the path's last word, a status and a body in place of the right ones."""
        self._codes = {}

    def sign(self, claims):
        return jwt.encode({"alg": "RS256", "kid": self.signing.kid}, claims, self.signing)

    def authorize(self, address, **changes):
        """Where a person's browser is sent back to. A claim that is None is left out."""
        assert address.startswith(self.metadata["authorization_endpoint"] + "?")
        asked = dict(parse_qsl(urlsplit(address).query))
        assert (asked["client_id"], asked["response_type"]) == (CLIENT_ID, "code")
        assert {"openid", "email"} <= set(asked["scope"].split())
        assert asked["code_challenge_method"] == "S256"
        now, code = int(time.time()), secrets.token_hex(8)
        claims = {"iss": self.metadata["issuer"], "aud": CLIENT_ID, "nonce": asked["nonce"]}
        claims |= {"iat": now, "exp": now + 3600} | ADA | changes
        self._codes[code] = asked, {name: each for name, each in claims.items() if each is not None}
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def answer(self, name, headers, form):
        self.before_answer()
        if name in self.answers:
            return self.answers[name]
        if name.startswith("authorize?"):
            return 200, self._ask_who(f"{self.issuer}/{name}")
        if name == "token":
            return self._redeem(headers, form)
        if name == "userinfo":
            subject = headers["Authorization"].removeprefix("Bearer for-")
            return 200, {"sub": subject} | self.userinfo
        keys = {"keys": [self.published.as_dict(private=False)]}
        return 200, {"openid-configuration": self.metadata, "keys": keys}[name]

    def _ask_who(self, address):
        page = '<link rel="icon" href="data:,">'
        for name in "ada", "bo":
            back = self.authorize(address, sub=name, email=f"{name}@example.org")
            page += f'<a href="{html.escape(back)}">{name}</a> '
        return page

    def _redeem(self, headers, form):
        given = form.get("client_id"), form.get("client_secret")
        if (
            self.secret
            and "client_secret_basic" in self.metadata["token_endpoint_auth_methods_supported"]
        ):
            basic = base64.b64decode(headers.get("Authorization", "").removeprefix("Basic "))
            given = tuple(map(unquote, basic.decode().split(":")))
        if given != (CLIENT_ID, self.secret):
            return 401, {"error": "invalid_client", "error_description": f"Unknown: {given}"}
        asked, claims = self._codes.pop(form["code"], ({}, {}))
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"]
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return 400, {"error": "invalid_grant"}
        access = {"access_token": f"for-{claims.get('sub')}", "token_type": "Bearer"}
        return 200, access | {"id_token": self.sign(claims)}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        name = self.path.removeprefix("/realms/lab/").removeprefix(".well-known/")
        status, body = self.server.provider.answer(name, self.headers, form)
        self.send_response(status)
        self.send_header(
            "Content-Type", "text/html" if isinstance(body, str) else "application/json"
        )
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def providing(host="127.0.0.1"):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.provider = Provider(host, server.server_port)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server.provider
        finally:
            server.shutdown()
            thread.join()


def configure(monkeypatch, issuer, **more):
    given = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "allow": "example.org"}
    for name, value in (given | more | {"issuer": issuer}).items():
        monkeypatch.setenv(f"ROLLREEL_OIDC_{name.upper()}", value)
