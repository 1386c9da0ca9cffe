"""HTML for notebooks. It holds its media, so it plays with no server and in a saved notebook."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path

MEDIA_TYPES = {".mp4": "video/mp4", ".gif": "image/gif", ".png": "image/png", ".jpg": "image/jpeg"}


def figure(path: Path | None, lines: Iterable[str], width: int | None = None) -> str:
    legend = "<br>".join(map(_text, lines))
    room = f"width:{width}px;" if width else ""
    return (
        f'<figure style="display:inline-block;vertical-align:top;margin:0 12px 12px 0;{room}'
        f'max-width:100%">{_media(path) if path else ""}'
        f'<figcaption style="font-size:0.9em;text-align:left">{legend}</figcaption></figure>'
    )


def _media(path: Path) -> str:
    kind = MEDIA_TYPES[path.suffix.lower()]
    source = f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
    shared = f'src="{source}" style="display:block;max-width:100%"'
    if kind.startswith("video"):
        return f"<video {shared} controls autoplay loop muted playsinline></video>"
    return f'<img {shared} alt="">'


def _text(line: str) -> str:
    # Jupyter reads what lies between two dollar signs of one element as mathematics.
    return escape(line).replace("$", "<span>$</span>")
