"""Rendering without a display, and without disturbing the process's other renderers.

Gymnasium's MuJoCo draws into whichever context is current. Opening another sends its drawing
there, closing that leaves it none, and collecting one later deletes its buffers.
"""

import contextlib
import ctypes
import gc
import importlib.abc
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from rollreel.core.processes import python_running
from rollreel.recording.log_wrapper import Env, layers_of

GL_CURE = "Install libegl1 and libgl1-mesa-dri, or libosmesa6 (these are Debian's names)."
_PROBE = "import mujoco; mujoco.GLContext(16, 16).make_current(); import os; os._exit(0)"

_GL_PACKAGES = {"mujoco", "dm_control", "OpenGL", "glfw", "pyglet", "moderngl", "pybullet"}
_CURRENT_CONTEXT_GETTERS = {
    "libEGL.so.1": "eglGetCurrentContext",
    "libGL.so.1": "glXGetCurrentContext",
    "libOSMesa.so.8": "OSMesaGetCurrentContext",
}
# Enough for dm_control's `_env._physics._contexts.gl`.
_DEPTH = 4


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
        probe = subprocess.run(python_running(_PROBE), env=settings, capture_output=True)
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


def is_process_drawing() -> bool:
    """Whether this process holds a GL context or a pygame window, which may be a trainer's."""
    pygame = sys.modules.get("pygame")
    return bool(pygame and pygame.display.get_surface()) or holds_gl_context()


def holds_gl_context() -> bool:
    if _has_current_context():
        return True
    # One that is not current is still lost when closing another ends GLFW.
    return bool(_GL_PACKAGES & sys.modules.keys()) and _any_open_context(gc.get_objects())


def uses_gl(env: Env) -> bool:
    """By what it holds, or by what its class's module imports, as it may not have drawn yet."""
    module = sys.modules.get(type(env.unwrapped).__module__)
    imported = vars(module).values() if module else ()
    return any(_package_of(each) in _GL_PACKAGES for each in [*_parts_of(env), *imported])


def has_own_context(env: Env) -> bool:
    return _any_open_context(_parts_of(env))


def close_own_context(env: Env) -> None:
    """Of Gymnasium's MuJoCo and of dm_control. Both open a new one when they next draw."""
    base = vars(env.unwrapped)
    if (renderer := base.get("mujoco_renderer")) and renderer.viewer:
        for viewer in renderer._viewers.values():
            viewer.make_context_current()
            viewer.con.free()  # `close` leaves this to the garbage collector
            viewer.close()
        renderer._viewers, renderer.viewer = {}, None
    physics = getattr(base.get("_env"), "_physics", None)
    if physics is not None and getattr(physics, "_contexts", None):
        physics._free_rendering_contexts()


@contextlib.contextmanager
def keeping_pygame() -> Iterator[None]:
    """Closing an environment quits pygame for all. If it is in use, that does nothing here."""
    pygame: Any = sys.modules.get("pygame")
    parts = [pygame.display, pygame.font] if pygame else []
    is_in_use = any(part and part.get_init() for part in parts)
    quits = {part: part.quit for part in [pygame, *parts] if part} if is_in_use else {}
    for part in quits:
        part.quit = lambda: None
    try:
        yield
    finally:
        for part, quit_ in quits.items():
            part.quit = quit_


def _has_current_context() -> bool:
    """Whoever made it, in Python or not."""
    for library, name in _CURRENT_CONTEXT_GETTERS.items() if sys.platform == "linux" else ():
        with contextlib.suppress(OSError, AttributeError):
            get_context = getattr(ctypes.CDLL(library, mode=os.RTLD_NOLOAD), name)
            get_context.restype = ctypes.c_void_p
            if get_context():
                return True
    return False


def _any_open_context(things: list[Any]) -> bool:
    kinds = {id(kind): kind for kind in map(type, things)}
    contexts = {key for key, kind in kinds.items() if _defines(kind, "make_current", "free")}
    # MuJoCo's and dm_control's drop their handle when they are closed.
    return any(getattr(each, "_context", True) for each in things if id(type(each)) in contexts)


def _defines(kind: type, *names: str) -> bool:
    return all(any(name in vars(each) for each in kind.__mro__) for name in names)


def _package_of(thing: Any) -> str:
    kind = type(thing)
    # Some of SWIG's types, in Box2D, have no module.
    name = thing.__name__ if kind is ModuleType else getattr(kind, "__module__", "")
    return str(name).partition(".")[0]


def _parts_of(env: Env) -> list[Any]:
    """Its layers, their attributes, the attributes of those, and so on."""
    found: dict[int, Any] = {}
    level: list[Any] = list(layers_of(env))
    for _ in range(_DEPTH + 1):
        new = {id(each): each for each in level if id(each) not in found}
        found |= new
        level = [part for each in new.values() for part in _attributes_of(each)]
    return list(found.values())


def _attributes_of(thing: Any) -> Iterable[Any]:
    # By its type alone, as asking a proxy or a lazy module may run anything.
    if issubclass(type(thing), tuple) and _defines(type(thing), "_fields"):
        return list(thing)
    if not issubclass(type(thing), type | ModuleType):
        with contextlib.suppress(AttributeError):
            return list(object.__getattribute__(thing, "__dict__").values())
    return ()
