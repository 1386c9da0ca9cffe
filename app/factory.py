"""Putting the app together."""

import pkgutil
from importlib import import_module, metadata

from fastapi import APIRouter, FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from rollreel.app import problems, routes
from rollreel.app.access.middleware import AuthMiddleware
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
    known = list(app.routes)
    for router in _list_routers():
        known += router.routes
        app.include_router(router, responses=problems.RESPONSES)
    app.mount("/static", Assets())
    problems.install(app)
    app.add_middleware(AuthMiddleware, routes=[*known, app.routes[-1]])
    app.add_middleware(GZipText, compresslevel=5)
    app.add_middleware(
        SecurityMiddleware, public_url=library.settings.public_url, any_host=asks_sign_in
    )
    app.add_middleware(PrefixMiddleware, prefix=prefix_of(library.settings.public_url, _paths()))
    return app


def _paths() -> list[str]:
    known = [route for router in _list_routers() for route in router.routes]
    return ["/static", *(route.path for route in known if isinstance(route, Route))]


def _list_routers() -> list[APIRouter]:
    names = (each.name for each in pkgutil.iter_modules(routes.__path__))
    modules = (import_module(f"{routes.__name__}.{name}") for name in names)
    return [each for own in modules for each in vars(own).values() if isinstance(each, APIRouter)]


class GZipText(GZipMiddleware):
    """Older Starlettes compress video too, which breaks seeking."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_media = scope.get("path", "").endswith((".mp4", ".gif", ".png", "/video", "/poster"))
        await (self.app if is_media else super().__call__)(scope, receive, send)
