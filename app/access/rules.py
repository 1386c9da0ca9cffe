"""Who may use a route. One that does not say so with `allow` is closed to everybody."""

from collections.abc import Callable
from typing import Literal, TypeVar

from starlette.routing import Mount, Route

Rule = Literal["public", "shared", "uploader", "viewer", "member", "admin"]
"""`shared` needs a live share link's secret in the path. `uploader` is a member or an admin, even
through an upload-only token. A role includes those above it."""

Endpoint = TypeVar("Endpoint", bound=Callable[..., object])

# A token that leaks must not be able to make itself a way back in.
NO_TOKENS = ("/account", "/people", "/sign-out")


def allow(rule: Rule) -> Callable[[Endpoint], Endpoint]:
    """Declares an endpoint's rule, to which AuthMiddleware holds each request.

    Not a dependency, since FastAPI reads a request's body before it runs those.
    """

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["rule"] = rule
        return endpoint

    return declare


def rule_of(route: Route | Mount) -> Rule | None:
    return getattr(route.endpoint if isinstance(route, Route) else route.app, "rule", None)
