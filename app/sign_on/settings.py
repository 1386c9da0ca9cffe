"""What the operator says: the provider, the client, who may sign on, and their first role."""

import os
import re
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

from rollreel.app.middleware import is_loopback
from rollreel.errors import AccessError, InputError
from rollreel.library.access.accounts import Role, check_role
from rollreel.settings import read_switch

CALLBACK = "/sign-on/callback"
GOOGLE = "https://accounts.google.com"
EVERYONE = "*"

_ENTRY = re.compile(r"(?:[^@*]*@)?[\w-]+(?:\.[\w-]+)*|\*")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+")
# `str.lower` would turn the Kelvin sign into a k.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class SignOn:
    issuer: str
    """Without a trailing slash."""
    client_id: str
    client_secret: str | None = field(repr=False)
    allowed: frozenset[str]
    """Addresses and domains in lower case, or EVERYONE."""
    role: Role
    trusts_addresses: bool

    @classmethod
    def from_env(cls) -> Self | None:
        """Apart from `Settings`, so that a mistake here stops no trainer."""
        issuer = _read("ROLLREEL_OIDC_ISSUER").rstrip("/")
        client_id = _read("ROLLREEL_OIDC_CLIENT_ID")
        if not issuer and not client_id:
            return None
        if not issuer or not client_id:
            raise InputError("Sign-on needs both ROLLREEL_OIDC_ISSUER and ROLLREEL_OIDC_CLIENT_ID.")
        if not is_secure(issuer) or re.search(r"[?#@\s]|/\.well-known/", issuer):
            raise InputError(
                f"ROLLREEL_OIDC_ISSUER must be the provider's https address, such as {GOOGLE}, "
                "without /.well-known/openid-configuration. Plain http will do only on loopback."
            )
        allowed = _read_allowed(_read("ROLLREEL_OIDC_ALLOW"))
        if EVERYONE in allowed and issuer == GOOGLE:
            raise InputError(
                "ROLLREEL_OIDC_ALLOW=* would let in every Google account. "
                "List your domain, or people's addresses."
            )
        try:
            role = check_role(_read("ROLLREEL_OIDC_ROLE") or "viewer")
        except InputError as error:
            raise InputError(f"ROLLREEL_OIDC_ROLE: {error}") from None
        secret = _read("ROLLREEL_OIDC_CLIENT_SECRET") or None
        trusts = bool(read_switch("ROLLREEL_OIDC_TRUST_EMAIL"))
        return cls(issuer, client_id, secret, allowed, role, trusts)

    def describe(self) -> str:
        if not self.allowed:
            return f"{self.issuer} lets nobody in until ROLLREEL_OIDC_ALLOW says who"
        who = "everyone" if EVERYONE in self.allowed else ", ".join(sorted(self.allowed))
        return f"{self.issuer} lets {who} join as {self.role}"

    def is_verified(self, claims: Mapping[str, Any]) -> bool | None:
        """None if the provider does not say. Entra has its own claim, and Cognito sends text."""
        said = claims.get("email_verified", claims.get("xms_edov"))
        if said is None:
            return self.trusts_addresses or None
        return str(said).lower() in ("true", "1")

    def check_address(self, claims: Mapping[str, Any]) -> str:
        """The person's address, if it is verified and allowed."""
        address = claims.get("email")
        if not (isinstance(address, str) and address.isprintable() and _ADDRESS.fullmatch(address)):
            raise AccessError("The provider gave no email address for you, and one is needed.")
        address = address.translate(_LOWER)
        if (is_verified := self.is_verified(claims)) is None:
            raise AccessError(
                f"The provider does not say whether {address} is verified. Whoever runs this "
                "server can have it send email_verified (Entra: xms_edov), or set "
                "ROLLREEL_OIDC_TRUST_EMAIL."
            )
        if not is_verified:
            raise AccessError(f"The address {address} is not verified. Verify it at the provider.")
        if {address, EVERYONE} & self.allowed:
            return address
        if address.partition("@")[2] not in self.allowed:
            raise AccessError(
                f"{address} is not allowed to sign on here. Whoever runs this server can add it "
                "to ROLLREEL_OIDC_ALLOW."
            )
        # Anybody can make a private Google account with a work address, and keep it after leaving.
        if self.issuer == GOOGLE and not claims.get("hd"):
            raise AccessError(
                f"{address} is a private Google account, and a domain allows only those of its "
                "Workspace. Whoever runs this server can add the address to ROLLREEL_OIDC_ALLOW."
            )
        return address


def is_secure(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.port != 0 else None
    except ValueError:
        return False
    if not host:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host))


def _read(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _read_allowed(text: str) -> frozenset[str]:
    entries = re.findall(r"[^\s,;]+", text.translate(_LOWER))
    for entry in entries:
        if not _ENTRY.fullmatch(entry):
            raise InputError(
                "ROLLREEL_OIDC_ALLOW lists addresses and whole domains, such as "
                f"ada@example.org,lab.example.org; got {entry[:60]!r}."
            )
    return frozenset(entry.removeprefix("@") for entry in entries)
