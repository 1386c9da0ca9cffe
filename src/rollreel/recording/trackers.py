"""The W&B, MLflow and Trackio runs that are active in this process.

Only modules that the trainer has imported are read, and mostly through private names. The public
ones do more than answer: W&B's warn when offline and connect to its service in a fork, and MLflow's
and Trackio's do not see a run that another thread started.
"""

import contextlib
import re
import sys
import threading
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from rollreel.core.values import clean_text

_LOOK_SECONDS = 0.1
_MAX_TEXT = 2000

Tracker = dict[str, str | None]
"""`name`, `run`, `id` and `url`; `project` if it has a name; and `location` if there is no URL."""


class TrackerWatcher:
    """Notices a tracker's run that starts at any time."""

    def __init__(self) -> None:
        self.trackers: list[Tracker] = []
        """Those that were active when the latest of them was found."""
        self._looked_at = -_LOOK_SECONDS

    def finds_new(self) -> bool:
        now = time.monotonic()
        if abs(now - self._looked_at) < _LOOK_SECONDS:  # a copy may be on another machine's clock
            return False
        self._looked_at = now
        known, found = _by_id(self.trackers), _by_id(find_trackers())
        if found.keys() <= known.keys():
            return False
        # What was first seen stands, as MLflow's URI may since have been pointed elsewhere.
        self.trackers = [known.get(key, found[key]) for key in found]
        return True


def find_trackers() -> list[Tracker]:
    found: list[Tracker] = []
    for name, (module_name, read) in _READERS.items():
        if module := sys.modules.get(module_name):
            # It may be half imported, or a release that keeps its run elsewhere.
            with contextlib.suppress(Exception):
                if facts := read(module):
                    texts = {key: clean_text(facts[key], _MAX_TEXT) for key in facts if facts[key]}
                    found.append({"name": name, "run": texts["id"], "url": None, **texts})
    return found


def _read_wandb(setup: Any) -> Tracker | None:
    run = sys.modules["wandb"].run
    if not run or run._settings.mode == "disabled":
        # One made with reinit="create_new" is only in this list, and a disabled one never is.
        run = setup._singleton and _only(setup._singleton._active_runs)
    if not run:
        return None
    settings = run._settings
    facts = {"run": settings.run_name, "id": settings.run_id, "project": settings.project}
    if settings._offline:
        return facts | {"location": settings.sync_dir}
    return facts | {"url": _as_url(settings.run_url)}


def _read_mlflow(fluent: Any) -> Tracker | None:
    stacks = fluent._active_run_stack.get_all_thread_values()
    if not (stack := stacks.get(threading.get_ident()) or _only(filter(None, stacks.values()))):
        return None
    info, uri = stack[-1].info, sys.modules["mlflow"].get_tracking_uri()
    facts = {"run": info.run_name, "id": info.run_id}
    if not (server := _as_url(uri)):
        return facts | {"location": _without_credentials(uri)}
    url = f"{server}/#/experiments/{info.experiment_id}/runs/{info.run_id}"
    workspaces = sys.modules.get("mlflow.utils.workspace_context")
    if workspace := workspaces and workspaces.get_request_workspace():
        url += "?" + urlencode({"workspace": workspace})
    return facts | {"url": url}


def _read_trackio(context_vars: Any) -> Tracker | None:
    trackio = sys.modules["trackio"]
    own = context_vars.current_run.get()
    runs = [own] if own else trackio._active_runs
    if not (run := _only(each for each in runs if not each._stop_flag.is_set())):
        return None
    facts = {"run": run.name, "id": run.id, "project": run.project}
    if run._space_id:
        dashboard = trackio.deploy.SPACE_URL.format(space_id=run._space_id)
    elif run._server_base_url:
        dashboard = (server := _as_url(run._server_base_url)) and f"{server}/"
    else:
        return facts | {"location": str(trackio.utils.TRACKIO_DIR)}
    query = urlencode({"project": run.project, "run_ids": run.id})
    return facts | {"url": dashboard and f"{dashboard}?{query}"}


# By a submodule, since a `wandb` folder of logs can be imported too, and a lazy module would load.
_READERS = {
    "W&B": ("wandb.sdk.wandb_setup", _read_wandb),
    "MLflow": ("mlflow.tracking.fluent", _read_mlflow),
    "Trackio": ("trackio.context_vars", _read_trackio),
}


def _by_id(trackers: list[Tracker]) -> dict[tuple[str | None, ...], Tracker]:
    return {(each["name"], each["id"]): each for each in trackers}


def _only(candidates: Iterable[Any]) -> Any:
    """Of several runs that are not this thread's, none is known to be the trainer's."""
    found = list(candidates)
    return found[0] if len(found) == 1 else None


def _as_url(uri: str) -> str | None:
    url = _without_credentials(uri)
    return url.rstrip("/") if url.startswith(("http://", "https://")) else None


def _without_credentials(uri: str) -> str:
    """Without its user, password and query. Only the scheme, if it is unclear where those end."""
    if not (parts := re.fullmatch(r"(.+?)://([^/?#]*)([^?#]*)(.*)", uri, re.DOTALL)):
        return uri
    scheme, authority, path, query = parts.groups()
    if authority and "@" in path + query:  # as when a password holds a slash
        return scheme
    return f"{scheme}://{authority.rpartition('@')[2]}{path}"
