"""Rendering without a display."""

import contextlib
import importlib.abc
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

GL_CURE = "Install libegl1 and libgl1-mesa-dri, or libosmesa6 (these are Debian's names)."
_PROBE = "import mujoco; mujoco.GLContext(16, 16).make_current(); import os; os._exit(0)"


def prepare_rendering() -> None:
    """Call before an environment's modules are imported. Settings of the user's are kept."""
    for name, value in [
        ("SDL_VIDEODRIVER", "dummy"),
        ("SDL_AUDIODRIVER", "dummy"),
        ("SDL_NO_SIGNAL_HANDLERS", "1"),
        ("PYGAME_HIDE_SUPPORT_PROMPT", "1"),
    ]:
        os.environ.setdefault(name, value)
    if _lacks_display() and "MUJOCO_GL" not in os.environ:
        sys.meta_path.insert(0, _BeforeMujoco())


@contextlib.contextmanager
def quiet_sdl() -> Iterator[None]:
    """In the user's own process, SDL would take over SIGTERM and report a missing display."""
    wanted = {"SDL_NO_SIGNAL_HANDLERS": "1"}
    if _lacks_display():
        wanted["SDL_VIDEODRIVER"] = "dummy"
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _lacks_display() -> bool:
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.platform == "linux" and not has_display


def find_gl_backend() -> str | None:
    """The first that works. Each is tried in its own process, as a broken driver may crash it."""
    for backend in "egl", "osmesa":
        settings = os.environ | {"MUJOCO_GL": backend, "PYOPENGL_PLATFORM": backend}
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE], env=settings, capture_output=True
        )
        if probe.returncode == 0:
            return backend
    return None


class _BeforeMujoco(importlib.abc.MetaPathFinder):
    """MuJoCo reads MUJOCO_GL on import, and only then is it worth a second to try back ends."""

    tried = False

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> None:
        if fullname in ("mujoco", "dm_control") and not self.tried:
            self.tried = True
            if "MUJOCO_GL" not in os.environ and (backend := find_gl_backend()):
                os.environ["MUJOCO_GL"] = os.environ["PYOPENGL_PLATFORM"] = backend
