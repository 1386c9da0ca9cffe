"""Putting the app together."""

import pkgutil
from importlib import import_module, metadata
from types import ModuleType

from fastapi import APIRouter, FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from rollreel.app import api, pages, problems
from rollreel.app.access.gate import Gate
from rollreel.app.assets import Assets
from rollreel.app.guard import Guard
from rollreel.app.prefix import UnderPrefix, prefix_of
from rollreel.library.library import Library


def create_app(library: Library, *, exposed: bool = False) -> FastAPI:
    """One that is `exposed` to other machines always asks for sign-in."""
    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(
        title="rollreel", version=metadata.version("rollreel"), docs_url=None, redoc_url=None
    )
    app.state.library = library
    app.state.asks_sign_in = asks_sign_in = exposed or bool(library.settings.auth)
    routes = list(app.routes)
    for router in _routers_in(api):
        routes += router.routes
        app.include_router(router, responses=problems.RESPONSES)
    for router in _routers_in(pages):
        routes += router.routes
        app.include_router(router, include_in_schema=False)
    app.mount("/static", Assets())
    problems.install(app)
    app.add_middleware(Gate, routes=[*routes, app.routes[-1]])
    app.add_middleware(GZipText, compresslevel=5)
    app.add_middleware(Guard, public_url=library.settings.public_url, any_host=asks_sign_in)
    app.add_middleware(UnderPrefix, prefix=prefix_of(library.settings.public_url, _paths()))
    return app


def _paths() -> list[str]:
    routes = [route for router in _routers_in(api) + _routers_in(pages) for route in router.routes]
    return ["/static", *(route.path for route in routes if isinstance(route, Route))]


def _routers_in(package: ModuleType) -> list[APIRouter]:
    """Each module there has one."""
    names = (each.name for each in pkgutil.iter_modules(package.__path__))
    return [import_module(f"{package.__name__}.{name}").router for name in names]


class GZipText(GZipMiddleware):
    """Older Starlettes compress video too, which breaks seeking."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_media = scope.get("path", "").endswith((".mp4", ".gif", ".png", "/video", "/poster"))
        await (self.app if is_media else super().__call__)(scope, receive, send)
