"""Scripts, style sheets and icons, at addresses that change with their contents."""

import functools
import hashlib
import mimetypes
import re
from importlib import resources
from pathlib import Path

from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

FOLDER = Path(str(resources.files("rollreel") / "static"))
_EDITION = re.compile(r"([0-9a-f]{12})[/\\]")

# Windows' registry may call scripts text/plain, which browsers refuse to run as modules.
mimetypes.add_type("text/javascript", ".js")


@functools.cache
def edition() -> str:
    """One name for all the files, so that scripts can import each other by relative paths."""
    digest = hashlib.sha256()
    for path in sorted(FOLDER.rglob("*.*")):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


class Assets(StaticFiles):
    """Browsers keep this edition's files for good. Under any other address they ask each time."""

    def __init__(self) -> None:
        super().__init__(directory=FOLDER)

    async def get_response(self, path: str, scope: Scope) -> Response:
        named = _EDITION.match(path)
        response = await super().get_response(path[named.end() :] if named else path, scope)
        is_current = named is not None and named[1] == edition()
        lasting = "public, max-age=31536000, immutable"
        response.headers["Cache-Control"] = lasting if is_current else "no-cache"
        return response
