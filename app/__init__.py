"""The web app: pages for people, and their JSON twins under /api."""

import pkgutil
from importlib import import_module, metadata
from typing import cast

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

from rollreel.app import problems, routes
from rollreel.app.auth import AuthMiddleware, Rules
from rollreel.app.links import Assets
from rollreel.app.middleware import PrefixMiddleware, SecurityMiddleware, prefix_of
from rollreel.app.routes import Router
from rollreel.app.sign_on.settings import SignOn
from rollreel.app.visitors import Rule
from rollreel.library.library import Library


def create_app(library: Library, *, exposed: bool = False) -> FastAPI:
    """One that is `exposed` to other machines always asks for sign-in."""
    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(
        title="rollreel", version=metadata.version("rollreel"), docs_url=None, redoc_url=None
    )
    app.state.library = library
    sign_on, auth = SignOn.from_env(), library.settings.auth
    app.state.asks_sign_in = asks_sign_in = exposed or bool(sign_on if auth is None else auth)
    app.state.sign_on = sign_on if asks_sign_in else None
    rules = _add_routes(app)
    problems.install(app)
    app.add_middleware(AuthMiddleware, rules=rules)
    app.add_middleware(GZipText, compresslevel=5)
    app.add_middleware(
        SecurityMiddleware, public_url=library.settings.public_url, any_host=asks_sign_in
    )
    prefix = prefix_of(library.settings.public_url, (route.path for route, _ in rules))
    app.add_middleware(PrefixMiddleware, prefix=prefix)
    return app


def _add_routes(app: FastAPI) -> Rules:
    [schema] = cast(list[Route], app.routes)
    rules: list[tuple[Route | Mount, Rule | None]] = [(schema, "viewer")]
    for router in _list_routers():
        app.routes.extend(router.routes)  # `include_router` would build each of them again
        rules += [(route, router.rule_of(route)) for route in cast(list[Route], router.routes)]
    app.routes.append(static := Mount("/static", Assets()))
    return [*rules, (static, "public")]


def _list_routers() -> list[Router]:
    """Every router of every module in app/routes."""
    names = (each.name for each in pkgutil.iter_modules(routes.__path__))
    modules = (import_module(f"{routes.__name__}.{name}") for name in names)
    return [each for own in modules for each in vars(own).values() if isinstance(each, Router)]


class GZipText(GZipMiddleware):
    """Older Starlettes compress video too, which breaks seeking."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_media = scope.get("path", "").endswith((".mp4", ".gif", ".png", "/video", "/poster"))
        await (self.app if is_media else super().__call__)(scope, receive, send)
