"""Starting rollreel's child processes, on any Python that the client runs on."""

import contextlib
import gc
import sys
from collections.abc import Iterator
from typing import Any

OWN_GROUP: dict[str, Any] = (
    # Where possible not a session, in which Linux would ignore the child's niceness.
    {"process_group": 0} if sys.version_info >= (3, 11) else {"start_new_session": True}
)
"""Options for a child that the terminal's Ctrl-C must not reach."""


def python_running(code: str, python: str = sys.executable) -> list[str]:
    """The current folder stays off its path, so that a user's file cannot stand in for a module.

    Python 3.10 has no `-P`."""
    return [python, "-c", f"import sys; sys.path[:] = filter(None, sys.path); {code}"]


def python_main(module: str, python: str = sys.executable) -> list[str]:
    return python_running(f"from {module} import main; main()", python)


@contextlib.contextmanager
def loading_modules() -> Iterator[None]:
    """Modules stay for good, yet a tenth of their loading goes on looking for garbage in them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
