"""Putting the app together."""

import pkgutil
from importlib import import_module, metadata
from typing import cast

from fastapi import APIRouter, FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

from rollreel.app import problems, routes
from rollreel.app.access.middleware import AuthMiddleware
from rollreel.app.access.rules import allow
from rollreel.app.links import Assets
from rollreel.app.middleware import PrefixMiddleware, SecurityMiddleware, prefix_of
from rollreel.library.library import Library


def create_app(library: Library, *, exposed: bool = False) -> FastAPI:
    """One that is `exposed` to other machines always asks for sign-in."""
    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(
        title="rollreel", version=metadata.version("rollreel"), docs_url=None, redoc_url=None
    )
    app.state.library = library
    app.state.asks_sign_in = asks_sign_in = exposed or bool(library.settings.auth)
    known = _add_routes(app)
    problems.install(app)
    app.add_middleware(AuthMiddleware, routes=known)
    app.add_middleware(GZipText, compresslevel=5)
    app.add_middleware(
        SecurityMiddleware, public_url=library.settings.public_url, any_host=asks_sign_in
    )
    prefix = prefix_of(library.settings.public_url, (route.path for route in known))
    app.add_middleware(PrefixMiddleware, prefix=prefix)
    return app


def _add_routes(app: FastAPI) -> list[Route | Mount]:
    """Returns all the app's routes, in the order in which it matches them."""
    known = cast(list[Route], list(app.routes))
    [schema] = known
    allow("viewer")(schema.endpoint)
    for router in _list_routers():
        known += cast(list[Route], router.routes)
        app.include_router(router, responses=problems.RESPONSES)
    static = Mount("/static", allow("public")(Assets()))
    app.routes.append(static)
    return [*known, static]


def _list_routers() -> list[APIRouter]:
    """Every router of every module in app/routes."""
    names = (each.name for each in pkgutil.iter_modules(routes.__path__))
    modules = (import_module(f"{routes.__name__}.{name}") for name in names)
    return [each for own in modules for each in vars(own).values() if isinstance(each, APIRouter)]


class GZipText(GZipMiddleware):
    """Older Starlettes compress video too, which breaks seeking."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_media = scope.get("path", "").endswith((".mp4", ".gif", ".png", "/video", "/poster"))
        await (self.app if is_media else super().__call__)(scope, receive, send)
