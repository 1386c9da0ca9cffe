"""Putting the app together."""

import mimetypes
from importlib import metadata, resources

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from rollreel.app import problems
from rollreel.app.api import episodes, filming, health, media
from rollreel.app.api import jobs as jobs_api
from rollreel.app.api import runs as runs_api
from rollreel.app.guard import Guard
from rollreel.app.pages import episode, gallery, jobs, runs
from rollreel.library.library import Library

# Windows' registry may call scripts text/plain, which browsers refuse to run as modules.
mimetypes.add_type("text/javascript", ".js")


def create_app(library: Library) -> FastAPI:
    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(
        title="rollreel", version=metadata.version("rollreel"), docs_url=None, redoc_url=None
    )
    app.state.library = library
    for api in episodes, media, filming, runs_api, jobs_api, health:
        app.include_router(api.router, responses=problems.RESPONSES)
    for page in gallery, episode, runs, jobs:
        app.include_router(page.router, include_in_schema=False)
    app.mount("/static", RevalidatedFiles(directory=str(resources.files("rollreel") / "static")))
    problems.install(app)
    app.add_middleware(GZipText, compresslevel=5)
    app.add_middleware(Guard, public_url=library.settings.public_url)
    return app


class RevalidatedFiles(StaticFiles):
    """After an upgrade, no browser pairs new pages with old scripts."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


class GZipText(GZipMiddleware):
    """Older Starlettes compress video too, which breaks seeking."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_media = scope.get("path", "").endswith((".mp4", "/poster"))
        await (self.app if is_media else super().__call__)(scope, receive, send)
