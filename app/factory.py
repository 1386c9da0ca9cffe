"""Putting the app together."""

import mimetypes
import pkgutil
from importlib import import_module, metadata, resources
from types import ModuleType

from fastapi import APIRouter, FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from rollreel.app import api, pages, problems
from rollreel.app.access.gate import Gate
from rollreel.app.guard import Guard
from rollreel.app.prefix import UnderPrefix, prefix_of
from rollreel.library.library import Library

# Windows' registry may call scripts text/plain, which browsers refuse to run as modules.
mimetypes.add_type("text/javascript", ".js")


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
    app.mount("/static", RevalidatedFiles(directory=str(resources.files("rollreel") / "static")))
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


class RevalidatedFiles(StaticFiles):
    """After an upgrade, no browser pairs new pages with old scripts."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


class GZipText(GZipMiddleware):
    """Older Starlettes compress video too, which breaks seeking."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_media = scope.get("path", "").endswith((".mp4", ".gif", ".png", "/video", "/poster"))
        await (self.app if is_media else super().__call__)(scope, receive, send)
