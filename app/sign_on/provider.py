"""Talking to the OpenID provider: the code flow with PKCE, and checking the ID token.

Nothing is kept between requests, so a provider may be down at the start, or change its keys.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import httpx2
from authlib.integrations import base_client
from authlib.integrations.base_client import InvalidIDTokenError, OAuthError
from authlib.integrations.httpx_client import OAuth2Client
from joserfc.errors import ClaimError, JoseError

from rollreel import limits
from rollreel.app.sign_on.settings import GOOGLE, SignOn, is_secure
from rollreel.core.redaction import HIDDEN
from rollreel.errors import AccessError, ProviderError, RollreelError, describe
from rollreel.library.access.identities import Trip

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_CLOCKS = "The clock of this server or of the provider may be wrong"
_FLAWS = {
    "iss": "is from another issuer",
    "aud": "is for another audience than this server's client",
    "azp": "is for another audience than this server's client",
    "nonce": "has the wrong nonce, so it belongs to another sign-on",
    "exp": f"has expired. {_CLOCKS}",
    "iat": f"is not valid yet. {_CLOCKS}",
    "nbf": f"is not valid yet. {_CLOCKS}",
}


class _Client(base_client.OAuth2Mixin[Any], base_client.OpenIDMixin, base_client.BaseApp[Any]):
    """Authlib's Starlette client, less the session in which that keeps the state."""

    client_cls = OAuth2Client


class Provider:
    def __init__(self, sign_on: SignOn) -> None:
        self._sign_on = sign_on
        with self._explaining():
            metadata = _discover(sign_on.issuer)
            methods = metadata.get("token_endpoint_auth_methods_supported") or ()
            options = {
                "scope": "openid email",
                "code_challenge_method": "S256",
                "timeout": limits.PROVIDER_SECONDS,
            }
            takes_only_post = (
                "client_secret_post" in methods and "client_secret_basic" not in methods
            )
            if sign_on.client_secret and takes_only_post:
                options["token_endpoint_auth_method"] = "client_secret_post"
        self._client = _Client(
            base_client.FrameworkIntegration("rollreel"),
            client_id=sign_on.client_id,
            client_secret=sign_on.client_secret,
            client_kwargs=options,
        )
        self._client.server_metadata.update(metadata)

    def address_for(self, trip: Trip, callback: str, *, asks_who: bool) -> str:
        """Unless it `asks_who`, the provider takes whoever is signed in there."""
        prompt = "select_account" if self._sign_on.issuer == GOOGLE else "login"
        made = self._client.create_authorization_url(
            callback,
            state=trip.state,
            nonce=trip.nonce,
            code_verifier=trip.verifier,
            prompt=prompt if asks_who else None,
        )
        return str(made["url"])

    def fetch_claims(self, trip: Trip, callback: str, code: str) -> Mapping[str, Any]:
        """What the provider vouches for about the person who came back with `code`."""
        client, issuer = self._client, self._client.server_metadata["issuer"]
        # Google documents both spellings.
        issuers = [issuer, GOOGLE.removeprefix("https://")] if issuer == GOOGLE else [issuer]
        with self._explaining():
            token = client.fetch_access_token(
                callback, grant_type="authorization_code", code=code, code_verifier=trip.verifier
            )
            claims = client.parse_id_token(
                token, trip.nonce, {"iss": {"values": issuers}, "sub": {"essential": True}}
            )
            if claims is None:
                raise AccessError(
                    "The provider sent no ID token. Allow the client the scope openid."
                )
            is_whole = "email" in claims and self._sign_on.is_verified(claims) is not None
            if is_whole or "userinfo_endpoint" not in client.server_metadata:
                return claims
            # Some keep the address out of the ID token. Authlib checks that the subject matches.
            more = client.userinfo(token={**token, "userinfo": claims})
            return more if "email" in more else claims

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except RollreelError:
            raise
        except InvalidIDTokenError as error:
            raise AccessError(f"The provider's ID token {_name_flaw(error.__cause__)}.") from None
        except OAuthError as error:
            is_ours = error.error in ("invalid_client", "unauthorized_client")
            what = "this server's client id or secret" if is_ours else "the sign-on"
            raise AccessError(f"The provider refused {what} ({self._quote(error)}).") from None
        except httpx2.HTTPStatusError as error:
            answer = f"{error.response.status_code} for {error.request.url.path}"
            raise ProviderError(f"The provider {self._sign_on.issuer} answers {answer}.") from None
        except httpx2.HTTPError as error:
            raise ProviderError(
                f"Cannot reach the provider {self._sign_on.issuer} ({self._quote(error)})."
            ) from None
        except (JoseError, httpx2.InvalidURL, ValueError, LookupError, TypeError) as error:
            raise ProviderError(
                f"Cannot read the answer of {self._sign_on.issuer} as an OpenID provider's "
                f"({self._quote(error)})."
            ) from None

    def _quote(self, error: Exception) -> str:
        """A provider may repeat what it was sent."""
        text = str(error) if isinstance(error, OAuthError) else describe(error)
        if secret := self._sign_on.client_secret:
            text = text.replace(secret, HIDDEN)
        return " ".join(text.split()).rstrip(":.")[:300]


def _discover(issuer: str) -> dict[str, Any]:
    """Not Authlib's own, to which a trailing slash makes another issuer."""
    url = f"{issuer}/.well-known/openid-configuration"
    metadata = dict(httpx2.get(url, timeout=limits.PROVIDER_SECONDS).raise_for_status().json())
    if (stated := str(metadata["issuer"])).rstrip("/") != issuer:
        raise ProviderError(
            f"The provider calls itself {stated[:200]!r}, but ROLLREEL_OIDC_ISSUER is {issuer}. "
            "The two must be the same."
        )
    for name in *_ENDPOINTS, *metadata.keys() & {"userinfo_endpoint"}:
        if not is_secure(str(metadata[name])):
            raise ProviderError(f"The provider's {name} is not an https address.")
    return metadata


def _name_flaw(error: BaseException | None) -> str:
    if isinstance(error, ClaimError):
        return _FLAWS.get(error.claim, f"has no valid {error.claim}")
    return "has a signature that none of the provider's keys made"
