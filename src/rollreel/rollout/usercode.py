"""Finding the user's code by name, and showing its errors without ours."""

import contextlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from rollreel.errors import InputError, RollreelError, suggest, user_traceback

_REFERENCE = re.compile(r"(.+\.py|[\w.]+):([\w.]+)")


class UserCodeError(RollreelError):
    """The user's code raised; the message ends with its traceback."""

    def __init__(self, doing: str, error: BaseException) -> None:
        super().__init__(f"{doing} raised an error:\n\n{user_traceback(error)}")


@contextlib.contextmanager
def blame_user(doing: str) -> Iterator[None]:
    """Any error in the block leaves it as a RollreelError."""
    try:
        yield
    except RollreelError:
        raise
    except (Exception, SystemExit) as error:
        raise UserCodeError(doing, error) from None


def anchor(reference: str) -> str:
    """With a file's whole path, so that it means the same from any folder."""
    module, colon, name = reference.rpartition(":")
    return f"{Path(module).absolute()}{colon}{name}" if module.endswith(".py") else reference


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def load_object(reference: str, role: str) -> Any:
    """`module:name` or `file.py:name`. The role, such as "policy", is for messages."""
    if not (match := _REFERENCE.fullmatch(reference)):
        raise InputError(
            f"Cannot find the {role} {reference!r}. Write MODULE:NAME or FILE.py:NAME."
        )
    found: Any = load_module(match[1], role)
    for name in match[2].split("."):
        if not hasattr(found, name):
            public = [each for each in dir(found) if not each.startswith("_")]
            raise InputError(f"The {role} {name!r} is not in {match[1]}. {suggest(name, public)}")
        found = getattr(found, name)
    return found


def load_module(name: str, role: str) -> ModuleType:
    is_file = name.endswith(".py")
    if is_file and not Path(name).is_file():
        raise InputError(f"Cannot find the {role}'s file {name} from {Path.cwd()}.")
    try:
        return _load_file(Path(name).resolve()) if is_file else importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"Cannot import the {role}'s module {name!r}: it is neither in {Path.cwd()} "
                f"nor installed for {sys.executable}."
            ) from None
        raise UserCodeError(f"Importing {name}", error) from None


def _load_file(path: Path) -> ModuleType:
    # Under its own name where that is free, so that pickles and its neighbours find it.
    for name in path.stem, f"{path.stem} at {path.parent}":
        if name not in sys.modules:
            break
        if Path(getattr(sys.modules[name], "__file__", None) or "").resolve() == path:
            return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.path.insert(0, str(path.parent))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
